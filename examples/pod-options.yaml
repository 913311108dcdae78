# Gives the operands' pods labels, annotations, a priority class and a pull policy.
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
    podLabels:
      example.com/team: platform
  devicePlugin:
    podAnnotations:
      sidecar.istio.io/inject: "false"
  metricsExporter:
    source: Managed
    priorityClassName: system-cluster-critical
    imagePullPolicy: Always
