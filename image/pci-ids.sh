#!/bin/bash
# Fetches the PCI ID database, from which the agent takes the names of GPU models. Needs no root.
# With an argument, it copies pci.ids into that directory. Without one, it prints the directory of the unpacked package.
set -euo pipefail
shopt -s inherit_errexit

# Debian 12's database is from April 2023, and lacks the L40S and the H200. The package holds only data, so Debian 13's fits.
suite=trixie
mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}

# shellcheck source=image/debian.sh
. "$(dirname "$(readlink -f "$0")")/debian.sh"
package=$debian_cache/pci.ids-$suite

if [ ! -d "$package" ]; then
    if ! command -v apt-get >/dev/null; then
        echo "The PCI ID database comes from a Debian package, and this machine has no apt-get." >&2
        exit 1
    fi
    # apt gets package lists of its own, so the machine's sources stay as they are. It checks Debian's signature as usual.
    state=$(mktemp -d)
    trap 'rm -rf "$state"' EXIT
    mkdir -p "$state"/{lists/partial,cache,sources}
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
    cat >"$state/apt.conf" <<EOF
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/sources";
Dir::State::Lists "$state/lists";
Dir::State::status "/dev/null";
Dir::Cache "$state/cache";
EOF
    export APT_CONFIG=$state/apt.conf
    apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=0 \
        -o Acquire::http::Timeout=20 update --error-on=any >&2
    unpacked=$(debian_unpack pci.ids)
    ln -sfn "$(basename "$unpacked")" "$package"
fi

if [ $# = 0 ]; then
    readlink -f "$package"
else
    install -D -m 644 "$package/files/usr/share/misc/pci.ids" "$1/pci.ids"
fi
