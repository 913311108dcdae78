#!/bin/bash
# mvn.sh ARGUMENT...: runs Maven with the project's version, after checking that the JDK and Maven can build it.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
    echo "Cannot build gpunode: $*" >&2
    exit 2
}

javac=${JAVA_HOME:+$JAVA_HOME/bin/}javac
jdk=$("$javac" -version 2>&1 | sed -n 's/^javac //p') ||
    fail "there is no working $javac. Install a JDK 17 or later, or set JAVA_HOME to one."
[ "${jdk%%[!0-9]*}" -ge 17 ] 2>/dev/null ||
    fail "the JDK is version $jdk. Install a JDK 17 or later, or set JAVA_HOME to one."

command -v mvn >/dev/null || fail 'mvn is not on the PATH. Install Maven 3.8 or later.'
maven=$(mvn --batch-mode --version 2>&1 | sed -n 's/.*Apache Maven \([0-9.]*\).*/\1/p') ||
    fail "'mvn --version' fails. Set JAVA_HOME to a JDK 17 or later."
case $maven in
[12].* | 3.[0-7].*) fail "Maven is version $maven. Install Maven 3.8 or later." ;;
esac

version=$(scripts/version.sh)
command=(mvn --batch-mode --no-transfer-progress "-Drevision=$version" "$@")
[[ " $* " = *' --quiet '* ]] || exec "${command[@]}"

# Maven reports a failed download in dozens of lines, none of which has the remedy.
status=0
output=$("${command[@]}" 2>&1) || status=$?
# Debian's Maven prints this even in batch mode.
output=${output//$'\e[0m'/}
repository=$(sed -n 's/.*Could not transfer .* from\/to [^ ]* (\([^)]*\)).*/\1/p' <<<"$output" | sed -n '1{s|//[^/]*@|//|;p;}')
if [ $status != 0 ] && [ -n "$repository" ]; then
    fail "Maven cannot download from $repository. Check the network, or set a mirror or a proxy in ~/.m2/settings.xml."
fi
[ -z "$output" ] || printf '%s\n' "$output"
exit $status
