#!/bin/bash
# tiers.sh TIER... [-DMAVEN_PROPERTY...]: builds the Dockerfile, and runs the integration tests that are tagged cluster, kernel
# or arm64 against the image. Run make build first.
# A tier that this machine cannot run is reported as skipped. With CI=true, that is a failure.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

lacks_programs() {
    local program
    for program; do
        command -v "$program" >/dev/null || { echo "$program is not installed" && return; }
    done
    return 1
}

# Each of these functions prints why the tier cannot run, and fails if it can run.
image_obstacle() {
    [ "$(uname -sm)" = 'Linux x86_64' ] || { echo 'it needs Linux on x86-64' && return; }
    grep -qsx ID=debian /etc/os-release || { echo "it is built from Debian's packages, on Debian" && return; }
    [ "$(id -u)" = 0 ] || { echo 'it needs root' && return; }
    lacks_programs buildah mmdebstrap && return
    apt-cache show busybox-static >/dev/null 2>&1 || { echo 'apt has no package lists (run apt-get update)' && return; }
    return 1
}

kernel_obstacle() {
    lacks_programs qemu-system-x86_64 gcc make
}

arm64_obstacle() {
    unshare --user --map-root-user --mount mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc 2>/dev/null ||
        { echo 'a user namespace cannot have its own binfmt_misc here, which needs Linux 6.7' && return; }
    return 1
}

cluster_obstacle() {
    [ -c /dev/fuse ] || { echo 'there is no /dev/fuse' && return; }
    lacks_programs gcc unshare nsenter setpriv findmnt && return
    [ -n "$(command -v micromamba mamba conda)" ] || { echo 'micromamba, mamba or conda is needed' && return; }
    unshare --mount --net --pid --fork true 2>/dev/null || { echo 'root may not create namespaces here' && return; }
    findmnt --types cgroup2 --options rw >/dev/null || { echo 'no cgroup v2 hierarchy is writable' && return; }
    return 1
}

obstacle() {
    image_obstacle || case $1 in
    cluster) cluster_obstacle ;;
    kernel) kernel_obstacle ;;
    arm64) arm64_obstacle ;;
    esac
}

tiers=() properties=() skips=() status=0
for argument; do
    case $argument in
    cluster | kernel | arm64) tiers+=("$argument") ;;
    -D*) properties+=("$argument") ;;
    *) echo "There is no tier '$argument'; choose cluster, kernel or arm64" >&2 && exit 2 ;;
    esac
done

# The base comes from Debian's packages, so no tier needs an image registry.
build_for() {
    local -x BASE_IMAGE=bootstrap
    case $1 in
    arm64)
        # Overlays do not work in every user namespace. Without them, cached layers would take 8 GB.
        PLATFORM=linux/arm64 IMAGE_DIRECTORY=target/arm64 STORAGE_DRIVER=vfs BUILD_FLAGS=--layers=false \
            lab/emulate.sh image/make-image.sh
        ;;
    *)
        [ -n "${has_image-}" ] || { image/make-image.sh && has_image=true; } || return
        [ "$1" != cluster ] || IMAGE='' scripts/release.sh
        ;;
    esac
}

# Only the tests are compiled, so the programs stay as they were built.
run_tier() {
    local started=$SECONDS
    scripts/mvn.sh verify -Dmaven.main.skip -Dmaven.antrun.skip -Dmdep.skip \
        --projects lab --also-make -Dtier="$1" -Dtest=none -Dsurefire.failIfNoSpecifiedTests=false \
        "${properties[@]}" || { echo "The $1 tier FAILED" && return 1; }
    echo "The $1 tier passed in $((SECONDS - started)) s"
}

runnable=()
for tier in "${tiers[@]}"; do
    if reason=$(obstacle "$tier"); then
        skips+=("The $tier tier was SKIPPED: $reason")
        [ "${CI-}" != true ] || { skips+=('With CI=true, a skipped tier is a failure') && status=1; }
    else
        runnable+=("$tier")
    fi
done

# The tiers run one after another. The tests have deadlines, which they would miss if two tiers competed for the CPU.
for tier in "${runnable[@]}"; do
    { build_for "$tier" && run_tier "$tier"; } || status=1
done
[ ${#skips[@]} = 0 ] || printf '%s\n' "${skips[@]}"
exit $status
