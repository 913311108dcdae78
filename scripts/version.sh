#!/bin/sh
# Prints the project's version. It is in the chart, because Helm can read it from nowhere else.
set -eu
sed -n 's/^version: &version //p' "$(dirname "$0")/../helm/gpunode/Chart.yaml" | grep . ||
    { echo "helm/gpunode/Chart.yaml has no version. Write it as 'version: &version 1.2.3'." >&2 && exit 2; }
