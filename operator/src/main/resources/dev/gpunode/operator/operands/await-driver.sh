#!/bin/sh
# Waits until the driver of this pod has passed its startup probe, and then runs its arguments.
set -eu
trap 'exit 143' TERM

echo 'Waiting for the NVIDIA driver'
until [ -e /run/nvidia/validations/.driver-ctr-ready ]; do sleep 1; done

# NVIDIA's scripts may ignore the signal to stop, which would hold up a transition for the whole grace period.
"$@" &
trap 'kill $! 2>/dev/null; exit 143' TERM
wait $!
