serviceAccountName: gpunode-operand
automountServiceAccountToken: false
hostPID: true
containers:
  - name: toolkit
    image: "{{image}}"
    command: [sh, -c, "{{await-markers.sh}}", await, driver-ready, --, sh, -c, "{{toolkit-start.sh}}", start, nvidia-toolkit]
    env:
      - {name: ROOT, value: "{{toolkitRoot}}"}
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
      - {name: TOOLKIT_PID_FILE, value: /run/nvidia/toolkit/toolkit.pid}
      - {name: NVIDIA_CONTAINER_RUNTIME_MODES_CDI_DEFAULT_KIND, value: management.nvidia.com/gpu}
      - {name: RUNTIME, value: "{{runtime}}"}
      - {name: RUNTIME_CONFIG, value: "/runtime/config-dir/{{runtimeConfigName}}"}
      - {when: cdi, name: CDI_ENABLED, value: "true"}
      - {when: cdi, name: NVIDIA_RUNTIME_SET_AS_DEFAULT, value: "false"}
      - {when: cdi, name: NVIDIA_CONTAINER_RUNTIME_MODE, value: cdi}
      - {when: containerd, name: CONTAINERD_RUNTIME_CLASS, value: nvidia}
      - {when: containerd, name: CONTAINERD_CONFIG, value: "/runtime/config-dir/{{runtimeConfigName}}"}
      - {when: containerd, name: RUNTIME_DROP_IN_CONFIG, value: /runtime/config-dir.d/99-nvidia.toml}
      - {when: containerd, name: RUNTIME_DROP_IN_CONFIG_HOST_PATH, value: "{{runtimeDropIn}}"}
      # By default the toolkit runs the host's "containerd config dump", which may be Docker's containerd.
      - {when: runtimeConfigSource, name: RUNTIME_CONFIG_SOURCE, value: "file=/host{{runtimeConfigSource}}"}
      - {when: containerd, name: RUNTIME_SOCKET, value: "/runtime/sock-dir/{{runtimeSocketName}}"}
      - {when: containerd, name: CONTAINERD_SOCKET, value: "/runtime/sock-dir/{{runtimeSocketName}}"}
      - {when: crio, name: CRIO_CONFIG, value: "/runtime/config-dir/{{runtimeConfigName}}"}
      - {when: crio, name: CRIO_CONFIG_MODE, value: "{{crioMode}}"}
      - {when: crio, name: RUNTIME_DROP_IN_CONFIG, value: /runtime/config-dir.d/99-nvidia.conf}
      - {when: crio, name: RUNTIME_DROP_IN_CONFIG_HOST_PATH, value: /etc/crio/crio.conf.d/99-nvidia.conf}
    securityContext:
      privileged: true
      seLinuxOptions: {level: s0}
    # The installer does not signal that it has finished. The best sign is that its PID file exists in two probes in a row.
    readinessProbe:
      exec:
        command: [sh, -c, 'test -s "$TOOLKIT_PID_FILE" && test -e "$ROOT/toolkit/nvidia-container-runtime"']
      periodSeconds: 3
      successThreshold: 2
    volumeMounts:
      - {name: toolkit-run, mountPath: /run/nvidia/toolkit}
      - {name: validations, mountPath: /run/nvidia/validations}
      - {name: toolkit-root, mountPath: "{{toolkitRoot}}"}
      - {name: driver-root, mountPath: /driver-root, mountPropagation: HostToContainer}
      - {name: host, mountPath: /host, mountPropagation: HostToContainer, readOnly: true}
      - {name: dev-char, mountPath: /host-dev-char}
      - {name: cdi, mountPath: /var/run/cdi}
      - {name: runtime-config, mountPath: /runtime/config-dir/}
      - {name: runtime-drop-ins, mountPath: /runtime/config-dir.d/}
      - {when: containerd, name: runtime-socket, mountPath: /runtime/sock-dir/}
      - {when: crio, name: hooks, mountPath: /usr/share/containers/oci/hooks.d}
volumes:
  - {name: toolkit-run, hostPath: {path: /run/nvidia/toolkit, type: DirectoryOrCreate}}
  - {name: validations, hostPath: {path: /run/nvidia/validations, type: DirectoryOrCreate}}
  - {name: toolkit-root, hostPath: {path: "{{toolkitRoot}}", type: DirectoryOrCreate}}
  - {name: driver-root, hostPath: {path: /run/nvidia/driver, type: DirectoryOrCreate}}
  - {name: host, hostPath: {path: /}}
  - {name: dev-char, hostPath: {path: /dev/char, type: DirectoryOrCreate}}
  - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
  - {name: runtime-config, hostPath: {path: "{{runtimeConfigDirectory}}", type: DirectoryOrCreate}}
  - {when: containerd, name: runtime-drop-ins, hostPath: {path: "{{runtimeDropInDirectory}}", type: DirectoryOrCreate}}
  - {when: containerd, name: runtime-socket, hostPath: {path: "{{runtimeSocketDirectory}}"}}
  - {when: crio, name: runtime-drop-ins, hostPath: {path: /etc/crio/crio.conf.d, type: DirectoryOrCreate}}
  - {when: crio, name: hooks, hostPath: {path: /usr/share/containers/oci/hooks.d, type: DirectoryOrCreate}}
