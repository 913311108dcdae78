name: Nightly

on:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:

permissions:
  contents: read

jobs:
  faults:
    strategy:
      fail-fast: false
      matrix:
        target: [crash-sweep, planted-faults, soak]
    uses: ./.github/workflows/make.yaml
    with:
      target: ${{ matrix.target }}
