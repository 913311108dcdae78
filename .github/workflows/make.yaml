# Runs one make target on Debian 12, which the cluster and kernel tiers need. The other workflows call this one.
name: Make

on:
  workflow_call:
    inputs:
      target:
        type: string
        required: true

permissions:
  contents: read

jobs:
  make:
    name: make ${{ inputs.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    container:
      image: debian:12
      # The tiers create namespaces and mounts. Their overlays cannot be on the container's own overlay.
      options: --privileged --init
      volumes:
        - /mnt/gpunode-cache:/var/cache/tests
        - /mnt/gpunode-tmp:/tmp
    env:
      TARGET: ${{ inputs.target }}
      XDG_CACHE_HOME: /var/cache/tests
    steps:
      - name: Install git
        run: |
          chmod 1777 /tmp
          apt-get update
          apt-get install --yes --no-install-recommends bzip2 ca-certificates git
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v5
        with:
          # The upgrade tests build the earlier release from the history.
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/install
      # GitHub sets another HOME in a container, and Maven keeps to root's own.
      - run: HOME=/root make "$TARGET"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: ${{ inputs.target }}-results
          if-no-files-found: ignore
          path: |
            target/*.json
            target/image.log
            */target/*-reports
            lab/target/**/*.log
