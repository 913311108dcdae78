# A mirror, with any path, for a cluster with no internet. It replaces image.registry, and the registry of every
# operand's image.
registry: ""

# One image runs the operator and the agents. None is published: build it with 'make image', and push it to your own
# registry with 'make push'.
image:
  # The default cannot be pulled from. It is the name inside the tar, for nodes that have imported that.
  registry: registry.invalid
  repository: gpunode
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., which is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace. The operands get them too.
  pullSecrets: []

crds:
  # Helm installs and upgrades the CRDs, and never deletes them. Turn it off if you apply crds/*.yaml yourself.
  install: true

operator:
  # One replica leads. Another takes over when the leader's lease runs out.
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 512Mi}
  # Further JVM flags. The heap is 256 MiB; raise the memory limit along with -Xmx.
  javaOptions: ""
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []
  # Empty spreads the replicas over nodes where it can.
  affinity: {}
  podAnnotations: {}

agent:
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 256Mi}
  # The directory on each node that the agent takes for the host's root. Only tests change it.
  hostPath: /

logs:
  # For the operator and the agents: text or json.
  format: text
  # debug, info, warn or error.
  level: info

metrics:
  # The operator serves /metrics on port 8080, behind the Service gpunode-metrics.
  enabled: true
  # These two need the Prometheus Operator's CRDs. Its Prometheus may select them by labels.
  serviceMonitor:
    enabled: false
    labels: {}
    # Empty means Prometheus's own.
    interval: ""
  prometheusRule:
    enabled: false
    labels: {}
    # Changes to the rules in files/alerts.yaml, by name: enabled, for and labels.
    alerts: {}
  # A ConfigMap with files/dashboard.json, for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

podSecurity:
  # Refuse to install into a namespace whose Pod Security label would keep the privileged agents out.
  checkNamespace: true

openshift:
  # Let the agents and operands use the privileged SecurityContextConstraints: true, false, or auto if they are served.
  scc: auto

# A ResourceQuota for the two system priority classes, for clusters that admit such pods only under one. It covers
# the operator, the agents and the operands.
criticalPodsQuota: false
