# The operator makes this account own the agents' DaemonSet, so uninstalling removes the agents.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpunode.metadata" (list . "gpunode-agent") | nindent 2 }}
---
# RBAC cannot say "its own node". agent-admission.yaml narrows both writes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gpunode.clusterMetadata" (list . "gpunode-agent") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # Used only on a node with allocation Dra: which devices are published, and which pod has which.
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [gpunode.dev], resources: [gpunodes], verbs: [get, list, watch]}
  - {apiGroups: [gpunode.dev], resources: [gpunodes/status], verbs: [update]}
---
{{ include "gpunode.binding" (list . "ClusterRole" "gpunode-agent") }}
