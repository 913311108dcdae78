# Loads the modules of GPUDirect RDMA, GDRCopy and GPUDirect Storage. The network driver is installed on the hosts.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: training
spec:
  nodeSelector:
    matchLabels:
      pool: training
  workload: Container
  driver:
    version: 580.126.20
    rdma:
      enabled: true
      hostMofed: true
    gdrcopy:
      enabled: true
    gds:
      enabled: true
