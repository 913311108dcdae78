#!/bin/sh
# sweep.sh CLASS [ARGUMENT...]: runs one of the sweep's commands, which are among the lab's tests. See docs/development/fault-sweep.md.
set -eu
cd "$(dirname "$0")/.."
class=$1
shift
rm -rf target/dist
scripts/mvn.sh --quiet -DskipTests package
# With its usual depth of inlining, the JIT compiler takes more processor time than the sweep itself.
exec java -XX:-OmitStackTraceInFastThrow -XX:+UseParallelGC -Xms2g -Xmx2g -XX:+UseTransparentHugePages \
  -XX:MaxInlineLevel=5 -XX:FreqInlineSize=120 -XX:InlineSmallCode=800 \
  -cp 'lab/target/test-classes:target/dist/lib/*:target/dist/lab/*' "dev.gpunode.lab.sweep.$class" "$@"
