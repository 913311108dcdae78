serviceAccountName: gpunode-node-reader
initContainers:
  # The runtime decides what to inject when it creates a container, so the main container must wait for the markers.
  - name: await-toolkit
    image: "{{image}}"
    command: [sh, -c, "{{await-markers.sh}}", await, toolkit-ready, driver-ready, --]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    securityContext:
      privileged: true
    volumeMounts:
      - {name: validations, mountPath: /run/nvidia/validations}
containers:
  - name: feature-discovery
    image: "{{image}}"
    command: [sh, -c, "{{await-markers.sh}}", await, --, gpu-feature-discovery]
    env:
      - {name: GFD_SLEEP_INTERVAL, value: 60s}
      - {name: GFD_FAIL_ON_INIT_ERROR, value: "true"}
      # It writes a file instead, so that it also runs where Node Feature Discovery's CRDs are not installed.
      - {name: USE_NODE_FEATURE_API, value: "false"}
      - {name: NVIDIA_VISIBLE_DEVICES, value: all}
      - {name: MIG_STRATEGY, value: "{{migStrategy}}"}
      - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
      - {when: sharing, name: CONFIG_FILE, value: /etc/gpunode/sharing.json}
      - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    securityContext:
      privileged: true
    volumeMounts:
      - {name: features, mountPath: /etc/kubernetes/node-feature-discovery/features.d}
      - {name: sys, mountPath: /sys, readOnly: true}
      - {name: validations, mountPath: /run/nvidia/validations}
      - {name: driver-root, mountPath: /driver-root, mountPropagation: HostToContainer}
      - {name: host, mountPath: /host, mountPropagation: HostToContainer, readOnly: true}
volumes:
  - {name: features, hostPath: {path: /etc/kubernetes/node-feature-discovery/features.d, type: DirectoryOrCreate}}
  - {name: sys, hostPath: {path: /sys}}
  - {name: validations, hostPath: {path: /run/nvidia/validations, type: DirectoryOrCreate}}
  - {name: driver-root, hostPath: {path: /run/nvidia/driver, type: DirectoryOrCreate}}
  - {name: host, hostPath: {path: /}}
