#!/bin/sh
# Waits for the driver of the host's ConnectX adapters. A host that has none needs no such driver.
set -eu
trap 'exit 143' TERM

grep -qsx 0x15b3 /sys/bus/pci/devices/*/vendor || exit 0
ready=/run/mellanox/drivers/.driver-ready
[ "${USE_HOST_MOFED:-}" != true ] || ready=/sys/module/mlx5_core

echo "Waiting for $ready"
until [ -e $ready ]; do sleep 1; done
