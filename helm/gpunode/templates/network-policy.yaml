{{- /* After 'helm upgrade --reuse-values' from a chart that had no networkPolicy, that value is absent. */}}
{{- $values := .Values.networkPolicy | default dict }}
{{- if $values.enabled }}
{{- if and (not $values.metricsFrom) (or .Values.metrics.serviceMonitor.enabled (dig "serviceMonitor" "enabled" false (.Values.metricsExporter | default dict))) }}
{{- fail "networkPolicy.enabled would keep Prometheus away from the ServiceMonitors' pods. Name its pods in networkPolicy.metricsFrom" }}
{{- end }}
{{- /* The kubelet's probes need no rule, because a pod's own node can always reach it. */}}
{{- range $name, $port := dict "gpunode-operator" 8080 "gpunode-agent" 0 "gpunode-leave" 0 "gpunode-metrics-exporter" 9400 }}
{{- $limitsEgress := and $values.apiServerCidrs (ne $name "gpunode-metrics-exporter") }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gpunode.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  policyTypes: [Ingress{{ if $limitsEgress }}, Egress{{ end }}]
  {{- if and $port $values.metricsFrom }}
  ingress:
    - from: {{ toJson $values.metricsFrom }}
      ports: [{protocol: TCP, port: {{ $port }}}]
  {{- end }}
  {{- if $limitsEgress }}
  egress:
    - to:
        {{- range $values.apiServerCidrs }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
  {{- end }}
{{- end }}
{{- end }}
