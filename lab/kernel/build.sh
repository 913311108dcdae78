#!/bin/bash
# Builds the guest's kernel and initramfs unless they are cached, and prints their directory. Needs no root and installs
# nothing: Debian's packages are downloaded and unpacked under the cache.
set -euo pipefail
export LC_ALL=C

sources=$(dirname "$(readlink -f "$0")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpunode/guest
flavour=${GPUNODE_GUEST_KERNEL:-linux-image-amd64}
stock_modules=(virtio_pci virtio_console virtio_net 9pnet_virtio 9p vfio_pci vfio_iommu_type1 pci_stub pci_pf_stub mdev
    overlay snd_hda_intel snd_hda_codec_generic)

fail() {
    echo "Cannot build the guest: $*" >&2
    exit 1
}

# dependency PACKAGE PATTERN: the first dependency whose name matches.
dependency() {
    apt-cache depends "$1" 2>/dev/null | awk -v pattern="$2" '$1 == "Depends:" && $2 ~ pattern && !found++ {print $2}'
}

digest() {
    sha256sum | cut -c1-16
}

unpack_packages() {
    echo "Downloading ${packages[*]}" >&2
    mkdir -p "$work/debs" "$work/unpacked"
    (cd "$work/debs" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${packages[@]}") >&2 ||
        fail "the download failed; run apt-get update and try again"
    for deb in "$work"/debs/*.deb; do
        dpkg-deb --extract "$deb" "$work/unpacked"
    done
    # The headers expect to be installed in /usr/src.
    sed -i "s|include /usr/src|include $unpacked/usr/src|" "$work/unpacked/usr/src/linux-headers-$release/Makefile"
    mv "$work/unpacked" "$unpacked"
}

# packaged PATH: Debian is moving files from / to /usr.
packaged() {
    if [ -e "$unpacked/usr/$1" ]; then echo "$unpacked/usr/$1"; else echo "$unpacked/$1"; fi
}

# The programs whose exact behaviour matters are Debian's own, with this machine's libraries. The rest is busybox.
add_programs() {
    local program library applet
    for program in dash dd kmod; do
        cp "$(packaged "bin/$program")" "$root/usr/bin"
        for library in $(ldd "$root/usr/bin/$program" | grep -o '/[^ ]*'); do
            install -D "$library" "$root$library"
        done
    done
    ln -s dash "$root/usr/bin/sh"
    for program in modprobe rmmod lsmod depmod; do
        ln -s ../bin/kmod "$root/usr/sbin/$program"
    done
    cp "$(packaged bin/busybox)" "$root/usr/bin"
    for applet in $("$root/usr/bin/busybox" --list); do
        [ -e "$root/usr/bin/$applet" ] || [ -e "$root/usr/sbin/$applet" ] || ln -s busybox "$root/usr/bin/$applet"
    done
    for program in "$sources"/programs/*.c; do
        gcc -static -s -O2 -Wall -Wextra -Werror -o "$root/usr/bin/$(basename "$program" .c)" "$program"
    done
    install -t "$root/usr/bin" "$sources"/scripts/*
    install -D "$sources/scripts/injected-smi" "$root/usr/lib/injected/nvidia-smi"
}

add_modules() {
    local stock target=$root/lib/modules/$release
    stock=$(packaged "lib/modules/$release")
    cp -r "$sources/modules" "$work/modules"
    make -s -j2 -C "$unpacked/usr/src/linux-headers-$release" M="$work/modules" \
        CONFIG_DEBUG_INFO_BTF_MODULES= modules >&2
    install -D -m 644 -t "$target/updates" "$work"/modules/*.ko
    mkdir -p "$root/usr/share/vgpu"
    mv "$target/updates/nvidia-vgpu-vfio.ko" "$root/usr/share/vgpu"

    # Both commands read and write index files only. Neither loads a module.
    [ -e "$stock/modules.dep" ] || "$root/usr/sbin/depmod" --basedir "${stock%/lib/modules/*}" "$release"
    "$root/usr/sbin/modprobe" --show-depends --dirname "${stock%/lib/modules/*}" --set-version "$release" \
        --config /dev/null --all "${stock_modules[@]}" | sed -n 's|^insmod .*/\(kernel/[^ ]*\) *$|\1|p' | sort -u |
        (cd "$stock" && xargs cp --parents -t "$target" modules.order modules.builtin modules.builtin.modinfo)
    "$root/usr/sbin/depmod" --basedir "$root" "$release"
}

build_image() {
    echo "Building the guest for Linux $release" >&2
    root=$work/root
    mkdir -p "$root"/{etc,usr/{bin,sbin,lib,lib64}} "$work/image"
    for directory in bin sbin lib lib64; do
        ln -s "usr/$directory" "$root/$directory"
    done
    printf 'PRETTY_NAME="gpunode test guest"\nID=debian\nVERSION_ID=12\n' >"$root/etc/os-release"
    echo 'root:x:0:0:root:/:/bin/sh' >"$root/etc/passwd"
    echo '127.0.0.1 localhost' >"$root/etc/hosts"
    install "$sources/init.sh" "$root/init"
    add_programs
    add_modules
    (cd "$root" && find . | usr/bin/busybox cpio -o -H newc -R 0:0) >"$work/image/initramfs"
    cp "$unpacked/boot/vmlinuz-$release" "$work/image/kernel"
    cp "$root/usr/bin/busybox" "$work/image"
    mv "$work/image" "$image"
}

for program in apt-cache apt-get dpkg-deb gcc make flock; do
    command -v "$program" >/dev/null || fail "$program is missing; on Debian, install gcc, make and libc6-dev"
done
kernel=$(dependency "$flavour" '^linux-image-') || true
[ -n "$kernel" ] || fail "apt knows no package $flavour; the build needs Debian on amd64, after apt-get update"
release=${kernel#linux-image-}
headers=linux-headers-$release
packages=("$kernel" "$headers" "$(dependency "$headers" '-common$')" "$(dependency "$headers" '^linux-kbuild')"
    busybox-static coreutils dash kmod)

unpacked=$cache/packages-$(apt-cache show --no-all-versions "${packages[@]}" | grep -E '^(Package|Version):' | digest)
image=$cache/image-$(cd "$sources" && { basename "$unpacked" && find . -type f | sort | xargs sha256sum; } | digest)

# Each directory appears by a rename, under the lock, so it is complete or absent.
mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9
if [ ! -d "$image" ]; then
    work=$cache/partial
    rm -rf "$work"
    mkdir "$work"
    [ -d "$unpacked" ] || unpack_packages
    build_image
    rm -rf "$work"
fi
echo "$image"
