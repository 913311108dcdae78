# Runs the DCGM exporter with your own list of counters. First create the ConfigMap in gpunode's namespace, as
# docs/guides/gpu-metrics.md shows. Without `counters`, the exporter uses its default list.
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata:
  name: container
spec:
  nodeSelector:
    matchLabels:
      pool: pods
  workload: Container
  metricsExporter:
    source: Managed
    counters:
      configMap: gpu-counters
