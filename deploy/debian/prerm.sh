#!/bin/sh
# Stops the service, unless this is an upgrade.
set -e

if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop tensord.service || true
fi
