# Runs your own CUDA program on each node before its GPUs are advertised. If the program fails, the change is rolled back.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: container
spec:
  nodeSelector:
    matchLabels:
      pool: pods
  workload: Container
  driver:
    version: 580.126.20
  validation:
    image: registry.example.com/cuda-test:1.0
    command: [vectorAdd]
