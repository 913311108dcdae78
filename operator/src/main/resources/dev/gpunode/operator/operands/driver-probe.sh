#!/bin/sh
# Passes once this container's own driver works, and says so in the file that other operands know.
set -eu
validations=/run/nvidia/validations

[ -e /run/nvidia/gpunode-driver.started ] && [ -e /run/nvidia/driver/usr/bin/nvidia-smi ] || exit 1
[ -e /sys/module/nvidia/refcnt ]
[ ! -e $validations/.driver-daemons-status ] || [ "$(cat $validations/.driver-daemons-status)" = Ready ]
nvidia-smi >/dev/null

mkdir -p $validations
printf '%s: %s\n' GDRCOPY_ENABLED "${GDRCOPY_ENABLED:-false}" GDS_ENABLED "${GDS_ENABLED:-false}" \
  GPU_DIRECT_RDMA_ENABLED "${GPU_DIRECT_RDMA_ENABLED:-false}" >$validations/.driver-ctr-ready.new
mv $validations/.driver-ctr-ready.new $validations/.driver-ctr-ready
