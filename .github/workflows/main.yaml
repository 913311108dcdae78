name: Main

on:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/make.yaml
    with:
      target: test-all

  # The tiers build the Dockerfile with Buildah, on a base of their own. This builds it as most users do.
  image:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: 17
      - run: make image
      - run: docker run --rm "registry.invalid/gpunode:$(scripts/version.sh)" gpunode-operator --version
