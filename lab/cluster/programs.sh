#!/bin/bash
# Gathers what the cluster tier's nodes run, unless it is cached, and prints its directory. Installs nothing system-wide.
set -euo pipefail
shopt -s inherit_errexit

sources=$(dirname "$(readlink -f "$0")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpunode/cluster
conda_packages=(kubernetes-node=1.34.3 kubernetes-client=1.34.3 kubernetes-helm=4.2.0 socat)
# shellcheck source=lab/debian.sh
. "$sources/../debian.sh"

digest() {
    sha256sum | cut -c1-16
}

# packaged NAME: the file of that name in Debian's packages.
packaged() {
    find "${debian[@]}" -name "$1" -type f -not -path '*/share/*' | grep -m1 .
}

mkdir -p "$cache"
exec 8>"$cache/lock"
flock 8

# A conda prefix cannot be moved, so a marker says that it is complete.
conda=$cache/conda-$(echo "${conda_packages[*]}" | digest)
if [ ! -e "$conda/complete" ]; then
    installer=$(command -v micromamba || command -v mamba || command -v conda) ||
        { echo 'The kubelet and Helm come from conda-forge; install micromamba' >&2 && exit 1; }
    echo "Installing ${conda_packages[*]} from conda-forge" >&2
    rm -rf "$conda"
    CONDA_REGISTER_ENVS=false "$installer" create --quiet --yes --prefix "$conda" --override-channels -c conda-forge \
        "${conda_packages[@]}" >&2
    touch "$conda/complete"
fi

unpacked=$("$sources/containerd.sh" && debian_unpack runc containernetworking-plugins busybox-static libfuse3-dev)
mapfile -t debian <<<"$unpacked"
programs=$cache/programs-$({ echo "$conda" "$unpacked" && cat "$0" "$sources/hostfs.c"; } | digest)
if [ ! -d "$programs" ]; then
    work=$cache/partial
    rm -rf "$work"
    mkdir -p "$work"/{bin,cni}
    ln -s "$conda"/bin/{kubelet,kubectl,helm,socat} "$work/bin"
    for program in containerd containerd-shim-runc-v2 ctr runc busybox; do
        file=$(packaged $program)
        ln -s "$file" "$work/bin"
    done
    for plugin in bridge host-local loopback; do
        file=$(packaged $plugin)
        ln -s "$file" "$work/cni"
    done
    gcc -O2 -Wall -Wextra -Werror -I "$(dirname "$(packaged fuse.h)")" -o "$work/bin/hostfs" "$sources/hostfs.c" \
        "$(packaged libfuse3.a)" -lpthread -ldl
    mv "$work" "$programs"
fi
echo "$programs"
