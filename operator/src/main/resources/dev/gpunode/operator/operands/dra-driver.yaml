serviceAccountName: gpunode-dra-driver
initContainers:
  # The agent writes dra-ready only while the node has no pod of a device plugin.
  - name: await-driver
    image: "{{image}}"
    command: [sh, -c, "{{await-markers.sh}}", await, dra-ready, driver-ready, --]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    securityContext:
      privileged: true
    volumeMounts:
      - {name: validations, mountPath: /run/nvidia/validations}
containers:
  - name: dra-driver
    image: "{{image}}"
    command: [sh, -c, "{{await-markers.sh}}", await, --, gpu-kubelet-plugin]
    env:
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: IMAGE_NAME, value: "{{image}}"}
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
      - {name: NVIDIA_MIG_CONFIG_DEVICES, value: all}
      - {name: CDI_ROOT, value: /var/run/cdi}
      - {name: HOST_ROOT, value: /host}
      - {name: KUBELET_REGISTRAR_DIRECTORY_PATH, value: "{{kubeletRoot}}/plugins_registry"}
      - {name: KUBELET_PLUGINS_DIRECTORY_PATH, value: "{{kubeletRoot}}/plugins"}
      - {name: HEALTHCHECK_PORT, value: "51516"}
      # It overrides envFrom, so the gates can come only from env, which the API server checks.
      - {name: FEATURE_GATES, value: ""}
    securityContext:
      privileged: true
    # The probes test only the plugin's sockets. The agent reads the ResourceSlices.
    startupProbe:
      grpc: {port: 51516, service: liveness}
      periodSeconds: 1
      timeoutSeconds: 10
      failureThreshold: 600
    livenessProbe:
      grpc: {port: 51516, service: liveness}
      periodSeconds: 30
      timeoutSeconds: 10
    volumeMounts:
      - {name: plugins-registry, mountPath: "{{kubeletRoot}}/plugins_registry"}
      # The plugin's record of prepared claims is here, and must outlive the pod.
      - {name: plugins, mountPath: "{{kubeletRoot}}/plugins", mountPropagation: Bidirectional}
      - {name: cdi, mountPath: /var/run/cdi}
      - {name: validations, mountPath: /run/nvidia/validations}
      - {name: driver-root, mountPath: /driver-root, mountPropagation: HostToContainer}
      - {name: host, mountPath: /host, mountPropagation: HostToContainer, readOnly: true}
volumes:
  - {name: plugins-registry, hostPath: {path: "{{kubeletRoot}}/plugins_registry"}}
  - {name: plugins, hostPath: {path: "{{kubeletRoot}}/plugins"}}
  - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
  - {name: validations, hostPath: {path: /run/nvidia/validations, type: DirectoryOrCreate}}
  - {name: driver-root, hostPath: {path: /run/nvidia/driver, type: DirectoryOrCreate}}
  - {name: host, hostPath: {path: /}}
