#!/bin/bash
# tiers.sh TIER... [-DMAVEN_PROPERTY...]: builds the image from the programs that are already in target/dist, and runs the
# integration tests that are tagged cluster or kernel against it.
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
    lacks_programs "${JAVA_HOME:+$JAVA_HOME/bin/}jlink" && return
    apt-cache show busybox-static >/dev/null 2>&1 || { echo 'apt has no package lists (run apt-get update)' && return; }
    return 1
}

kernel_obstacle() {
    lacks_programs qemu-system-x86_64 gcc make
}

cluster_obstacle() {
    [ "$(id -u)" = 0 ] || { echo 'it needs root' && return; }
    [ -c /dev/fuse ] || { echo 'there is no /dev/fuse' && return; }
    lacks_programs gcc unshare nsenter setpriv findmnt && return
    [ -n "$(command -v micromamba mamba conda)" ] || { echo 'micromamba, mamba or conda is needed' && return; }
    unshare --mount --net --pid --fork true 2>/dev/null || { echo 'root may not create namespaces here' && return; }
    findmnt --types cgroup2 --options rw >/dev/null || { echo 'no cgroup v2 hierarchy is writable' && return; }
    return 1
}

obstacle() {
    image_obstacle || if [ "$1" = cluster ]; then cluster_obstacle; else kernel_obstacle; fi
}

tiers=() properties=() skips=() status=0
for argument; do
    case $argument in
    cluster | kernel) tiers+=("$argument") ;;
    -D*) properties+=("$argument") ;;
    *) echo "There is no tier '$argument'; choose cluster or kernel" >&2 && exit 2 ;;
    esac
done

# Only the tests are compiled, so the programs under test are still the ones in the image.
run_tier() {
    local started=$SECONDS
    mvn --batch-mode --no-transfer-progress verify -Dmaven.main.skip -Dmaven.antrun.skip -Dmdep.skip \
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

[ ${#runnable[@]} = 0 ] || image/build.sh

# The tiers run one after another. The tests have deadlines, which they would miss if two tiers competed for the CPU.
for tier in "${runnable[@]}"; do
    run_tier "$tier" || status=1
done
[ ${#skips[@]} = 0 ] || printf '%s\n' "${skips[@]}"
exit $status
