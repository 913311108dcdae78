apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: containers
spec:
  nodeSelector:
    matchLabels:
      pool: pods
  workload: Container
  driver:
    version: 580.126.20
  health:
    action: Repair
