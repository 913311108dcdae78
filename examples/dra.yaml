# Offers the GPUs through Dynamic Resource Allocation instead of the device plugin. It needs Kubernetes 1.34.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: dra
spec:
  nodeSelector:
    matchLabels:
      pool: dra
  workload: Container
  allocation: Dra
  driver:
    version: 580.126.20
