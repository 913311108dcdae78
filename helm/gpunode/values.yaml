# Overrides image.registry and the registry of every operand's image. It may include a path. Use it for a cluster without
# internet access.
registry: ""

# One image runs the operator and the agents. 'make image' builds it, and 'make push' copies it to your registry.
image:
  # registry.invalid does not exist. It works only on nodes that have imported target/gpunode-image.tar.
  registry: registry.invalid
  repository: gpunode
  # If this is empty, the chart's appVersion is used, or the digest that the chart was released with.
  tag: ""
  # A digest such as sha256:..., which is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace. The operands use them too.
  pullSecrets: []

crds:
  # Helm installs and upgrades the CRDs, and never deletes them. Set this to false if you apply crds/*.yaml yourself.
  install: true

operator:
  # One replica is the leader. A standby takes over when the leader's lease expires. With two or more, the chart
  # adds a PodDisruptionBudget.
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 512Mi}
  # Additional JVM flags. The heap is 256 MiB. If you increase it with -Xmx, increase the memory limit too.
  javaOptions: ""
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []
  # If this is empty, the replicas prefer different nodes.
  affinity: {}
  podAnnotations: {}

agent:
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 256Mi}
  # The directory on each node that the agent treats as the host's root. Only tests change it.
  hostPath: /

fleet:
  # The most nodes that all policies together may disrupt at once: a whole number of at least 1, or a percentage such as
  # "10%". If this is empty, only each policy's own rollout.maxUnavailable applies.
  maxUnavailable: ""

discovery:
  # Runs one short, unprivileged pod on each new Linux node, and labels the node nvidia.com/gpu.present=true if it has an
  # NVIDIA GPU. The agent then starts there. The host does not change until a policy selects the node.
  enabled: true

logs:
  # The log format of the operator and the agents: text or json.
  format: text
  # The log level: debug, info, warn or error.
  level: info

metrics:
  # The operator serves /metrics on port 8080, behind the Service gpunode-metrics.
  enabled: true
  # serviceMonitor and prometheusRule need the Prometheus Operator's CRDs. Set the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    labels: {}
    # If this is empty, Prometheus uses its default scrape interval.
    interval: ""
  prometheusRule:
    enabled: false
    labels: {}
    # Overrides for the rules in files/alerts.yaml, by alert name. Each can set 'enabled', 'for' and 'labels'.
    alerts: {}
  # Creates a ConfigMap with files/dashboard.json, for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

# How Prometheus finds the DCGM exporters. A policy starts them, with metricsExporter.source: Managed.
metricsExporter:
  # The name of the Service and the ServiceMonitor. If this is empty, it is nvidia-dcgm-exporter, or
  # gpunode-metrics-exporter where an object of GPU Operator already has that name.
  name: ""
  # It is left out if the cluster lacks the Prometheus Operator's CRD. Set the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    labels: {}
    # If this is empty, Prometheus uses its default scrape interval.
    interval: 15s
    # It must not exceed the interval. If this is empty, Prometheus uses its default.
    scrapeTimeout: ""
    # If this is true, the labels pod, namespace and container name the user of a GPU, and not the exporter.
    honorLabels: false
    relabelings: []
    metricRelabelings: []

networkPolicy:
  # Closes the ports of the operator, the agents and the metrics exporters to other pods.
  enabled: false
  # Who may still scrape the metrics, as in the 'from' of a NetworkPolicy. If this is empty, no one may.
  metricsFrom: []
  # The API server's addresses, such as 192.0.2.10/32. If there are any, the operator and the agents can connect to
  # nothing else.
  apiServerCidrs: []

podSecurity:
  # Refuses to install into a namespace whose Pod Security label would keep the privileged agents out.
  checkNamespace: true

openshift:
  # Lets the agents and the operands use the privileged SecurityContextConstraints: true, false or auto.
  # With auto, the chart does so if the cluster serves SecurityContextConstraints.
  scc: auto

# Creates a ResourceQuota for the two system priority classes, for clusters that admit such pods only under a quota.
# It covers the operator, the agents and the operands.
criticalPodsQuota: false
