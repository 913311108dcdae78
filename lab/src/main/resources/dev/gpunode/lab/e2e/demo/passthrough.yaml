apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: passthrough
spec:
  nodeSelector:
    matchLabels:
      pool: vms
  workload: Passthrough
