# Partitions each H100 with MIG. Two pods share each small instance, and the large instance is not shared.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: inference
spec:
  nodeSelector:
    matchLabels:
      pool: inference
  workload: Container
  mig:
    3g.40gb: 1
    1g.10gb: 4
  sharing:
    strategy: TimeSlicing
    replicas: 2
    resources:
      nvidia.com/mig-3g.40gb: 1
