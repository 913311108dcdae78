# Passes GPUs through on hosts where they are bound to an NVIDIA driver from the distribution's packages.
# To return the GPUs to that driver and restart its services, change only `workload` to Container.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: passthrough
spec:
  nodeSelector:
    matchLabels:
      pool: vms
  workload: Passthrough
  passthrough:
    hostDriver: TakeOver
