# shellcheck shell=bash
# Source this file, and define fail.

# find_engine: sets engine to ENGINE, or else to the first of docker, podman and buildah that works.
find_engine() {
    local candidate idle=''
    case ${ENGINE:-docker} in
    docker | podman | buildah) ;;
    *) fail "ENGINE is '$ENGINE'. Set it to docker, podman or buildah." ;;
    esac
    for candidate in ${ENGINE:-docker podman buildah}; do
        command -v "$candidate" >/dev/null || continue
        # Docker and Podman can be clients with nothing behind them.
        if "$candidate" info >/dev/null 2>&1; then
            # shellcheck disable=SC2034 # The caller reads it.
            engine=$candidate
            return
        fi
        idle=${idle:-$candidate}
    done
    [ -z "$idle" ] || fail "$idle is installed, but '$idle info' fails. Start its engine, or install Podman or Buildah."
    fail "there is no container engine. Install ${ENGINE:-Docker, Podman or Buildah}."
}
