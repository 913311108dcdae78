#!/bin/bash
# push.sh [--index] REGISTRY/NAME[:TAG] [FLAG...]: copies target/gpunode-image.tar to a registry, with skopeo or else with
# the container engine. With --index, it joins the images TAG-amd64 and TAG-arm64 of that registry under TAG instead.
# The digest is printed, and written to target/gpunode-image.digest.
set -euo pipefail
cd "$(dirname "$0")/.."
archive=target/gpunode-image.tar
digest=target/gpunode-image.digest
version=$(scripts/version.sh)

fail() {
    echo "Cannot push the image: $*" >&2
    exit 2
}

# shellcheck source=image/engine.sh
. image/engine.sh

push_image() {
    local id
    case $engine in
    skopeo) skopeo copy --digestfile $digest "$@" docker-archive:$archive "docker://$image" ;;
    docker)
        docker load --input $archive && docker tag "registry.invalid/gpunode:$version" "$image" &&
            docker push "$@" "$image" | sed -n 's/.*digest: \(sha256:[0-9a-f]*\).*/\1/p' >$digest
        ;;
    podman)
        podman load --input $archive && podman push --digestfile $digest "$@" "registry.invalid/gpunode:$version" "docker://$image"
        ;;
    buildah) id=$(buildah pull --quiet docker-archive:$archive) && buildah push --digestfile $digest "$@" "$id" "docker://$image" ;;
    esac
}

push_index() {
    local list=localhost/gpunode-index:$$ status=0
    if [ "$engine" = docker ]; then
        docker buildx imagetools create "$@" --tag "$image" "$image-amd64" "$image-arm64" &&
            docker buildx imagetools inspect "$image" | sed -n 's/^Digest: *//p' >$digest
        return
    fi
    "$engine" manifest create $list || return
    "$engine" manifest add "$@" $list "docker://$image-amd64" && "$engine" manifest add "$@" $list "docker://$image-arm64" &&
        "$engine" manifest push --all --digestfile $digest "$@" $list "docker://$image" || status=$?
    "$engine" manifest rm $list >/dev/null
    return $status
}

action=push_image
[ "${1-}" != --index ] || { action=push_index && shift; }
image=${1-}
# Without a registry's name, every engine would choose Docker Hub.
grep -Eq '^(localhost|[^/]*[.:][^/]*)/[^:@ ]+(:[^:@/ ]+)?$' <<<"$image" ||
    fail 'name its registry, as in: make push IMAGE=registry.example.com/gpunode'
shift
[[ ${image##*/} = *:* ]] || image+=:$version

[ $action = push_index ] || [ -f $archive ] || fail "$archive is missing. Run 'make image'."
if [ $action = push_image ] && [ -z "${ENGINE-}" ] && command -v skopeo >/dev/null; then engine=skopeo; else find_engine; fi

mkdir -p target
rm -f $digest
said=$($action "$@" 2>&1) ||
    fail "$engine says '${said##*$'\n'}'. Check that ${image%%/*} can be reached, and run '$engine login ${image%%/*}'."
echo "Pushed $image@$(cat $digest)"
case ${image##*:} in
"$version" | "$version"-amd64 | "$version"-arm64) ;;
*) echo "The chart looks for the tag $version, so install it with --set image.tag=${image##*:}" ;;
esac
