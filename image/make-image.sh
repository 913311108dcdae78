#!/bin/bash
# make-image.sh [--check]: builds the Dockerfile into target/gpunode-image.tar, and unpacks it into target/image/rootfs.
# With --check, it only makes sure that it could. docs/guides/build.md describes the variables.
set -euo pipefail
cd "$(dirname "$0")/.."

output=${IMAGE_DIRECTORY:-target}
archive=$output/gpunode-image.tar
rootfs=$output/image/rootfs
log=$output/image.log
max_bytes=150000000
version=$(scripts/version.sh)
# No one can own a name under .invalid, so a chart that is left at its default can never pull a stranger's image.
name=registry.invalid/gpunode:$version
base=${BASE_IMAGE:-$(sed -n 's/^ARG BASE_IMAGE=//p' Dockerfile)}
builder=${BUILD_IMAGE:-$base}
case $(uname -m) in aarch64 | arm64) native=linux/arm64 ;; *) native=linux/amd64 ;; esac
platform=${PLATFORM:-$native}
flags=(--tag "$name" --label "org.opencontainers.image.version=$version" --build-arg "DEBIAN_MIRROR=${DEBIAN_MIRROR-}")

fail() {
    echo "Cannot build the image: $*" >&2
    exit 2
}

# shellcheck source=image/engine.sh
. image/engine.sh

# require_image VARIABLE IMAGE
require_image() {
    local said
    "$engine" inspect --type image "$2" >/dev/null 2>&1 && return
    said=$("$engine" pull "$2" 2>&1) ||
        fail "$engine cannot pull $2 (${said##*$'\n'}). Set $1 to a Debian 12 image that it can reach, or set BASE_IMAGE=bootstrap."
}

check() {
    case $platform in
    linux/amd64 | linux/arm64) ;;
    *) fail "PLATFORM is '$PLATFORM'. Set it to linux/amd64 or linux/arm64." ;;
    esac
    if [ "$base" = bootstrap ]; then
        engine=buildah
        { command -v buildah && command -v mmdebstrap; } >/dev/null ||
            fail "BASE_IMAGE=bootstrap needs Debian's packages buildah and mmdebstrap. Install both."
    else
        find_engine
        [ "$engine" != docker ] || docker buildx version >/dev/null 2>&1 ||
            fail 'the Dockerfile needs BuildKit. Install the buildx plugin of Docker, or set ENGINE to podman or buildah.'
        require_image BASE_IMAGE "$base"
        [ "$builder" = "$base" ] || require_image BUILD_IMAGE "$builder"
    fi
}

# Buildah gets a store of its own, and needs no container runtime. Maven takes everything from this machine's repository.
bootstrap() {
    local store=${XDG_CACHE_HOME:-$HOME/.cache}/gpunode/buildah-${STORAGE_DRIVER:-overlay}
    mkdir -p "${store%/*}"
    exec 9>"$store.lock"
    flock 9
    export BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF=$store.conf
    # Starting afresh each week brings Debian's updates, and drops the layers of earlier builds.
    if [ -n "$(find "$store.conf" -mtime +6 2>/dev/null)" ]; then
        buildah rmi --all --force >/dev/null
        rm "$store.conf"
    fi
    [ -f "$store.conf" ] || printf '[storage]\ndriver = "%s"\nrunroot = "%s/run"\ngraphroot = "%s"\nrootless_storage_path = "%s"\n' \
        "${STORAGE_DRIVER:-overlay}" "$store" "$store" "$store" >"$store.conf"
    { builder=$(image/bootstrap.sh "${native#linux/}") && base=$(image/bootstrap.sh "${platform#linux/}"); } 2>>"$log" ||
        fail "the Debian base could not be made; see $log. Run it as root, and set DEBIAN_MIRROR if Debian cannot be reached."
    flags+=(--network host --pull-never --volume "$HOME/.m2/repository:/maven:ro")
    MAVEN_FLAGS="--offline --legacy-local-repository -Dmaven.repo.local=/maven ${MAVEN_FLAGS-}"
}

build() {
    flags+=(--build-arg "BASE_IMAGE=$base" --build-arg "BUILD_IMAGE=$builder" --build-arg "MAVEN_FLAGS=${MAVEN_FLAGS-}")
    if [ "$engine" = docker ]; then
        flags=(buildx build --load --platform "$platform" "${flags[@]}")
    else
        # Buildah 1.28, and the Podman that includes it, do not set these two in a FROM line.
        flags=(build --layers --platform "$platform" --build-arg "BUILDPLATFORM=$native" --build-arg "TARGETPLATFORM=$platform" "${flags[@]}")
    fi
    # shellcheck disable=SC2086 # BUILD_FLAGS is a list of flags.
    "$engine" "${flags[@]}" ${BUILD_FLAGS-} . >>"$log" 2>&1 && return
    if grep -qi 'exec format error' "$log"; then
        fail "this machine cannot run programs for $platform. Install qemu-user-static, or build on such a machine."
    elif grep -q '^\(.* \)\?Cannot build gpunode: Maven cannot download' "$log"; then
        fail "Maven cannot reach its repository from the container. Give it a proxy with MAVEN_FLAGS or BUILD_FLAGS; see $log."
    elif grep -q 'Failed to fetch' "$log"; then
        fail "apt cannot reach Debian from the container. Set http_proxy, or a BASE_IMAGE that uses your mirror; see $log."
    fi
    tail -n 20 "$log" >&2
    fail "$engine failed. Its whole output is in $log."
}

save() {
    if [ "$engine" = buildah ]; then
        buildah push --quiet "$name" "docker-archive:$archive.new:$name"
    else
        "$engine" save --output "$archive.new" "$name"
    fi
}

# The layers only add files, so unpacking them in order gives the image's root.
unpack() {
    local saved=$output/image/saved layer
    mkdir -p "$saved" "$rootfs"
    tar -xf "$archive.new" -C "$saved"
    for layer in $(tr -d ' \t\n"' <"$saved/manifest.json" | sed 's/.*Layers:\[\([^]]*\)\].*/\1/' | tr , ' '); do
        tar -xpf "$saved/$layer" -C "$rootfs" 2>>"$log" || fail "a layer could not be unpacked; see $log."
    done
    rm -rf "$saved"
}

check
[ "${1-}" != --check ] || exit 0
rm -rf "$output/image" "$archive" "$archive.new" "$log"
mkdir -p "$output"
echo "Building the image with $engine, which takes some minutes the first time. Its output goes to $log."
[ "$base" != bootstrap ] || bootstrap
build
save
unpack
bytes=$(($(find "$rootfs" -type f -exec cat {} + | wc -c)))
[ $bytes -le $max_bytes ] || fail "it is $((bytes / 1000000)) MB unpacked, and the limit is $((max_bytes / 1000000)) MB."
mv "$archive.new" "$archive"
echo "Wrote $archive: $name, $((bytes / 1000000)) MB unpacked"
