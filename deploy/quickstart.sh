#!/bin/bash
# From a fresh Debian 12 to a daemon doing real work: installs what is missing, builds Spool into
# build/quickstart, and runs a few jobs on a daemon that lasts only as long as this script.
set -euo pipefail
cd "$(dirname "$0")/.."

heading() { printf '\n== %s\n' "$*"; }

# Shows a command line and runs it.
show() {
  printf '$ %s\n' "$1"
  eval "$1"
}

build=$PWD/build/quickstart
prefix=$build/install

heading "Installing packages"
deploy/install_packages.sh build

heading "Building, which takes some minutes the first time"
cmake -S . -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF >/dev/null
cmake --build "$build" --parallel "$(nproc)"
cmake --install "$build" --prefix "$prefix" >/dev/null

heading "Starting a daemon"
PATH=$prefix/bin:$PATH
scratch=$(mktemp -d)
cd "$scratch"
# Settings meant for another daemon must not reach this one, or send these jobs there.
unset "${!SPOOL_@}"
export SPOOL_DATA_DIR=$scratch/data
spoold 2>spoold.log &
daemon=$!
trap 'kill "$daemon" 2>/dev/null && wait "$daemon"; rm -rf "$scratch"' EXIT
tries=0
until spool health >/dev/null 2>&1; do
  if ! kill -0 "$daemon" 2>/dev/null || ((++tries > 300)); then
    echo "spoold did not start:" >&2
    cat spoold.log >&2
    exit 1
  fi
  sleep 0.1
done
show "spool plugin list"

heading "One task"
show "spool run default echo 'Hello, Spool' && echo"

heading "A task for each file, journalled to disk, checked against sha256sum"
show "find /usr/include -type f > files"
show "spool map default sha256 --files < files > digests"
xargs -d '\n' sha256sum --zero <files | cut -z -c 1-64 | tr '\0' '\n' | cmp - digests
echo "All $(wc -l <digests) digests agree."

heading "One task that forks and joins, checked against sort"
xargs -d '\n' cat <files >all
head -c 20M all >text
show "spool pool create crunch --kind fork-join"
show "spool run crunch sort - < text > sorted"
LC_ALL=C sort text | cmp - sorted
echo "All $(wc -l <sorted) lines agree."
show "spool pool stats crunch"

cat <<END

Spool works, and that daemon is stopping now. To start your own, type:

  export PATH=$(printf %q "$prefix/bin"):\$PATH
  spoold &
  spool run default echo hello
  spool --help

docs/plugins.md shows how to write your own task in ten lines.
END
