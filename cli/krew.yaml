# 'make release' fills this in, as target/release/gpunode.yaml.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: gpunode
spec:
  version: v@VERSION@
  shortDescription: Inspect and steer GPU nodes run by gpunode
  description: |
    Shows what each GPU is doing, explains why a node waits, previews a
    GpuNodePolicy, and converts the settings of NVIDIA's GPU Operator.
  caveats: |
    The plugin needs Java 17 or later, on the PATH or in JAVA_HOME.
  platforms:
    - selector:
        matchExpressions:
          - {key: os, operator: In, values: [darwin, linux]}
      uri: "@URL@kubectl-gpunode-@VERSION@.tar.gz"
      sha256: "@SHA256@"
      files:
        - {from: "kubectl-gpunode-@VERSION@/*", to: .}
      bin: bin/kubectl-gpunode
