apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# The API server cannot reach a node.
enableServer: false
resolvConf: ""
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/volume-plugins
nodeStatusUpdateFrequency: 1s

# The machine's kernel, memory and disk are not the kubelet's to manage.
protectKernelDefaults: true
oomScoreAdj: 0
failSwapOn: false
cgroupDriver: cgroupfs
cgroupsPerQOS: false
# The kubelet sometimes tries to resize a pod that starts while another one is deleted. Without pod cgroups, it then panics.
featureGates:
  InPlacePodVerticalScaling: false
enforceNodeAllocatable: []
evictionHard:
  memory.available: 0%
imageGCHighThresholdPercent: 100
