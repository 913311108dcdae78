#!/bin/bash
# fill.sh ROOT: adds the stand-in gpu-kubelet-plugin to an image's root, with Debian's Python and gRPC.
set -euo pipefail
shopt -s inherit_errexit

root=$1
sources=$(dirname "$(readlink -f "$0")")
# shellcheck source=lab/debian.sh
. "$sources/../../../debian.sh"

unpacked=$(debian_unpack python3.11-minimal libpython3.11-{minimal,stdlib} python3-{grpcio,protobuf,six} protobuf-compiler \
    libabsl20220623 libc-ares2 libc6 libexpat1 libgcc-s1 libprotobuf32 libprotoc32 libre2-9 libssl3 libstdc++6 zlib1g)
while read -r package; do
    cp -a "$package/files/." "$root"
done <<<"$unpacked"
rm -r "${root:?}"/usr/{share,lib/*/gconv}

install "$sources/gpu-kubelet-plugin" "$root/usr/bin"
cp "$sources/messages.proto" "$root"
chroot "$root" /usr/bin/protoc --python_out=/usr/lib/python3/dist-packages messages.proto
