#!/bin/sh
# notice.sh DIRECTORY: prints the licence of each jar in it, and fails if one is unknown.
set -eu
export LC_ALL=C
echo "gpunode includes these jars, unchanged. A jar's own notices are in its META-INF."
echo
for jar in "$1"/*.jar; do
    awk -v jar="${jar##*/}" '!/^#/ && index(jar, $1) == 1 {print jar, $2, $3; found = 1; exit} END {exit !found}' \
        "$(dirname "$0")/java-licences.txt" ||
        { echo "The licence of ${jar##*/} is unknown. Add it to image/java-licences.txt." >&2 && exit 1; }
done
cat <<'END'

The container image also includes the following:

- A Java runtime, under GPL-2.0 with the Classpath exception. See /opt/java/legal.
- Programs and libraries from Debian. See /usr/share/doc/*/copyright and /usr/share/common-licenses. Their exact versions
  are in /var/lib/dpkg/status.d, and their sources are at https://snapshot.debian.org.
- The PCI ID database. See /usr/share/misc/pci.ids.copyright.
END
