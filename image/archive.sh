#!/bin/bash
# archive.sh TAR NAME:TAG CONFIG_JSON LAYER_DIRECTORY...
# Writes an image that is both an OCI layout and a Docker archive. The same files give the same bytes.
set -euo pipefail
export LC_ALL=C

tar=$1 name=$2 config=$3
shift 3
work=$(mktemp -d "$tar.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/blobs/sha256"

pack() {
    tar --create --format=gnu --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=go-w,a+rX "$@"
}

# store TYPE: keeps standard input as a blob, and sets digest and descriptor.
store() {
    cat >"$work/blob"
    digest=$(sha256sum "$work/blob" | cut -d' ' -f1)
    descriptor="\"mediaType\":\"application/vnd.oci.image.$1\",\"digest\":\"sha256:$digest\""
    descriptor+=",\"size\":$(stat -c %s "$work/blob")"
    mv "$work/blob" "$work/blobs/sha256/$digest"
}

case $(uname -m) in
x86_64) architecture=amd64 ;;
aarch64) architecture=arm64 ;;
*) architecture=$(uname -m) ;;
esac

layers='' diffs='' files=''
for directory; do
    pack --file "$work/layer" --directory "$directory" .
    store layer.v1.tar <"$work/layer"
    layers+="${layers:+,}{$descriptor}"
    diffs+="${diffs:+,}\"sha256:$digest\""
    files+="${files:+,}\"blobs/sha256/$digest\""
done

store config.v1+json <<JSON
{"created":"1970-01-01T00:00:00Z","architecture":"$architecture","os":"linux","config":$config,
 "rootfs":{"type":"layers","diff_ids":[$diffs]}}
JSON
echo "[{\"Config\":\"blobs/sha256/$digest\",\"RepoTags\":[\"$name\"],\"Layers\":[$files]}]" >"$work/manifest.json"
store manifest.v1+json <<JSON
{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":{$descriptor},"layers":[$layers]}
JSON
cat >"$work/index.json" <<JSON
{"schemaVersion":2,"manifests":[{$descriptor,
 "annotations":{"io.containerd.image.name":"$name","org.opencontainers.image.ref.name":"$name"}}]}
JSON
echo '{"imageLayoutVersion":"1.0.0"}' >"$work/oci-layout"

pack --file "$work/image.tar" --directory "$work" oci-layout index.json manifest.json blobs
mv "$work/image.tar" "$tar"
