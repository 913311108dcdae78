apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpunode.metadata" (list . "gpunode-operator") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gpunode.clusterMetadata" (list . "gpunode-operator") | nindent 2 }}
rules:
  - {apiGroups: [gpunode.dev], resources: [gpunodepolicies], verbs: [list, watch]}
  # Its finalizer. The client reads an object before it patches it.
  - {apiGroups: [gpunode.dev], resources: [gpunodepolicies], verbs: [get, patch]}
  - {apiGroups: [gpunode.dev], resources: [gpunodes], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [gpunode.dev], resources: [gpunodepolicies/status, gpunodes/status], verbs: [update]}
  # The agent label, the GPU labels, the transition, quarantine and startup taints, and a lost agent's paused labels.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  # The condition GpuHealthy, and the device plugin's resource on a node that uses DRA.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # It may evict, which honours disruption budgets, and may not delete.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # Whether a budget can spare all of its pods on one node.
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  # An evicted pod's Event goes in that pod's namespace.
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # Whether a pod's claim is on a GPU.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  # The DeviceClasses of the DRA driver. One that gpunode did not create is never changed.
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [create]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], resourceNames: [gpu.nvidia.com, mig.nvidia.com], verbs: [get, update]}
  # The quarantine of one GPU.
  - {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list, create, delete]}
  # The toolkit's handlers. A class that exists is never changed.
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [get, create]}
  # What KubeVirt permits, once it is installed. Only a policy with kubevirt.permitDevices leads to a patch.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [kubevirts.kubevirt.io, hyperconvergeds.hco.kubevirt.io], verbs: [list, watch]}
  - {apiGroups: [kubevirt.io], resources: [kubevirts], verbs: [get, list, watch, patch]}
  - {apiGroups: [hco.kubevirt.io], resources: [hyperconvergeds], verbs: [get, list, watch, patch]}
---
{{ include "gpunode.binding" (list . "ClusterRole" "gpunode-operator") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gpunode.metadata" (list . "gpunode-operator") | nindent 2 }}
rules:
  # An operand's DaemonSet has its revision in its name, so these cannot be listed.
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [gpunode-agent], verbs: [patch]}
  # Each policy's last revisions, and how they fared.
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [get, list, create, patch, delete]}
  # The ConfigMaps that policies name, and the immutable copies that operands use. It may not read Secrets.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, delete]}
  # Pull pods, discovery pods, and dry runs of operands' pods.
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
  # The claim with which a DRA node is checked.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [get, create]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], resourceNames: [gpunode-claim-check], verbs: [delete]}
  # The owner of the agents' DaemonSet.
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [gpunode-agent], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [gpunode-operator], verbs: [get, update, patch]}
---
{{ include "gpunode.binding" (list . "Role" "gpunode-operator") }}
