{{- /* After 'helm upgrade --reuse-values' from a chart that had no metricsExporter, that value is absent. */}}
{{- $values := .Values.metricsExporter | default dict }}
{{- $monitor := $values.serviceMonitor | default dict }}

{{- /* GPU Operator's name, unless its own object has it. lookup finds nothing under 'helm template'. Takes (list $ API_VERSION KIND). */}}
{{- define "gpunode.exporterName" -}}
{{- $root := first . }}{{ $usual := "nvidia-dcgm-exporter" }}
{{- $name := ($root.Values.metricsExporter | default dict).name }}
{{- if not $name }}
{{- $found := lookup (index . 1) (last .) $root.Release.Namespace $usual }}
{{- $owner := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found }}
{{- $name = ternary $usual "gpunode-metrics-exporter" (or (empty $found) (eq $owner $root.Release.Name)) }}
{{- end }}
{{- $name }}
{{- end }}

{{- /* Is "true" if the cluster is known to lack the CRD. Without a cluster, Helm lists no kind at all, not even Service. */}}
{{- define "gpunode.lacksServiceMonitors" -}}
{{- $apis := .Capabilities.APIVersions }}
{{- if and ($apis.Has "v1/Service") (not ($apis.Has "monitoring.coreos.com/v1/ServiceMonitor")) }}true{{ end }}
{{- end }}

{{- define "gpunode.exporterNotes" -}}
{{- $monitor := (.Values.metricsExporter | default dict).serviceMonitor | default dict }}
{{- if and $monitor.enabled (include "gpunode.lacksServiceMonitors" .) }}

WARNING: metricsExporter.serviceMonitor is enabled, but the cluster has no ServiceMonitor CRD, so none was created.
Install the Prometheus Operator, and then upgrade this release.
{{- end }}
{{- end }}

{{- /* This label becomes Prometheus's job label, whatever the objects are named. */}}
{{- $app := dict "app" "nvidia-dcgm-exporter" }}
{{- $service := include "gpunode.exporterName" (list . "v1" "Service") }}
apiVersion: v1
kind: Service
metadata:
  {{- include "gpunode.discoveredMetadata" (list . $service $app) | nindent 2 }}
  annotations:
    prometheus.io/scrape: "true"
spec:
  selector:
    app.kubernetes.io/name: gpunode-metrics-exporter
  ports:
    - {name: gpu-metrics, port: 9400, targetPort: 9400, protocol: TCP}
{{- if and $monitor.enabled (not (include "gpunode.lacksServiceMonitors" .)) }}
{{- $name := include "gpunode.exporterName" (list . "monitoring.coreos.com/v1" "ServiceMonitor") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "gpunode.discoveredMetadata" (list . $name (merge dict ($monitor.labels | default dict) $app)) | nindent 2 }}
spec:
  jobLabel: app
  selector:
    matchLabels:
      app: nvidia-dcgm-exporter
      # GPU Operator's Service may be in the same namespace.
      app.kubernetes.io/part-of: gpunode
  endpoints:
    - port: gpu-metrics
      path: /metrics
      honorLabels: {{ $monitor.honorLabels | default false }}
      {{- with dig "interval" "15s" $monitor }}
      interval: {{ . }}
      {{- end }}
      {{- with $monitor.scrapeTimeout }}
      scrapeTimeout: {{ . }}
      {{- end }}
      {{- with $monitor.relabelings }}
      relabelings: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $monitor.metricRelabelings }}
      metricRelabelings: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
