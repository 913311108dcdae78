# The kubelet runs init containers again after a reboot, so the check is repeated in every boot.
serviceAccountName: gpunode-operand
automountServiceAccountToken: false
initContainers:
  - name: await-runtime
    image: "{{image}}"
    command: [sh, -c, "{{await-markers.sh}}", await, "{{runtimeMarker}}", --]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    securityContext:
      privileged: true
    volumeMounts:
      - {name: validations, mountPath: /run/nvidia/validations}
  # The admin's own test gets its GPUs in the same way as the check below.
  - when: workloadImage
    name: workload
    image: "{{workloadImage}}"
    command: "{{workloadCommand.json}}"
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: all}
      - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
      # While the MPS control daemon runs, only its clients can use the GPUs. Without the daemon, CUDA ignores this.
      - {when: mps, name: CUDA_MPS_PIPE_DIRECTORY, value: "/mps/{{mps}}/pipe"}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext: "{{workloadSecurity.json}}"
    volumeMounts:
      - {name: dev-null, mountPath: /var/run/nvidia-container-devices/all, readOnly: true}
      - {when: mps, name: mps, mountPath: /mps}
      - {when: mps, name: mps-shm, mountPath: /dev/shm}
  # This container has no privileges and no host files. It requests no nvidia.com/gpu, because it runs before the device plugin,
  # and after a reboot users' pods may already have been given every GPU.
  - name: validate
    image: "{{image}}"
    command: [sh, -c, "{{validate.sh}}"]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: all}
      - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
    # A toolkit that ignores the variable in unprivileged containers reads the same request from this mount.
    volumeMounts:
      - {name: dev-null, mountPath: /var/run/nvidia-container-devices/all, readOnly: true}
containers:
  # This container keeps the pod running, which preserves the result. It opens no GPU.
  - name: validator
    image: "{{image}}"
    command: [sh, -c, "trap 'exit 0' TERM; while :; do sleep 86400 & wait; done"]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
volumes:
  - {name: validations, hostPath: {path: /run/nvidia/validations, type: DirectoryOrCreate}}
  - {name: dev-null, hostPath: {path: /dev/null, type: CharDevice}}
  - {when: mps, name: mps, hostPath: {path: /run/nvidia/mps, type: DirectoryOrCreate}}
  - {when: mps, name: mps-shm, hostPath: {path: /run/nvidia/mps/shm, type: DirectoryOrCreate}}
