serviceAccountName: gpunode-operand
automountServiceAccountToken: false
# The MPS server finds its clients by their process IDs.
hostPID: true
initContainers:
  - name: await-toolkit
    image: "{{image}}"
    command: [sh, -c, "{{await-markers.sh}}", await, toolkit-ready, driver-ready, --]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    securityContext:
      privileged: true
    volumeMounts:
      - {name: validations, mountPath: /run/nvidia/validations}
  # A daemon that was killed leaves its file .ready behind, which would pass this pod's probe too early.
  - name: mount-shm
    image: "{{image}}"
    command: [sh, -c, "rm -f /mps/.ready && exec mps-control-daemon mount-shm"]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    securityContext:
      privileged: true
    volumeMounts:
      - {name: mps, mountPath: /mps, mountPropagation: Bidirectional}
containers:
  - name: mps-control-daemon
    image: "{{image}}"
    command: [mps-control-daemon]
    env:
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      - {name: NVIDIA_VISIBLE_DEVICES, value: all}
      - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
      - {name: CONFIG_FILE, value: /etc/gpunode/sharing.json}
    securityContext:
      privileged: true
    readinessProbe:
      exec:
        command: [sh, -c, "test -e /mps/.ready"]
      periodSeconds: 2
    volumeMounts:
      - {name: mps, mountPath: /mps}
      - {name: mps-shm, mountPath: /dev/shm}
  # The daemon allows only one process on each GPU. If it is killed or its start fails, that mode and its files stay.
  - name: restore-compute-mode
    image: "{{image}}"
    command: [sh, -c, "trap exit TERM; while :; do sleep 3600 & wait; done"]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: all}
      - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
    securityContext:
      privileged: true
    lifecycle:
      preStop:
        exec:
          command:
            - sh
            - -c
            - |
              nvidia-smi --compute-mode=DEFAULT
              rm -f /mps/.ready
              rm -f /mps/nvidia.com/gpu/pipe/nvidia-cuda-mps-control.pid
              rm -f /mps/nvidia.com/gpu.shared/pipe/nvidia-cuda-mps-control.pid
    volumeMounts:
      - {name: mps, mountPath: /mps}
volumes:
  - {name: validations, hostPath: {path: /run/nvidia/validations, type: DirectoryOrCreate}}
  - {name: mps, hostPath: {path: /run/nvidia/mps, type: DirectoryOrCreate}}
  - {name: mps-shm, hostPath: {path: /run/nvidia/mps/shm, type: DirectoryOrCreate}}
