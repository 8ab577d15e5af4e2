#!/usr/bin/env bash
# Puts ClickHouse as a library into .deps/chdb, from its makers' npm package.
set -euo pipefail
source scripts/common.sh

package=@chdb/lib-linux-x64-gnu@26.7.3-stable.1
sha256=c0d32b129e988f2b9a9a31c9141aecf5e1e2453f9a079efc4d36ab8e3f92b2ad

lock chdb
[[ "$(stamp_of chdb)" == "$sha256" ]] && exit 0

if ! npm --version &>/dev/null; then
  scripts/install-packages.sh node nodejs=22
  PATH="$deps/node/bin:$PATH"
fi

echo "Installing into .deps/chdb with npm: $package"
rm -rf "$deps/chdb"
mkdir -p "$deps/chdb/download"
cd "$deps/chdb/download"
tarball=$(npm pack --loglevel error --no-update-notifier "$package")
sha256sum --check --status <<<"$sha256  $tarball" ||
  fail "$package does not have the SHA-256 that it was pinned with, so it was not installed. Check your npm mirror."
tar --extract --gzip --no-same-owner --file "$tarball"
find . -name libchdb.so -exec mv {} .. \;
cd ..
rm -r download
[[ -f libchdb.so ]] || fail "$package holds no libchdb.so."
write_stamp chdb "$sha256"
