#!/bin/sh
# Unpacks some of the distribution's packages under a folder. It keeps package lists of its own, so
# it needs no root, starts no service, and leaves the system's architectures alone.
set -eu

if [ $# -lt 3 ]; then
    echo "usage: $0 ARCHITECTURE FOLDER PACKAGE..." >&2
    exit 2
fi

architecture=$1
mkdir -p "$2"
cd "$2"
shift 2
[ "$(cat unpacked 2>/dev/null)" != "$*" ] || exit 0

mkdir -p apt/lists/partial apt/debs
: >apt/status
cat >apt/config <<EOF
APT::Architecture "$architecture";
#clear APT::Architectures;
APT::Architectures { "$architecture"; };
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
if [ -n "${UBUNTU_CODENAME:-}" ] && [ "$architecture" != amd64 ]; then
    echo "deb [signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg]" \
        "http://ports.ubuntu.com/ubuntu-ports $UBUNTU_CODENAME main universe" >apt/sources.list
    echo "Dir::Etc::sourcelist \"$PWD/apt/sources.list\"; Dir::Etc::sourceparts \"-\";" >>apt/config
fi

echo "Unpacking for $architecture in $PWD: $*"
config=$PWD/apt/config
apt-get -qq -c "$config" update || echo "Going on with the package lists at hand." >&2
(cd apt/debs && apt-get -qq -c "$config" download "$@")
for deb in apt/debs/*.deb; do
    dpkg-deb -x "$deb" .
done
rm -r apt
echo "$*" >unpacked
