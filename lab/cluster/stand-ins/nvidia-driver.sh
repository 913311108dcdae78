#!/bin/sh
# Stands in for NVIDIA's 'nvidia-driver init'. Its modules are the simulated host's, and its root is a small tmpfs.
set -eu
host=/proc/1/root/run/simulated-host
firmware_path=/sys/module/firmware_class/parameters/path
version=$(nvidia-smi)
starts=/run/nvidia/validations/.starts

mkdir -p "${starts%/*}"
: >>$starts
if [ -e /run/nvidia/nvidia-driver.pid ] || grep -q ' /run/nvidia/driver ' /proc/self/mountinfo; then
    echo 'driver found leftovers' >>$starts
    exit 1
fi
echo $$ >/run/nvidia/nvidia-driver.pid

grep -q " $firmware_path .* - fuse" /proc/self/mountinfo || { echo "$firmware_path is not simulated" && exit 1; }
printf /run/nvidia/driver/lib/firmware >$firmware_path
if [ ! -e $host/sys/module/nvidia ] || [ "$(cat /run/nvidia/nvidia-driver.state)" != "$DRIVER_CONFIG_DIGEST" ]; then
    echo "$version" >$host/sys/stand-in-driver
fi
echo "$DRIVER_CONFIG_DIGEST" >/run/nvidia/nvidia-driver.state
# For the startup probe, in this container alone.
mount -t tmpfs modules /sys/module
ln -s $host/sys/module/nvidia /sys/module/nvidia

mkdir /driver
mount -t tmpfs driver /driver
mkdir -p /driver/usr/bin /driver/lib/firmware /driver/dev
cp /bin/sh /driver/usr/bin
# Asked for the GPUs' addresses, it lists those whose device nodes its container has.
{
    echo '#!/bin/sh'
    echo "[ \"\$1\" = --query-gpu=pci.bus_id ] || exec echo $version"
    awk '/^Bus Location/ {address = $3} /^Device Minor/ {print "[ ! -e /dev/nvidia" $3 " ] || echo 0000" address}' \
        "$host"/proc/driver/nvidia/gpus/*/information /dev/null
} >/driver/usr/bin/nvidia-smi
chmod +x /driver/usr/bin/nvidia-smi
ln -s usr/bin /driver/bin
mknod /driver/dev/nvidia0 c 195 0
echo "$version, start $(($(grep -c '^driver ' $starts || :) + 1))" >/driver/identity
echo "driver $(cat /driver/identity)" >>$starts

shut_down() {
    echo none >$host/sys/stand-in-driver
    umount -l /run/nvidia/driver
    rm /run/nvidia/nvidia-driver.pid
    exit 0
}
trap shut_down TERM
mount --rbind /driver /run/nvidia/driver
sleep infinity &
wait
