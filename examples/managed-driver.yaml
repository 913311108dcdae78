# Gives GPUs to containers on hosts that have no NVIDIA software. gpunode also runs the driver and the container toolkit.
# To upgrade the driver, change `version`. Each node appends its operating system to the version to form the image tag.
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
