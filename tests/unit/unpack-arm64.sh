#!/bin/sh
# Unpacks the distribution's arm64 builds of some packages under a folder. It keeps package lists of
# its own, so it needs no root and leaves the system's architectures alone.
set -eu

if [ $# -lt 2 ]; then
    echo "usage: $0 FOLDER PACKAGE..." >&2
    exit 2
fi

mkdir -p "$1"
cd "$1"
shift
[ "$(cat unpacked 2>/dev/null)" != "$*" ] || exit 0

mkdir -p apt/lists/partial apt/debs
: >apt/status
cat >apt/config <<EOF
APT::Architecture "arm64";
#clear APT::Architectures;
APT::Architectures { "arm64"; };
APT::Sandbox::User "$(id -un)";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Acquire::Languages "none";
Dir::Cache "$PWD/apt";
Dir::State::lists "$PWD/apt/lists";
Dir::State::status "$PWD/apt/status";
EOF

# Ubuntu's usual mirrors carry x86 only.
# shellcheck source=/dev/null
. /etc/os-release
if [ -n "${UBUNTU_CODENAME:-}" ]; then
    echo "deb [signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg]" \
        "http://ports.ubuntu.com/ubuntu-ports $UBUNTU_CODENAME main universe" >apt/sources.list
    echo "Dir::Etc::sourcelist \"$PWD/apt/sources.list\"; Dir::Etc::sourceparts \"-\";" >>apt/config
fi

echo "Unpacking for arm64 in $PWD: $*"
config=$PWD/apt/config
apt-get -qq -c "$config" update || echo "Going on with the package lists at hand." >&2
(cd apt/debs && apt-get -qq -c "$config" download "$@")
for deb in apt/debs/*.deb; do
    dpkg-deb -x "$deb" .
done
rm -r apt
echo "$*" >unpacked
