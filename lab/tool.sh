#!/bin/bash
# tool.sh NAME: prints the path of a program that the tests run, and caches it first if need be. It installs nothing
# system-wide, since Debian's Prometheus would start a service. Exit status 3: this machine cannot have it.
set -euo pipefail
shopt -s inherit_errexit

sources=$(dirname "$(readlink -f "$0")")
# shellcheck source=lab/debian.sh
. "$sources/debian.sh"

unavailable() {
    echo "$1" >&2
    exit 3
}

# from_debian PACKAGE PROGRAM
from_debian() {
    local directory
    command -v "$2" && return
    apt-cache show "$1" >/dev/null 2>&1 || unavailable "$2 is not on the PATH, and apt knows no package $1"
    directory=$(debian_unpack "$1")
    echo "$directory/files/usr/bin/$2"
}

# from_conda PACKAGE=VERSION PROGRAM
from_conda() {
    local package=$1 prefix installer
    prefix=${XDG_CACHE_HOME:-$HOME/.cache}/gpunode/${package/=/-}
    mkdir -p "${prefix%/*}"
    exec 8>"$prefix.lock"
    flock 8
    if [ ! -e "$prefix/complete" ]; then
        installer=$(command -v micromamba || command -v mamba || command -v conda) ||
            unavailable "$2 comes from conda-forge, and there is no micromamba, mamba or conda"
        rm -rf "$prefix"
        CONDA_REGISTER_ENVS=false "$installer" create --quiet --yes --prefix "$prefix" --override-channels \
            -c conda-forge "$package" >&2
        touch "$prefix/complete"
    fi
    echo "$prefix/bin/$2"
}

case ${1-} in
prometheus | promtool) from_debian prometheus "$1" ;;
# Debian builds Prometheus without Kubernetes service discovery.
prometheus-with-discovery) from_conda prometheus=2.34.0 prometheus ;;
containerd) from_debian containerd containerd ;;
qemu-aarch64) from_debian qemu-user-static qemu-aarch64-static ;;
actionlint) from_conda actionlint=1.7.12 actionlint ;;
lua5.1) from_debian lua5.1 lua5.1 ;;
# The cluster tier's version: Helm 3 does not wait for custom resources.
helm) from_conda "$(grep -o 'kubernetes-helm=[0-9.]*' "$sources/cluster/programs.sh")" helm ;;
# The controller manager and the scheduler of that release are in the same directory.
kube-apiserver-1.30) from_conda kubernetes-server=1.30.3 kube-apiserver ;;
kube-apiserver-1.31) from_conda kubernetes-server=1.31.4 kube-apiserver ;;
kube-apiserver-1.32) from_conda kubernetes-server=1.32.3 kube-apiserver ;;
kube-apiserver-1.33) from_conda kubernetes-server=1.33.4 kube-apiserver ;;
kube-apiserver-1.34) from_conda kubernetes-server=1.34.3 kube-apiserver ;;
*) echo 'Name one of prometheus, prometheus-with-discovery, promtool, containerd, qemu-aarch64, actionlint, lua5.1, helm, and kube-apiserver-1.30 to kube-apiserver-1.34' >&2 && exit 2 ;;
esac
