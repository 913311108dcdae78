# The probe says only that the driver works. The agent counts the virtual functions itself.
serviceAccountName: gpunode-operand
automountServiceAccountToken: false
hostPID: true
hostIPC: true
tolerations:
  - operator: Exists
# Turning off the virtual functions of eight GPUs takes longer than the default grace period.
terminationGracePeriodSeconds: 120
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {app.kubernetes.io/component: nvidia-driver}
containers:
  - name: vgpu-manager
    image: "{{image}}"
    command: [sh, -c, "{{driver-gate.sh}}", driver-gate, sh, -c, "{{sriov-guard.sh}}", sriov-guard, nvidia-driver, init]
    env:
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      - {name: KERNEL_MODULE_TYPE, value: "{{moduleType}}"}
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
      - {name: vfio, mountPath: /dev/vfio}
      - {name: cgroup, mountPath: /sys/fs/cgroup}
      - {name: var-log, mountPath: /var/log}
      - {name: dev-log, mountPath: /dev/log}
      - {name: os-release, mountPath: /host-etc/os-release, readOnly: true}
      - {name: firmware-path, mountPath: /sys/module/firmware_class/parameters/path}
      - {name: firmware, mountPath: /lib/firmware}
volumes:
  - {name: run-nvidia, hostPath: {path: /run/nvidia, type: DirectoryOrCreate}}
  - {name: vfio, hostPath: {path: /dev/vfio, type: DirectoryOrCreate}}
  - {name: cgroup, hostPath: {path: /sys/fs/cgroup}}
  - {name: var-log, hostPath: {path: /var/log}}
  - {name: dev-log, hostPath: {path: /dev/log}}
  - {name: os-release, hostPath: {path: /etc/os-release}}
  - {name: firmware-path, hostPath: {path: /sys/module/firmware_class/parameters/path}}
  - {name: firmware, hostPath: {path: /run/nvidia/driver/lib/firmware, type: DirectoryOrCreate}}
