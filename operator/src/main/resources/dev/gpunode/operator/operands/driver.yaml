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
containers:
  - name: driver
    image: "{{image}}"
    command: [sh, -c, "{{driver-gate.sh}}", driver-gate, nvidia-driver, init]
    env:
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
      - {name: KERNEL_MODULE_TYPE, value: "{{moduleType}}"}
      - {name: DRIVER_CONFIG_DIGEST, value: "{{revision}}"}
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
  - {name: mellanox-src, hostPath: {path: /run/mellanox/drivers/usr/src, type: DirectoryOrCreate}}
