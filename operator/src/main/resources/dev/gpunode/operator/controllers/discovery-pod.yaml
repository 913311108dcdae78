# GpuDiscovery fills in the name, namespace, owner, node, image and pull settings.
# The pod meets Pod Security's restricted level. It has no priority and requests nothing, so it displaces no pod.
apiVersion: v1
kind: Pod
metadata:
  labels:
    app.kubernetes.io/name: gpunode-discovery
    app.kubernetes.io/managed-by: gpunode-operator
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 0
  serviceAccountName: gpunode-operand
  automountServiceAccountToken: false
  enableServiceLinks: false
  tolerations:
    - operator: Exists
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: discovery
      # A container's own sysfs lists the host's PCI devices. A GPU is a VGA or 3D controller from NVIDIA, as it is for the agent.
      # A machine can lack a PCI bus, but a file that cannot be read is a failure.
      command:
        - sh
        - -c
        - |
          set -eu
          [ -d "$1/bus" ] || { echo "$1 is not a sysfs" >&2; exit 1; }
          result=no-gpu
          for device in "$1"/bus/pci/devices/*; do
            [ -e "$device" ] || continue
            read -r vendor <"$device/vendor"
            read -r class <"$device/class"
            case $vendor:$class in
              0x10de:0x030[02]*) result=gpu ;;
            esac
          done
          echo "$result" >"$2"
        - discovery
        - /sys
        - /dev/termination-log
      terminationMessagePolicy: FallbackToLogsOnError
      env:
        - {name: NVIDIA_VISIBLE_DEVICES, value: void}
      resources:
        requests: {cpu: "0", memory: "0"}
        limits: {cpu: 500m, memory: 64Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
