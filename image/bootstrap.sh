#!/bin/bash
# bootstrap.sh ARCHITECTURE: makes a Debian 12 base image in Buildah's store, unless it is there, and prints its name.
# It needs a Debian mirror, and no image registry. Like Debian's slim image, it has no manuals or translations.
set -euo pipefail
architecture=$1
name=localhost/gpunode-debian-$architecture:12
mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}

if ! buildah inspect --type image "$name" >/dev/null 2>&1; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    # apt in the image reaches the mirror in the way that this machine's apt does.
    apt-config dump Acquire::http::Proxy Acquire::Check-Date Acquire::Check-Valid-Until >"$work/apt.conf"
    echo 'Acquire::Languages "none";' >>"$work/apt.conf"
    printf '%s\n' force-unsafe-io path-exclude=/usr/share/{doc,info,locale,man}/\* 'path-include=/usr/share/doc/*/copyright' >"$work/dpkg.cfg"
    mmdebstrap --variant=apt --architectures="$architecture" --skip=check/qemu,output/dev \
        --aptopt="$work/apt.conf" --dpkgopt="$work/dpkg.cfg" bookworm - \
        "deb $mirror bookworm main" "deb $mirror-security bookworm-security main" >"$work/debian.tar"
    printf 'FROM scratch\nADD debian.tar /\nENV PATH=/usr/sbin:/usr/bin:/sbin:/bin\n' >"$work/Dockerfile"
    buildah build --quiet --platform "linux/$architecture" --tag "$name" "$work" >&2
fi
echo "$name"
