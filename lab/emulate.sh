#!/bin/bash
# emulate.sh COMMAND...: runs a command in namespaces in which arm64 programs run under QEMU. It needs root and Linux 6.7.
# The handler belongs to the new user namespace and ends with it, so nothing is registered on the machine.
set -euo pipefail
ids='0 0 65536'

if [ "$1" != --inside ]; then
    qemu=$("$(dirname "$0")/tool.sh" qemu-aarch64)
    # A process gets its capabilities when it starts a program, so it waits until its ids are mapped.
    # shellcheck disable=SC2016
    unshare --user --mount sh -c 'until grep -q . /proc/self/uid_map; do sleep 0.05; done; exec "$@"' sh "$0" --inside "$qemu" "$@" &
    while [ "/proc/$!/ns/user" -ef /proc/self/ns/user ]; do sleep 0.05; done
    { echo "$ids" >"/proc/$!/gid_map" && echo "$ids" >"/proc/$!/uid_map"; } || kill $!
    wait $!
    exit
fi

qemu=$2
shift 2
[ "$(xargs </proc/self/uid_map)" = "$ids" ] || { echo 'This is not the private user namespace.' >&2 && exit 1; }
mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
# With the flag F, the kernel opens QEMU now, so that it also works inside a chroot.
echo "$(cut -d: -f1-6 "${qemu%/bin/*}/lib/binfmt.d/qemu-aarch64.conf"):$qemu:F" >/proc/sys/fs/binfmt_misc/register
exec "$@"
