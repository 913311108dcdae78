# For NVIDIA's DRA driver. These objects are harmless on a cluster without the DRA API.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpunode.metadata" (list . "gpunode-dra-driver") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gpunode.clusterMetadata" (list . "gpunode-dra-driver") | nindent 2 }}
rules:
  # The claims that it prepares.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  # RBAC cannot say "its own node". The policy below narrows the writes.
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [get, list, watch, create, update, delete]}
  # The owner of its slices.
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
{{ include "gpunode.binding" (list . "ClusterRole" "gpunode-dra-driver") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "gpunode.clusterMetadata" (list . "gpunode-dra-driver") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices]}
  matchConditions:
    - name: dra-driver
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:gpunode-dra-driver'
  variables:
    # The API server adds this to a token that is bound to a pod. Any other token has no node.
    - name: ownNode
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    # The node, the driver and the pool of a slice cannot be changed.
    - name: spec
      expression: "dyn(request.operation == 'DELETE' ? oldObject : object).spec"
  validations:
    - expression: >-
        variables.ownNode != '' && variables.spec.?nodeName.orValue('') == variables.ownNode
        && variables.spec.pool.name == variables.ownNode && variables.spec.driver == 'gpu.nvidia.com'
      message: the DRA driver may write only the ResourceSlices of gpu.nvidia.com for its own node
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "gpunode.clusterMetadata" (list . "gpunode-dra-driver") | nindent 2 }}
spec:
  policyName: gpunode-dra-driver
  validationActions: [Deny]
