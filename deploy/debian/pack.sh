#!/bin/sh
# Makes a package of what `make install` put in FOLDER/debian/tensord.
set -eu
umask 022

[ $# -eq 3 ] || { echo "usage: $0 FOLDER VERSION OUTPUT" >&2 && exit 2; }
here=$(realpath "$(dirname "$0")")
version=$2
output=$(realpath -m "$3")
cd "$1"
root=debian/tensord

# The package's maintainer is whoever builds it.
maintainer="${DEBFULLNAME:-$(id -un)} <${DEBEMAIL:-$(id -un)@localhost}>"
maintainer=$maintainer awk '/@MAINTAINER@/ { $2 = ENVIRON["maintainer"] } 1' "$here/control" \
    >debian/control
date=$(date -u -R -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
printf 'tensord (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' \
    "$version" "$maintainer" "$date" >debian/changelog

install -D -m 644 "$here/tensord.service" $root/lib/systemd/system/tensord.service
install -D -m 644 "$here/tensord.default" $root/etc/default/tensord
install -D -m 644 debian/changelog $root/usr/share/doc/tensord/changelog
install -d $root/etc/tensord
# Debian's zsh looks in site-functions only under /usr/local.
mv $root/usr/share/zsh/site-functions $root/usr/share/zsh/vendor-completions
gzip -9n $root/usr/share/man/man1/*.1 $root/usr/share/doc/tensord/changelog
strip --remove-section=.comment $root/usr/bin/*
strip --strip-debug --remove-section=.comment --enable-deterministic-archives $root/usr/lib/*/*.a

for script in postinst prerm postrm; do
    install -D "$here/$script.sh" $root/DEBIAN/$script
done
echo /etc/default/tensord >$root/DEBIAN/conffiles
(cd $root && find lib usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
dpkg-shlibdeps $root/usr/bin/*
dpkg-gencontrol -P$root
dpkg-deb --root-owner-group --build $root "$output"
