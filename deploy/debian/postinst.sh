#!/bin/sh
# Makes the daemon's user, and starts the service, or restarts it after an upgrade.
set -e

case $1 in configure | abort-*) ;; *) exit 0 ;; esac

adduser --quiet --system --group --no-create-home --home /var/lib/tensord tensord

# A service that the administrator disabled stays disabled.
if command -v deb-systemd-helper >/dev/null; then
    if deb-systemd-helper --quiet was-enabled tensord.service; then
        deb-systemd-helper enable tensord.service >/dev/null || true
    else
        deb-systemd-helper update-state tensord.service >/dev/null || true
    fi
fi

if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    deb-systemd-invoke restart tensord.service || true
fi
