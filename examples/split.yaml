# Passes the second GPU of each node through to virtual machines, and gives the other GPUs to containers.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: container
spec:
  nodeSelector:
    matchLabels:
      pool: pods
  workload: Container
  gpus:
    - match:
        indexes: [1]
      workload: Passthrough
  # This applies to hosts that have no driver.
  driver:
    version: 580.126.20
  # This applies to hosts that have one.
  passthrough:
    hostDriver: TakeOver
