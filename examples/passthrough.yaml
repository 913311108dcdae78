# Binds all GPUs of the nodes labelled pool=vms to vfio-pci, so that virtual machines can use them.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: passthrough
spec:
  nodeSelector:
    matchLabels:
      pool: vms
  workload: Passthrough
