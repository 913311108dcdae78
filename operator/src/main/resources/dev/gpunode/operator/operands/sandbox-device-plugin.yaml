# The plugin finds its devices only when it starts. Every transition restarts it by pausing its label.
serviceAccountName: gpunode-node-reader
initContainers:
  - name: await-vfio
    image: "{{waitImage}}"
    command: [sh, -c, "{{await-markers.sh}}", await, workload-type, "{{devicesMarker}}", --]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    securityContext:
      privileged: true
    volumeMounts:
      - {name: validations, mountPath: /run/nvidia/validations}
containers:
  - name: sandbox-device-plugin
    image: "{{image}}"
    env:
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
    securityContext:
      privileged: true
    volumeMounts:
      - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
      - {name: vfio, mountPath: /dev/vfio}
      - {name: cdi, mountPath: /var/run/cdi}
volumes:
  # The kubelet has this path built in, whatever its --root-dir is.
  - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins}}
  - {name: vfio, hostPath: {path: /dev/vfio}}
  - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
  - {name: validations, hostPath: {path: /run/nvidia/validations, type: DirectoryOrCreate}}
