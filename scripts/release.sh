#!/bin/bash
# release.sh [--check]: fills target/release from the chart and from the programs in target/dist. With --check, it only
# makes sure that it could.
#   IMAGE        REGISTRY/NAME[:TAG][@DIGEST], the image that the chart and install.yaml use by default
#   RELEASE_URL  where the files will be published, for the Krew manifest
set -euo pipefail
cd "$(dirname "$0")/.."

release=target/release
staging=target/staging
namespace=gpunode-system
version=$(scripts/version.sh)
plugin=kubectl-gpunode-$version

fail() {
    echo "Cannot make the release: $*" >&2
    exit 2
}

# macOS has no sha256sum.
checksums() {
    if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum --algorithm 256 "$@"; fi
}

# pack DIRECTORY FILE: archives that directory of target/staging.
pack() {
    scripts/mvn.sh --quiet --non-recursive assembly:single "-Darchive.name=$1"
    mv "$staging/$1.tar.gz" "$release/$2"
}

check() {
    local form='^((localhost|[a-z0-9-]+[.:][a-z0-9.:-]+)(/[a-z0-9._-]+)*)/([a-z0-9._-]+)(:([A-Za-z0-9_][A-Za-z0-9._-]*))?(@(sha256:[0-9a-f]{64}))?$'
    [[ ${IMAGE:-registry.invalid/gpunode} =~ $form ]] ||
        fail "IMAGE is '$IMAGE'. Set it to REGISTRY/NAME in lower case, with an optional :TAG or @DIGEST."
    registry=${BASH_REMATCH[1]} repository=${BASH_REMATCH[4]} tag=${BASH_REMATCH[6]} digest=${BASH_REMATCH[8]}
    form='^(https?://[A-Za-z0-9._~:/%+-]+)?$'
    [[ ${RELEASE_URL-} =~ $form ]] || fail "RELEASE_URL is '$RELEASE_URL'. Set it to the https address of a directory."
    helm=$(command -v helm || lab/tool.sh helm 2>/dev/null) || fail 'helm is not on the PATH. Install Helm.'
}

package_chart() {
    local chart=$staging/gpunode
    cp -R helm/gpunode LICENSE "$staging"
    mv "$staging/LICENSE" "$chart"
    # The chart looks for its own version without being told. A tag in its values would outlast --reuse-values.
    [ "$tag" != "$version" ] && [ -z "$digest" ] || tag=''
    sed -e "s|^  registry: registry.invalid|  registry: $registry|" -e "s|^  repository: .*|  repository: $repository|" \
        -e "s|^  tag: .*|  tag: \"$tag\"|" helm/gpunode/values.yaml >"$chart/values.yaml"
    sed -e '/^# The version/d' -e "s|&version ||" -e "s|\*version|$version|" helm/gpunode/Chart.yaml >"$chart/Chart.yaml"
    [ -z "$digest" ] || echo "  gpunode.dev/image: $registry/$repository@$digest" >>"$chart/Chart.yaml"
    # 'helm package' would record the time of the build.
    pack gpunode "gpunode-$version.tgz"
}

render() {
    KUBECONFIG=/dev/null "$helm" template gpunode "$release/gpunode-$version.tgz" --namespace $namespace --kube-version 1.30.0 "$@" |
        sed -e 's|\(app.kubernetes.io/managed-by:\) Helm$|\1 kubectl|' -e '/^# Source: /d'
}

write_manifests() {
    cat >$release/install.yaml <<END
# gpunode $version, with the chart's default values. Install or upgrade it with: kubectl apply --server-side -f install.yaml
# To remove it, start with uninstall.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: $namespace
  labels:
    pod-security.kubernetes.io/enforce: privileged
END
    render --no-hooks >>$release/install.yaml
    cat >$release/uninstall.yaml <<END
# Releases the nodes, as helm uninstall does. The last command keeps the CRDs, the namespace and what kept operands need.
#   kubectl apply --server-side -f uninstall.yaml
#   kubectl wait -n $namespace job/gpunode-leave --for=condition=Complete --timeout=5m
#   kubectl delete -f uninstall.yaml -f install.yaml --ignore-not-found -l 'app.kubernetes.io/part-of=gpunode,!gpunode.dev/keep'
END
    render --show-only templates/leave.yaml >>$release/uninstall.yaml
}

package_plugin() {
    local home=$staging/$plugin sum
    mkdir -p "$home/bin"
    cp target/dist/bin/kubectl{,_complete}-gpunode "$home/bin"
    cp -R target/dist/cli LICENSE "$home"
    image/notice.sh "$home/cli" >"$home/NOTICE"
    pack "$plugin" "$plugin.tar.gz"
    sum=$(checksums "$release/$plugin.tar.gz")
    sed -e "s|@VERSION@|$version|g" -e "s|@URL@|${RELEASE_URL:+${RELEASE_URL%/}/}|" -e "s|@SHA256@|${sum%% *}|" -e '/^#/d' \
        cli/krew.yaml >$release/gpunode.yaml
}

write_sbom() {
    scripts/mvn.sh --quiet --projects '!lab' cyclonedx:makeAggregateBom
    mv $staging/bom.json "$release/gpunode-$version.cdx.json"
}

check
[ "${1-}" != --check ] || exit 0
[ -f "target/dist/cli/gpunode-core-$version.jar" ] || fail "target/dist has no build of version $version. Run 'make build'."
rm -rf $release $staging
mkdir -p $release $staging
package_chart
write_manifests
package_plugin
write_sbom
cp scripts/acceptance.sh $release/gpunode-acceptance.sh
(cd $release && export LC_ALL=C && checksums -- *) >$staging/SHA256SUMS
mv $staging/SHA256SUMS $release
rm -rf $staging
echo "Wrote gpunode $version to $release, for the image $registry/$repository${digest:+@$digest}"
