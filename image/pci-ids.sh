#!/bin/bash
# pci-ids.sh DIRECTORY: copies the PCI ID database there, with its notice. The agent takes the names of GPU models from it.
# It downloads the database once, and needs no root.
set -euo pipefail

# Debian 12's database is from April 2023, and lacks the L40S and the H200. The package holds only data, so Debian 13's fits.
suite=trixie
mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}
cached=${XDG_CACHE_HOME:-$HOME/.cache}/gpunode/pci.ids-$suite.deb

fail() {
    echo "Cannot fetch the PCI ID database, without which GPUs are shown by their device IDs: $*" >&2
    exit 1
}

command -v apt-get >/dev/null || fail 'it is a Debian package, and this machine has no apt-get. The image has its own copy.'
mkdir -p "${cached%/*}"
work=$(mktemp -d "$cached.XXXXXX")
trap 'rm -rf "$work"' EXIT

if [ ! -f "$cached" ]; then
    # apt gets package lists of its own, so the machine's sources stay as they are. It checks Debian's signature as usual.
    mkdir -p "$work"/{lists/partial,cache,sources}
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$work/sources.list"
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/sources"
        -o "Dir::State::Lists=$work/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$work/cache"
        -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=0 -o Acquire::http::Timeout=20)
    log=$(cd "$work" && "${apt[@]}" update --error-on=any 2>&1 && "${apt[@]}" download pci.ids 2>&1) ||
        fail "apt says '${log%%$'\n'*}'. Set DEBIAN_MIRROR to a mirror that has Debian 13."
    mv "$work"/pci.ids_*.deb "$cached"
fi

dpkg-deb --extract "$cached" "$work/files"
install -D -m 644 "$work/files/usr/share/misc/pci.ids" "$1/pci.ids"
install -m 644 "$work/files/usr/share/doc/pci.ids/copyright" "$1/pci.ids.copyright"
