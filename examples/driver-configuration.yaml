# Runs a driver with a module parameter, behind a proxy that has its own certificate. First create the ConfigMaps
# and the Secret in gpunode's namespace, as docs/guides/driver-configuration.md shows.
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
    moduleParameters:
      nvidia:
        NVreg_RestrictProfilingToAdminUsers: "0"
    repositories:
      configMap: driver-repositories
    certificates:
      configMap: driver-certificates
    envFrom:
      - secretRef: {name: driver-proxy}
