# Gives the GPUs of the nodes labelled pool=pods to containers. The hosts must already have NVIDIA's driver and
# container toolkit. gpunode changes neither, and runs only the validator, the device plugin and feature discovery.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: container
spec:
  nodeSelector:
    matchLabels:
      pool: pods
  workload: Container
