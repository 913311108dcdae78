serviceAccountName: gpunode-operand
automountServiceAccountToken: false
hostPID: true
tolerations:
  - operator: Exists
# Unloading the driver of eight GPUs takes longer than the default grace period.
terminationGracePeriodSeconds: 120
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {app.kubernetes.io/component: nvidia-driver}
initContainers:
  # The kubelet names a missing Secret or key in the pod's status only if a variable refers to it.
  - when: licenseSecret
    name: check-license
    image: "{{image}}"
    command: ["true"]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
      - {name: SETTINGS, valueFrom: {secretKeyRef: {name: "{{licenseSecret}}", key: gridd.conf}}}
      - {name: TOKEN, valueFrom: {secretKeyRef: {name: "{{licenseSecret}}", key: client_configuration_token.tok}}}
  # The driver is built against the network driver's sources.
  - when: rdma
    name: await-network-driver
    image: "{{image}}"
    command: [sh, -c, "{{await-network-driver.sh}}"]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
      - {when: hostMofed, name: USE_HOST_MOFED, value: "true"}
    securityContext:
      privileged: true
    volumeMounts:
      - {name: mellanox, mountPath: /run/mellanox/drivers, mountPropagation: HostToContainer}
containers:
  - name: driver
    image: "{{image}}"
    command: [sh, -c, "{{driver-gate.sh}}", driver-gate, nvidia-driver, init]
    env:
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
      - {name: KERNEL_MODULE_TYPE, value: "{{moduleType}}"}
      - {name: DRIVER_CONFIG_DIGEST, value: "{{revision}}"}
      - {when: rdma, name: GPU_DIRECT_RDMA_ENABLED, value: "true"}
      - {when: hostMofed, name: USE_HOST_MOFED, value: "true"}
      - {when: gdsImage, name: GDS_ENABLED, value: "true"}
      - {when: gdrcopyImage, name: GDRCOPY_ENABLED, value: "true"}
    securityContext:
      privileged: true
      seLinuxOptions: {level: s0}
    startupProbe:
      exec:
        command: [sh, -c, "{{driver-probe.sh}}"]
      periodSeconds: 1
      timeoutSeconds: 60
      failureThreshold: 1800
    volumeMounts:
      - {name: run-nvidia, mountPath: /run/nvidia, mountPropagation: Bidirectional}
      - {name: fabricmanager, mountPath: /run/nvidia-fabricmanager}
      - {name: topologyd, mountPath: /run/nvidia-topologyd}
      - {name: var-log, mountPath: /var/log}
      - {name: dev-log, mountPath: /dev/log}
      - {name: os-release, mountPath: /host-etc/os-release, readOnly: true}
      - {name: system-devices, mountPath: /sys/devices/system}
      - {name: firmware-path, mountPath: /sys/module/firmware_class/parameters/path}
      - {name: firmware, mountPath: /lib/firmware}
      - {name: mellanox, mountPath: /run/mellanox/drivers, mountPropagation: HostToContainer}
      - {name: mellanox-src, mountPath: /run/mellanox/drivers/usr/src, mountPropagation: HostToContainer}
  # Each of these containers loads one GPUDirect module after the driver. Its liveness probe loads the module again if it was unloaded.
  - when: rdma
    name: peermem
    image: "{{image}}"
    command: [sh, -c, "{{await-driver.sh}}", await, nvidia-driver, reload_nvidia_peermem]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
      - {when: hostMofed, name: USE_HOST_MOFED, value: "true"}
    securityContext:
      privileged: true
      seLinuxOptions: {level: s0}
    startupProbe:
      exec:
        command: [nvidia-driver, probe_nvidia_peermem]
      periodSeconds: 2
      timeoutSeconds: 10
      failureThreshold: 1800
    livenessProbe:
      exec:
        command: [nvidia-driver, probe_nvidia_peermem]
      timeoutSeconds: 10
    volumeMounts:
      - {name: run-nvidia, mountPath: /run/nvidia, mountPropagation: HostToContainer}
      - {name: var-log, mountPath: /var/log}
      - {name: dev-log, mountPath: /dev/log, readOnly: true}
      - {name: mellanox, mountPath: /run/mellanox/drivers, mountPropagation: HostToContainer}
  - when: gdsImage
    name: gds
    image: "{{gdsImage}}"
    command: [sh, -c, "{{await-driver.sh}}", await, nvidia-gds-driver, install]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    securityContext:
      privileged: true
      seLinuxOptions: {level: s0}
    startupProbe:
      exec:
        command: [test, -e, /sys/module/nvidia_fs/refcnt]
      periodSeconds: 2
      timeoutSeconds: 10
      failureThreshold: 1800
    livenessProbe:
      exec:
        command: [test, -e, /sys/module/nvidia_fs/refcnt]
      timeoutSeconds: 10
    volumeMounts:
      - {name: run-nvidia, mountPath: /run/nvidia, mountPropagation: HostToContainer}
      - {name: var-log, mountPath: /var/log}
      - {name: dev-log, mountPath: /dev/log, readOnly: true}
  - when: gdrcopyImage
    name: gdrcopy
    image: "{{gdrcopyImage}}"
    command: [sh, -c, "{{await-driver.sh}}", await, nvidia-gdrcopy-driver, install]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    securityContext:
      privileged: true
      seLinuxOptions: {level: s0}
    startupProbe:
      exec:
        command: [test, -e, /sys/module/gdrdrv/refcnt]
      periodSeconds: 2
      timeoutSeconds: 10
      failureThreshold: 1800
    livenessProbe:
      exec:
        command: [test, -e, /sys/module/gdrdrv/refcnt]
      timeoutSeconds: 10
    volumeMounts:
      - {name: run-nvidia, mountPath: /run/nvidia, mountPropagation: HostToContainer}
      - {name: var-log, mountPath: /var/log}
      - {name: dev-log, mountPath: /dev/log, readOnly: true}
volumes:
  - {name: run-nvidia, hostPath: {path: /run/nvidia, type: DirectoryOrCreate}}
  - {name: fabricmanager, hostPath: {path: /run/nvidia-fabricmanager, type: DirectoryOrCreate}}
  - {name: topologyd, hostPath: {path: /run/nvidia-topologyd, type: DirectoryOrCreate}}
  - {name: var-log, hostPath: {path: /var/log}}
  - {name: dev-log, hostPath: {path: /dev/log}}
  - {name: os-release, hostPath: {path: /etc/os-release}}
  - {name: system-devices, hostPath: {path: /sys/devices/system}}
  - {name: firmware-path, hostPath: {path: /sys/module/firmware_class/parameters/path}}
  - {name: firmware, hostPath: {path: /run/nvidia/driver/lib/firmware, type: DirectoryOrCreate}}
  - {name: mellanox, hostPath: {path: /run/mellanox/drivers, type: DirectoryOrCreate}}
  - {unless: hostMofed, name: mellanox-src, hostPath: {path: /run/mellanox/drivers/usr/src, type: DirectoryOrCreate}}
  - {when: hostMofed, name: mellanox-src, hostPath: {path: /usr/src}}
