# For a tag vVERSION: pushes the image and the chart to the repository's own registry, signs both, and publishes the files.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      repository: ${{ steps.names.outputs.repository }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: names
        run: |
          version=$(scripts/version.sh)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but helm/gpunode/Chart.yaml has the version $version. Make them agree."
            exit 1
          fi
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "repository=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  test:
    needs: names
    uses: ./.github/workflows/make.yaml
    with:
      target: test-all

  image:
    needs: [names, test]
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ENGINE: docker
      IMAGE: ${{ needs.names.outputs.repository }}:${{ needs.names.outputs.version }}-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: 17
      - run: make image BUILD_FLAGS="--label org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        env:
          TOKEN: ${{ github.token }}
      - run: make push

  publish:
    needs: [names, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      # Cosign signs with the workflow's own identity, so there is no key to keep.
      id-token: write
    env:
      ENGINE: docker
      VERSION: ${{ needs.names.outputs.version }}
      REPOSITORY: ${{ needs.names.outputs.repository }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: 17
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - uses: sigstore/cosign-installer@v4.1.2
      - name: Log in
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        env:
          TOKEN: ${{ github.token }}
      - name: Push and sign the image, and make the release for it
        run: |
          make push-index IMAGE="$REPOSITORY"
          image=$REPOSITORY@$(cat target/gpunode-image.digest)
          cosign sign --yes --recursive "$image"
          make release IMAGE="$image" RELEASE_URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Push and sign the chart
        run: |
          helm push "target/release/gpunode-$VERSION.tgz" "oci://$REPOSITORY/charts" 2>&1 | tee target/chart.log
          cosign sign --yes "$REPOSITORY/charts/gpunode@$(sed -n 's/^Digest: //p' target/chart.log)"
      - name: Sign and publish the files
        run: |
          cosign sign-blob --yes --bundle target/release/SHA256SUMS.sigstore.json target/release/SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --title "gpunode $VERSION" \
            --notes "See the [changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md)." target/release/*
        env:
          GH_TOKEN: ${{ github.token }}
