# shellcheck shell=bash
# Programs for the tests, from Debian's packages. They are unpacked and never installed, so it needs no root and starts no service.
# Source this file.

debian_cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpunode/debian

# debian_unpack PACKAGE...: prints a directory for each, with its files under files/ and its description in control.
debian_unpack() (
    set -e
    local wanted name version directories=() absent=() work deb
    mkdir -p "$debian_cache"
    exec 9>"$debian_cache/lock"
    flock 9
    wanted=$(LC_ALL=C apt-cache show --no-all-versions "$@" 2>/dev/null |
        awk '$1 == "Package:" {name = $2} $1 == "Version:" {gsub(":", ".", $2); print name, $2}' | sort -u) || true
    for name; do
        version=$(awk -v name="$name" '$1 == name {print $2}' <<<"$wanted")
        if [ -z "$version" ]; then
            echo "apt knows no package $name; run apt-get update, on Debian" >&2
            exit 1
        fi
        directories+=("$debian_cache/${name}_$version")
        [ -d "${directories[-1]}" ] || absent+=("$name")
    done
    if [ ${#absent[@]} -gt 0 ]; then
        echo "Downloading ${absent[*]}" >&2
        work=$debian_cache/partial
        rm -rf "$work"
        mkdir "$work"
        cd "$work"
        if ! apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${absent[@]}" >&2; then
            echo "The download failed; run apt-get update and try again" >&2
            exit 1
        fi
        # Each directory appears by a rename, so it is complete or absent.
        for deb in *.deb; do
            mkdir package
            dpkg-deb --extract "$deb" package/files
            dpkg-deb --field "$deb" >package/control
            mv package "$debian_cache/$(dpkg-deb --show --showformat "\${Package}_\${Version}" "$deb" | tr : .)"
        done
        rm -rf "$work"
    fi
    printf '%s\n' "${directories[@]}"
)
