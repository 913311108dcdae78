# Advertises each GPU four times, so that four pods take turns on it. Nothing limits the memory of each pod.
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
    strategy: TimeSlicing
    replicas: 4
