# Runs a licensed vGPU guest driver on nodes that are virtual machines. First build the driver's image, and create the
# Secret in gpunode's namespace, as docs/guides/driver-configuration.md shows.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: guests
spec:
  nodeSelector:
    matchLabels:
      pool: guests
  workload: Container
  driver:
    image: registry.example.com/driver
    version: 580.105.08-grid
    licensing:
      secret: vgpu-license-1
