# Runs before anything is deleted. If it fails, its log names the nodes, and the release stays.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "gpunode.metadata" (list . "gpunode-leave") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpunode-leave
    spec:
      restartPolicy: Never
      serviceAccountName: gpunode-leave
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      nodeSelector: {{ merge (dict) (.Values.operator.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") | toJson }}
      tolerations:
        - {key: gpunode.dev/transition, operator: Exists}
        - {key: gpunode.dev/unhealthy, operator: Exists}
        {{- range .Values.operator.tolerations }}
        - {{ toJson . }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: leave
          image: {{ include "gpunode.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [gpunode-operator, leave, "--namespace={{ .Release.Namespace }}"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {{ .Values.operator.resources | default dict | toJson }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpunode.metadata" (list . "gpunode-leave") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gpunode.clusterMetadata" (list . "gpunode-leave") | nindent 2 }}
rules:
  - {apiGroups: [gpunode.dev], resources: [gpunodepolicies], verbs: [get, list, patch]}
  - {apiGroups: [gpunode.dev], resources: [gpunodes], verbs: [get, list, patch, delete]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  # The condition GpuHealthy, and the quarantine of single GPUs.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list, delete]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], resourceNames: [gpu.nvidia.com, mig.nvidia.com], verbs: [delete]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], resourceNames: [nvidia, nvidia-cdi, nvidia-legacy], verbs: [delete]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    resourceNames: [gpunode-node-reader, gpunode-dra-driver]
    verbs: [delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [gpunode-dra-driver]
    verbs: [delete]
---
{{ include "gpunode.binding" (list . "ClusterRole" "gpunode-leave") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gpunode.metadata" (list . "gpunode-leave") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
  - {apiGroups: [apps], resources: [daemonsets, controllerrevisions], verbs: [list, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, delete]}
  # It stops the operator by holding its lease, which then goes with the operator's account.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [gpunode-operator], verbs: [get, update, delete]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [gpunode-operator], verbs: [get]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [gpunode-operand, gpunode-node-reader, gpunode-dra-driver], verbs: [delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], resourceNames: [gpunode-claim-check], verbs: [delete]}
  - {apiGroups: [""], resources: [resourcequotas], resourceNames: [gpunode-critical-pods], verbs: [delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], resourceNames: [gpunode-privileged], verbs: [delete]}
---
{{ include "gpunode.binding" (list . "Role" "gpunode-leave") }}
