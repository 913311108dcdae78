#!/bin/sh
# Stands in for the toolkit, the device plugin and feature discovery. It records which driver it was given.
set -eu
trap 'exit 0' TERM
name=${0##*/}

echo "$name $(cat "$DRIVER_ROOT_CTR_PATH/identity" || echo 'found no driver')" >>/run/nvidia/validations/.starts
if [ "$name" = nvidia-toolkit ]; then
    mkdir -p "$ROOT/toolkit"
    : >"$ROOT/toolkit/nvidia-container-runtime"
    echo $$ >"$TOOLKIT_PID_FILE"
elif [ "$name" = nvidia-device-plugin ]; then
    case $DEVICE_LIST_STRATEGY in *cdi*)
        echo '{"cdiVersion": "0.5.0", "kind": "k8s.device-plugin.nvidia.com/gpu",
            "devices": [{"name": "all", "containerEdits": {"env": ["NVIDIA_VISIBLE_DEVICES=void"]}}]}' \
            >/var/run/cdi/k8s.device-plugin.nvidia.com-gpu.json
        ;;
    esac
    # The readiness probe looks for a socket, and syslogd is busybox's one way to make one.
    socket=/var/lib/kubelet/device-plugins/nvidia-gpu.sock
    trap 'rm -f $socket' EXIT
    ln -s $socket /dev/log
    syslogd -n -O /dev/null &
fi
sleep infinity &
wait
