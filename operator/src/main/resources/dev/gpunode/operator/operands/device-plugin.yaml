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
  # The main container must get the tmpfs that the MPS control daemon mounts, and not the directory under it.
  - when: mps
    name: await-mps
    image: "{{image}}"
    command: [sh, -c, "{{await-markers.sh}}", await, mps-ready, --]
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
    securityContext:
      privileged: true
    volumeMounts:
      - {name: validations, mountPath: /run/nvidia/validations}
containers:
  - name: device-plugin
    image: "{{image}}"
    command: [sh, -c, "{{await-markers.sh}}", await, --, nvidia-device-plugin]
    env:
      - {name: PASS_DEVICE_SPECS, value: "true"}
      - {name: FAIL_ON_INIT_ERROR, value: "true"}
      - {name: DEVICE_ID_STRATEGY, value: uuid}
      - {name: NVIDIA_VISIBLE_DEVICES, value: all}
      - {name: MIG_STRATEGY, value: "{{migStrategy}}"}
      - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
      - {name: NVIDIA_DRIVER_CAPABILITIES, value: all}
      # After any other Xid but 13, 31, 43, 45, 68 and 109, the plugin withdraws the GPU until it restarts. These leave the GPU healthy.
      - name: DP_DISABLE_HEALTHCHECKS
        value: "8,11,25,32,37,38,39,40,41,44,60,63,66,67,69,70,71,72,75,76,77,80,82,83,84,85,86,88,89,92,93,94,96,97,\
          98,99,100,101,102,103,104,105,106,107,121,126,127,128,129,130,131,132,133,134,135,137,139,141,152,153,157,160,161"
      - {name: MPS_ROOT, value: /run/nvidia/mps}
      - {when: sharing, name: CONFIG_FILE, value: /etc/gpunode/sharing.json}
      - {when: gdrcopy, name: GDRCOPY_ENABLED, value: "true"}
      - {when: gds, name: GDS_ENABLED, value: "true"}
      - {when: gds, name: MOFED_ENABLED, value: "true"}
      - {unless: cdi, name: DEVICE_LIST_STRATEGY, value: envvar}
      - {when: cdi, name: DEVICE_LIST_STRATEGY, value: "cdi-annotations,cdi-cri"}
      - {when: cdi, name: CDI_ENABLED, value: "true"}
      - {when: cdi, name: CDI_ANNOTATION_PREFIX, value: cdi.k8s.io/}
      - {when: cdiHook, name: NVIDIA_CDI_HOOK_PATH, value: "{{toolkitRoot}}/toolkit/nvidia-cdi-hook"}
      - {when: hostCdiHook, name: NVIDIA_CDI_HOOK_PATH, value: "{{hostCdiHook}}"}
    securityContext:
      privileged: true
    # The kubelet's device count lags by seconds. This probe keeps a plugin that is about to crash from looking healthy.
    readinessProbe:
      exec:
        command: [sh, -c, "{{device-plugin-probe.sh}}"]
      periodSeconds: 2
    volumeMounts:
      - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
      - {name: validations, mountPath: /run/nvidia/validations}
      - {name: driver-root, mountPath: /driver-root, mountPropagation: HostToContainer}
      - {name: host, mountPath: /host, mountPropagation: HostToContainer, readOnly: true}
      - {name: cdi, mountPath: /var/run/cdi}
      - {name: mps, mountPath: /mps}
      - {unless: mps, name: mps-shm, mountPath: /dev/shm}
      # Without an agent, nothing holds this container back until the tmpfs exists.
      - {when: mps, name: mps-shm, mountPath: /dev/shm, mountPropagation: HostToContainer}
volumes:
  # The kubelet has this path built in, whatever its --root-dir is.
  - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins}}
  - {name: validations, hostPath: {path: /run/nvidia/validations, type: DirectoryOrCreate}}
  - {name: driver-root, hostPath: {path: /run/nvidia/driver, type: DirectoryOrCreate}}
  - {name: host, hostPath: {path: /}}
  - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
  - {name: mps, hostPath: {path: /run/nvidia/mps, type: DirectoryOrCreate}}
  - {name: mps-shm, hostPath: {path: /run/nvidia/mps/shm, type: DirectoryOrCreate}}
