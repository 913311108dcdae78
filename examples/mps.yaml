# Lets four pods run on each GPU at the same time, each with a quarter of its memory.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: shared
spec:
  nodeSelector:
    matchLabels:
      pool: shared
  workload: Container
  sharing:
    strategy: Mps
    replicas: 4
