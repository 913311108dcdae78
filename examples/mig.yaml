# Partitions each H100 into seven small MIG instances. The first GPU of each node gets a mixed set instead.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: inference
spec:
  nodeSelector:
    matchLabels: {pool: inference}
  workload: Container
  mig: {1g.10gb: 7}
  gpus:
    - match: {indexes: [0]}
      workload: Container
      mig: {3g.40gb: 1, 2g.20gb: 2}
