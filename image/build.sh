#!/bin/bash
# Makes target/gpunode-image.tar from target/dist, and leaves its files in target/image/rootfs. Needs no root.
set -euo pipefail
shopt -s nullglob inherit_errexit
export LC_ALL=C
umask 022

sources=$(dirname "$(readlink -f "$0")")
target=$(dirname "$sources")/target
base=$target/image/base
programs=$target/image/programs
rootfs=$target/image/rootfs
archive=$target/gpunode-image.tar
max_bytes=150000000
user=65532

# What the launchers and the agent's writers call.
tools=(dash nsenter busybox flock setsid rm dd chroot readlink dirname kmod)
tool_packages=(busybox-static dash coreutils util-linux kmod)
java_modules=java.base,java.logging,java.naming,java.net.http,java.sql,java.xml
java_modules+=,jdk.crypto.ec,jdk.httpserver,jdk.unsupported

# shellcheck source=image/debian.sh
. "$sources/debian.sh"

fail() {
    echo "Cannot build the image: $*" >&2
    exit 1
}

# packaged NAME DIRECTORY...: the first file of that name in those directories of any package.
packaged() {
    local name=$1 package directory file
    shift
    for package in "${packages[@]}"; do
        for directory; do
            # shellcheck disable=SC2231 # The directory may be a pattern.
            for file in "$package"/files/{usr/,}$directory/"$name"; do
                [ ! -f "$file" ] || { echo "$file" && return; }
            done
        done
    done
    fail "none of Debian's packages holds $name; add its package to image/build.sh"
}

# credit FILE: the notice of the package that it came from, and the description that vulnerability scanners read.
credit() {
    local package=${1%%/files/*} name notice
    name=$(basename "${package%_*}")
    notice=$package/files/usr/share/doc/$name
    if [ -L "$notice" ]; then
        name=$(readlink "$notice")
        notice=$(debian_unpack "$name")/files/usr/share/doc/$name
        name=$(basename "${package%_*}")
    fi
    install -D -m 644 "$notice/copyright" "$base/usr/share/doc/$name/copyright"
    install -D -m 644 "$package/control" "$base/var/lib/dpkg/status.d/$name"
}

add_tools() {
    local tool file
    for tool in "${tools[@]}"; do
        file=$(packaged "$tool" bin sbin)
        install "$file" "$base/usr/bin/$tool"
        credit "$file"
    done
    ln -s dash "$base/usr/bin/sh"
    ln -s kmod "$base/usr/bin/modprobe"
    ln -s kmod "$base/usr/bin/rmmod"
}

add_java() {
    local jlink=${JAVA_HOME:+$JAVA_HOME/bin/}jlink home=$base/opt/java
    "$jlink" --add-modules "$java_modules" --strip-java-debug-attributes --no-header-files --no-man-pages --compress=2 \
        --output "$home" ||
        fail "jlink failed; it needs a full JDK, such as openjdk-17-jdk-headless"
    ln -s ../../opt/java/bin/java "$base/usr/bin/java"
}

# ldd only names the libraries. The files come from the packages, whatever this machine has installed.
add_libraries() {
    local queue library file place
    mapfile -t queue < <(find "$base/usr/bin" "$base/opt/java" -type f \( -perm -u+x -o -name '*.so' \))
    while [ ${#queue[@]} -gt 0 ]; do
        for library in $(ldd "${queue[0]}" 2>/dev/null | awk '$2 == "=>" || $1 ~ /^\// {print $1}'); do
            [[ $library = /* ]] && place=$base$library || place=$base/usr/lib/$library
            if [ ! -e "$place" ] && [ -z "$(find "$base/opt/java" -name "${library##*/}")" ]; then
                file=$(packaged "${library##*/}" 'lib/*-linux-gnu')
                install "$file" "$place"
                credit "$file"
                queue+=("$place")
            fi
        done
        queue=("${queue[@]:1}")
    done
}

add_system_files() {
    local files
    files=$(debian_unpack base-files)/files
    cp -r "$files/usr/share/common-licenses" "$base/usr/share"
    cp -L "$files/etc/os-release" "$files/etc/debian_version" "$base/etc"
    printf 'root:x:0:0::/:/bin/sh\ngpunode:x:%d:%d::/:/bin/sh\n' $user $user >"$base/etc/passwd"
    printf 'root:x:0:\ngpunode:x:%d:\n' $user >"$base/etc/group"
    echo 'hosts: files dns' >"$base/etc/nsswitch.conf"
}

add_pci_ids() {
    local package
    package=$("$sources/pci-ids.sh") ||
        fail "the PCI ID database could not be fetched; set DEBIAN_MIRROR to a mirror that has Debian 13"
    install -D -m 644 "$package/files/usr/share/misc/pci.ids" "$base/usr/share/misc/pci.ids"
    credit "$package/files/usr/share/misc/pci.ids"
}

add_programs() {
    local home=$programs/opt/gpunode notices=$programs/usr/share/doc/gpunode program jar entry
    mkdir -p "$programs/usr/bin" "$notices"
    install -D -m 644 -t "$home/lib" "$target"/dist/lib/*.jar
    # The archive records each jar's time and path: the times are those in the tar, and the paths lead there from the image's root.
    touch -d @0 "$home"/lib/*.jar
    (cd "$programs" && "$sources/archive-classes.sh" "$base/opt/java/bin/java" opt/gpunode/lib /opt/gpunode/lib)
    for program in gpunode-operator gpunode-agent; do
        install -D -t "$home/bin" "$target/dist/bin/$program"
        ln -s "../../opt/gpunode/bin/$program" "$programs/usr/bin"
    done
    install -m 644 "$sources/../LICENSE" "$notices"
    {
        echo "Debian's programs and libraries: see /usr/share/doc/*/copyright. Their exact versions are in"
        echo '/var/lib/dpkg/status.d, and their sources are at https://snapshot.debian.org.'
        echo 'The Java runtime: GPL-2.0 with the Classpath exception; see /opt/java/legal and /opt/java/release.'
        echo 'The jars in /opt/gpunode/lib, unchanged. Their licences are in /usr/share/common-licenses, or in the'
        echo "jar's META-INF with its own notices:"
        echo
        for jar in "$home"/lib/*.jar; do
            entry=$(awk -v jar="${jar##*/}" '!/^#/ && index(jar, $1) == 1 {print jar, $2, $3; exit}' \
                "$sources/java-licences.txt")
            [ -n "$entry" ] || fail "the licence of ${jar##*/} is unknown; add it to image/java-licences.txt"
            echo "$entry"
        done
    } >"$notices/NOTICE"
}

command -v apt-get >/dev/null || fail "it takes its tools from Debian's packages; run it on Debian"
[ -x "$target/dist/bin/gpunode-agent" ] || fail "target/dist is missing; run make build"
version=$("$target/dist/bin/gpunode-agent" --version | awk '{print $NF}')

rm -rf "$target/image" "$archive"
mkdir -p "$base"/{dev,etc,opt,proc,sys,tmp,usr/{bin,lib,lib64,share}} "$rootfs"
ln -s bin "$base/usr/sbin"
for directory in bin sbin lib lib64; do
    ln -s "usr/$directory" "$base/$directory"
done

# shellcheck disable=SC2046 # A list of package names.
unpacked=$(debian_unpack "${tool_packages[@]}" $(debian_libraries "${tool_packages[@]}" libstdc++6) libstdc++6)
mapfile -t packages <<<"$unpacked"
add_tools
add_java
add_libraries
add_system_files
add_pci_ids
add_programs

# No one can own a name under .invalid, so a chart left at its default can never pull a stranger's image.
"$sources/archive.sh" "$archive.new" "registry.invalid/gpunode:$version" "{
  \"User\": \"$user:$user\", \"Env\": [\"PATH=/usr/sbin:/usr/bin:/sbin:/bin\"],
  \"Cmd\": [\"gpunode-operator\", \"--help\"],
  \"Labels\": {\"org.opencontainers.image.title\": \"gpunode\", \"org.opencontainers.image.version\": \"$version\"}}" \
    "$base" "$programs"
rm -rf "$base" "$programs"
for layer in $(tar -xOf "$archive.new" manifest.json | sed 's/.*"Layers"//' | grep -o 'blobs/[^"]*'); do
    tar -xOf "$archive.new" "$layer" | tar -xp --warning=no-timestamp -C "$rootfs"
done

bytes=$(du -sb "$rootfs" | cut -f1)
[ "$bytes" -le $max_bytes ] || fail "it is $((bytes / 1000000)) MB unpacked, above $((max_bytes / 1000000)) MB"
mv "$archive.new" "$archive"
echo "Wrote target/gpunode-image.tar: registry.invalid/gpunode:$version, $((bytes / 1000000)) MB unpacked"
