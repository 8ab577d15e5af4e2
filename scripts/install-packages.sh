#!/usr/bin/env bash
# Usage: install-packages.sh NAME SPEC...
# Makes .deps/NAME a prefix that holds these conda-forge packages.
set -euo pipefail
source scripts/common.sh

name=$1
shift
prefix="$deps/$name"
wanted="$prefix: $*"

lock "$name"
found=$(stamp_of "$name")
[[ "$found" == "$wanted" ]] && exit 0

installer=$(type -P micromamba mamba conda | sed -n 1p || true)
if [[ -z "$installer" ]]; then
  scripts/install-micromamba.sh
  installer="$deps/micromamba/bin/micromamba"
  export MAMBA_ROOT_PREFIX="$deps/package-cache"
fi

# Packages have their prefix written into them, so one that has moved must be made again.
if [[ "$found" == "$prefix: "* ]]; then
  action=install
  rm "$prefix/.installed"
else
  action=create
  rm -rf "$prefix"
fi
echo "Installing into .deps/$name with ${installer##*/}: $*"
"$installer" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
write_stamp "$name" "$wanted"
