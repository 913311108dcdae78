# Partitions every GPU of these nodes into six vGPUs. NVIDIA publishes no vGPU manager image, so build one first.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: desktops
spec:
  nodeSelector:
    matchLabels: {pool: desktops}
  workload: Vgpu
  vgpu: {L40-8Q: 6}
  vgpuManager:
    image: registry.example.com/vgpu-manager
    version: 580.105.06
