#!/bin/sh
# Puts conda-forge packages in an environment, as in: install-conda.sh build/peers python=3.12
set -eu

folder=${1:?usage: install-conda.sh FOLDER PACKAGE...}
shift

if ! command -v micromamba >/dev/null; then
    echo "$folder comes from conda-forge, through micromamba, which is not on the PATH." >&2
    echo "See https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
fi

echo "Installing in $folder: $*"
if [ -d "$folder/conda-meta" ]; then
    set -- install --freeze-installed "$@"
else
    set -- create "$@"
fi
micromamba "$@" --quiet --yes --prefix "$(realpath -m "$folder")" \
    --override-channels --channel conda-forge
