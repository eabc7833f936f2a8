#!/bin/sh
# Gathers the files of the container image, as in: image-root.sh /image build/tensord
# FOLDER/system is for root to own, and FOLDER/state for the daemon's user.
set -eu
umask 022

folder=${1:?usage: image-root.sh FOLDER PROGRAM...}
shift
root=$folder/system
rm -rf "$root" "$folder/state"
mkdir -p "$root/etc" "$root/usr/bin" "$root/var/lib/dpkg/status.d" "$folder/state/data"
install -s "$@" "$root/usr/bin"

# Each goes where the loader found it, which it does again without a cache.
libraries=$(ldd "$@" | sed -n 's|^[^/]*[[:space:]]\(/[^ ]*\) (0x.*|\1|p' | sort -u)
for file in $libraries /etc/ssl/certs/ca-certificates.crt /etc/os-release; do
    install -D -m "$(stat -L -c %a "$file")" "$file" "$root$file"
done

# The libraries' licences, and their versions where vulnerability scanners look for them.
# dpkg knows some files under /lib and some under /usr/lib, hence the pattern.
packages=$(for file in $libraries; do
    dpkg-query --search "*$(realpath "$file" | sed 's|^/usr||')"
done | sed -n 's|^\([^ :]*\):.*|\1|p' | sort -u)
for package in $packages ca-certificates; do
    dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/$package"
    licence=/usr/share/doc/$package/copyright
    [ ! -e "$licence" ] || install -D -m 644 "$licence" "$root$licence"
done
cp -R /usr/share/common-licenses "$root/usr/share"

# Since version 2.34, glibc has both of these resolvers built in.
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
printf '%s\n' 'root:x:0:0::/:' 'tensord:x:10001:10001::/data:' >"$root/etc/passwd"
printf '%s\n' 'root:x:0:' 'tensord:x:10001:' >"$root/etc/group"
