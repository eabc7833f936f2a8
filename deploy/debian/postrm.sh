#!/bin/sh
# Forgets the service. Even a purge keeps the tensors in /var/lib/tensord, and so their owner.
set -e

if [ "$1" = purge ] && command -v deb-systemd-helper >/dev/null; then
    deb-systemd-helper purge tensord.service >/dev/null || true
fi

if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
fi
