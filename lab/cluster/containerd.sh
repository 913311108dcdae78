#!/bin/bash
# Prints a directory with the files of Debian 13's containerd, which it downloads once. Debian 12's predates CDI.
set -euo pipefail
shopt -s inherit_errexit

# shellcheck source=lab/debian.sh
. "$(dirname "$(readlink -f "$0")")/../debian.sh"
link=$debian_cache/containerd-trixie

if [ ! -d "$link" ]; then
    # This configuration has its own sources and lists, so those of the machine are not touched.
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    mkdir -p "$work"/{lists/partial,empty}
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${DEBIAN_MIRROR:-http://deb.debian.org/debian} trixie main" \
        >"$work/sources.list"
    export APT_CONFIG=$work/apt.conf
    cat >"$APT_CONFIG" <<END
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "$work/empty";
Dir::State::Lists "$work/lists";
Dir::State::status "/dev/null";
Dir::Cache "$work";
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
END
    apt-get -qq update --error-on=any >&2 ||
        { echo 'The nodes need the containerd of Debian 13. Set DEBIAN_MIRROR to a mirror that has that release.' >&2 && exit 1; }
    unpacked=$(debian_unpack containerd)
    ln -sfn "$unpacked" "$link"
fi
readlink "$link"
