#!/bin/sh
# Installs what is missing from the named lists in packages/, as in: install-deps.sh build test
set -eu

if [ $# -eq 0 ]; then
    echo "usage: $0 LIST..., where a list is a file of deploy/packages without its .txt" >&2
    exit 2
fi

wanted=
for list; do
    wanted="$wanted $(sed 's/#.*//' "$(dirname "$0")/packages/$list.txt")"
done

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This system has no apt, so nothing is installed. It needs its own equivalents of:"
    echo "$wanted" | xargs echo "   "
    exit 0
fi

set --
for package in $wanted; do
    # "a # or b" in a list: b does as well, and installing a would remove it.
    other=$(sed -n "s/^$package # or //p" "$(dirname "$0")"/packages/*.txt)
    dpkg-query -W -f '${db:Status-Status}\n' "$package" ${other:+"$other"} 2>/dev/null |
        grep -qx installed ||
        set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

if [ "$(id -u)" -eq 0 ]; then
    as_root="env"
elif command -v sudo >/dev/null; then
    as_root="sudo env"
else
    echo "Packages are missing, and there is no sudo. As root, run: apt-get install $*" >&2
    exit 1
fi

echo "Installing: $*"
# One unreachable source fails the update, yet the packages may well come from another.
$as_root apt-get -qq update || echo "Going on with the package lists at hand." >&2
$as_root DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "$@"
