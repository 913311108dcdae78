{{/* Names are fixed: the operator looks its objects up by name, and a cluster has one gpunode. */}}

{{/* An object's name and labels. Takes (list $ NAME). */}}
{{- define "gpunode.clusterMetadata" -}}
{{- $root := first . -}}
name: {{ last . }}
labels:
  app.kubernetes.io/name: {{ last . }}
  app.kubernetes.io/part-of: gpunode
  app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- /* Operands may outlive the release, and need these. The pre-delete hook removes them if none does. */}}
{{- if has (last .) (list "gpunode-operand" "gpunode-node-reader" "gpunode-dra-driver" "gpunode-privileged" "gpunode-critical-pods") }}
  gpunode.dev/keep: "true"
annotations:
  helm.sh/resource-policy: keep
{{- end }}
{{- end }}

{{/* The same, in the release's namespace. */}}
{{- define "gpunode.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "gpunode.clusterMetadata" . }}
{{- end }}

{{/* Binds a Role or ClusterRole to the service account of the same name. Takes (list $ KIND NAME). */}}
{{- define "gpunode.binding" -}}
{{- $root := first . }}{{ $kind := index . 1 }}{{ $name := last . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include (ternary "gpunode.metadata" "gpunode.clusterMetadata" (eq $kind "Role")) (list $root $name) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}

{{- define "gpunode.registry" -}}
{{ .Values.registry | default .Values.image.registry }}
{{- end }}

{{- /*
A released chart has the digest of its image in an annotation. As a default value, it would outlast --reuse-values and
override image.tag. It applies only to the repository that it was released in.
*/}}
{{- define "gpunode.image" -}}
{{- $image := .Values.image }}
{{- $name := print (include "gpunode.registry" .) "/" $image.repository }}
{{- $released := index .Chart.Annotations "gpunode.dev/image" }}
{{- if $image.digest }}{{ $name }}@{{ $image.digest }}
{{- else if and (not $image.tag) (hasPrefix (print $name "@") $released) }}{{ $released }}
{{- else }}{{ $name }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{/* The service accounts of privileged pods, with spaces between. */}}
{{- define "gpunode.privilegedAccounts" -}}
gpunode-agent gpunode-operand gpunode-node-reader gpunode-dra-driver
{{- end }}

{{- define "gpunode.labelNamespace" -}}
kubectl label namespace {{ .Release.Namespace }} pod-security.kubernetes.io/enforce=privileged --overwrite
{{- end }}
