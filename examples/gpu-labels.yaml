# Gives the GPUs of every node on which gpunode has found one to containers. You set no label, and need no Node Feature
# Discovery. The nodes then get labels such as nvidia.com/gpu.product.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: all-gpus
spec:
  nodeSelector:
    matchLabels:
      nvidia.com/gpu.present: "true"
  workload: Container
