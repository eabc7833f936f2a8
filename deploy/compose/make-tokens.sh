#!/bin/sh
# Writes the secrets that compose.yaml mounts, unless they exist, and prints a token that may write.
set -eu
cd "$(dirname "$0")"

new_token() {
    od -An -N24 -tx1 /dev/urandom | tr -d ' \n'
}

if [ ! -e secrets/tokens ]; then
    # The containers' users must be able to read the files, so it is the folder that hides them.
    install -d -m 700 secrets
    umask 022
    new_token >secrets/prometheus-token
    # Any token may read the metrics. This one stores nothing, and sees an empty workspace.
    printf '%s write default\n%s compute metrics\n' "$(new_token)" \
        "$(cat secrets/prometheus-token)" >secrets/tokens
fi
awk '$1 !~ /^#/ && $2 == "write" { print $1; exit }' secrets/tokens
