apiVersion: v2
name: gpunode
description: A Kubernetes operator for the lifecycle of GPU nodes
type: application
# The version of the whole project: the build reads it from this line.
version: &version 0.2.0
appVersion: *version
# The agent's limits need ValidatingAdmissionPolicy, and the node's name in a pod's token.
kubeVersion: ">=1.30.0-0"
annotations:
  licenses: Apache-2.0
