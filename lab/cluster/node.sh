#!/bin/bash
# node.sh PROGRAMS STATE LOGS NAME NUMBER API_PORT: runs containerd and a kubelet until it is killed.
#
# The node has its own mounts, processes, network and cgroup tree, so killing it leaves only the empty cgroups. It
# shares this machine's kernel, which it is kept from changing.
set -euo pipefail

programs=$1 state=$2 logs=$3 name=$4 number=$5 api_port=$6
sources=$(dirname "$(readlink -f "$0")")
own=$state/nodes/$name
address=10.77.0.$number
export PATH=$programs/bin:/usr/sbin:/usr/bin:/sbin:/bin

if [ $$ != 1 ]; then
    mkdir -p "$state/cgroup/$name"
    echo $$ >"$state/cgroup/$name/cgroup.procs"
    # A privileged container gets no more than its runtime has.
    dropped=-sys_module,-sys_boot,-sys_time,-sys_rawio
    exec setpriv --bounding-set $dropped --inh-caps $dropped \
        unshare --mount --propagation private --pid --fork --kill-child --mount-proc --net --uts --ipc --cgroup \
        "$0" "$@"
fi

shield_the_machine() {
    local setting
    mkdir -p "$own/lib" "$logs"
    mount -t tmpfs run /run
    mount --bind "$own/lib" /var/lib
    mount --bind "$logs" /var/log
    mount -t sysfs -o ro sysfs /sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    # An agent that is given this root by mistake finds no PCI bus, and refuses to start.
    [ ! -d /sys/bus ] || mount -t tmpfs -o ro hidden /sys/bus

    mount --bind /proc/sys /proc/sys
    mount --bind /proc/sys/net /proc/sys/net
    mount -o remount,bind,ro /proc/sys
    # The kubelet insists on these values. It reads them from plain files.
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000 \
        "kernel/random/boot_id=$(cat "$own/host/root/proc/sys/kernel/random/boot_id")"; do
        echo "${setting#*=}" >/run/setting
        mount --bind /run/setting "/proc/sys/${setting%=*}"
        rm /run/setting
    done
}

# The operands' pods create and write these host paths.
give_private_host_paths() {
    local directory
    for directory in /etc /usr/local; do
        mkdir -p /run/layers$directory/{upper,work}
        mount -t overlay -o lowerdir=$directory,upperdir=/run/layers$directory/upper,workdir=/run/layers$directory/work \
            overlay $directory
    done

    mkdir -p /run/copies/{dev/{pts,shm},system}
    cp -a /dev/{null,zero,full,random,urandom,tty,kmsg,fuse,fd,stdin,stdout,stderr} /run/copies/dev
    ln -s pts/ptmx /run/copies/dev/ptmx
    : >/run/copies/dev/log
    mount --bind /run/copies/dev /dev
    mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts

    # The kubelet counts its processors here.
    (cd /sys/devices/system && cp --parents cpu/online cpu/cpu[0-9]*/topology/{core_id,physical_package_id} /run/copies/system)
    mount --bind /run/copies/system /sys/devices/system
}

# The agent's writers leave their pod through the host's cgroup tree, so that part of it is the node's real one.
mount_simulated_host() {
    local root=$own/host/root view=/run/simulated-host directory
    mkdir -p $view "$root"/{sys/fs/cgroup,proc/driver}
    # A stand-in driver loads and unloads the simulated modules through this file: see WriteServer.
    : >"$root/sys/stand-in-driver"
    mount --bind "$root" $view
    mount -t proc -o ro proc $view/proc
    for directory in /sys /proc/sys /proc/driver; do
        hostfs "$root" $directory "$own/writes" $view$directory
    done
    mount --bind /sys/fs/cgroup $view/sys/fs/cgroup
    # The driver's pod mounts the firmware path from here.
    mount --bind $view/sys/module /sys/module
}

# After the mounts are shared, so that what a driver mounts here shows in both places.
share_driver_directory() {
    mkdir -p /run/nvidia /run/simulated-host/run/nvidia
    mount --bind /run/nvidia /run/simulated-host/run/nvidia
}

# No interface leads out. The API server is reached through a Unix socket, by pods at its Service's address.
start_network() {
    busybox hostname "$name"
    busybox ip link set lo up
    busybox ip address add "$address/32" dev lo
    busybox ip address add 10.96.0.1/32 dev lo
    socat TCP4-LISTEN:443,bind=10.96.0.1,fork,backlog=64,nodelay "UNIX-CONNECT:$state/api" &
    socat "TCP4-LISTEN:$api_port,bind=127.0.0.1,fork,backlog=64,nodelay" "UNIX-CONNECT:$state/api" &
}

start_containerd() {
    local image
    mkdir /run/cni.d
    cp "$sources/pods.conflist" /run/cni.d
    ln -s "$programs/cni" /run/cni-plugins
    ln -s "$sources/stand-ins/nvidia-runtime.sh" /run/nvidia-runtime
    containerd --config "$sources/containerd.toml" >/var/log/containerd.log 2>&1 &
    until [ -S /run/containerd/containerd.sock ]; do
        kill -0 $!
        sleep 0.05
    done
    for image in "$state"/images/*.tar; do
        ctr --namespace k8s.io images import "$image"
    done
}

shield_the_machine
give_private_host_paths
mount_simulated_host
# These are new peer groups, so pods share mounts with the node and never with the machine.
mount --make-rshared /
share_driver_directory
start_network
start_containerd
kubelet --config "$sources/kubelet.yaml" --kubeconfig "$own/kubeconfig" --node-ip "$address" \
    --node-labels "$(cat "$own/labels")" >/var/log/kubelet.log 2>&1 &
wait -n
echo "A program of node $name has exited; see $logs" >&2
exit 1
