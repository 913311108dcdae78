#!/bin/bash
# runtime.sh ROOT: a step of the Dockerfile. Fills ROOT with a trimmed Java runtime, the tools below and their libraries.
# A whole Debian would take the image beyond its limit of 150 MB.
set -euo pipefail
shopt -s inherit_errexit
root=$1

# What the launchers and the agent's writers call. BusyBox is static, so it also runs on a host that has no shell.
tools=(dash nsenter busybox flock setsid rm dd chroot readlink dirname kmod)
java_modules=java.base,java.logging,java.naming,java.net.http,java.sql,java.xml,jdk.crypto.ec,jdk.httpserver,jdk.unsupported

mkdir -p "$root"/{dev,etc,proc,sys,tmp,usr/{bin,lib,lib64,share},var/lib/dpkg/status.d}
ln -s usr/{bin,sbin,lib,lib64} "$root"
ln -s bin "$root/usr/sbin"
ln -s dash "$root/usr/bin/sh"
ln -s kmod "$root/usr/bin/modprobe"
ln -s kmod "$root/usr/bin/rmmod"
ln -s ../../opt/java/bin/java ../../opt/gpunode/bin/gpunode-{agent,operator} "$root/usr/bin"

cp -r /usr/share/common-licenses "$root/usr/share"
cp -L /etc/os-release /etc/debian_version "$root/etc"
printf 'root:x:0:0::/:/bin/sh\ngpunode:x:65532:65532::/:/bin/sh\n' >"$root/etc/passwd"
printf 'root:x:0:\ngpunode:x:65532:\n' >"$root/etc/group"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"

jlink -J-XX:+UseSerialGC -J-XX:TieredStopAtLevel=1 --add-modules $java_modules \
    --strip-java-debug-attributes --no-header-files --no-man-pages --compress=2 --output "$root/opt/java"

programs=()
for tool in "${tools[@]}"; do
    programs+=("$(command -v "$tool")")
done
install -t "$root/usr/bin" "${programs[@]}"

# ldd fails on BusyBox, which has no libraries.
mapfile -t libraries < <(find "$root/usr/bin" "$root/opt/java" -type f \( -perm -u+x -o -name '*.so' \) -exec ldd {} + 2>/dev/null |
    grep -oP '\s\K/\S+(?= \()' | grep -v "^$root/" | sort -u)
for library in "${libraries[@]}"; do
    install -D "$library" "$root$library"
done

# Each package's notice, and the description that vulnerability scanners read. dpkg knows some files without their /usr.
packages=$(realpath "${programs[@]}" "${libraries[@]}" "$(command -v java)" | sed 's|^\(/usr\)\?|*|' |
    xargs dpkg-query --search | cut -d: -f1 | sort -u)
for package in $packages; do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$root/usr/share/doc/$package/copyright"
    dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/$package"
done
