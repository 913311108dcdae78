# Quarantines a node that has a faulty GPU, resets that GPU, and reboots the node if a reset is not enough.
# The first node of each revision must stay healthy for 30 minutes before the others follow.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: training
spec:
  nodeSelector:
    matchLabels:
      pool: training
  workload: Container
  health:
    action: Repair
  rollout:
    maxUnavailable: 2
    reboots: Allowed
    soak: 30m
