#!/bin/bash
# consume.sh WAY BUILD_DIR uses Spool in one way from a separate project, outside the checkout.
set -euo pipefail

way=$1
spool_build=$2
here=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
trap '[[ -z ${daemon-} ]] || { kill "$daemon" && wait "$daemon"; }; rm -rf "$scratch"' EXIT
cd "$scratch"
unset "${!SPOOL_@}" "${!GIT_@}"

without_grpc=(-DCMAKE_DISABLE_FIND_PACKAGE_{gRPC,Protobuf,absl}"=ON" --no-warn-unused-cli)

# The install is moved before it is used, to show that it depends on no path.
install_spool() {
  cmake --install "$spool_build" --prefix staged >/dev/null
  mv staged prefix
  export CMAKE_PREFIX_PATH=$scratch/prefix PATH=$scratch/prefix/bin:$PATH
}

build() {
  cmake -S "$here/$1" -B build -G Ninja "${@:2}"
  cmake --build build
}

start_daemon() {
  export SPOOL_DATA_DIR=$scratch/data
  spoold --plugin-dir build "$@" &
  daemon=$!
  until spool health 2>/dev/null; do
    kill -0 "$daemon"
    sleep 0.05
  done
}

expect() { diff <(echo "$1") <(echo "$2"); }

case $way in
  core)
    install_spool
    build core "${without_grpc[@]}"
    expect "42 6765" "$(build/consumer)"
    ;;
  fetch)
    # A repository of the files as they are now, whether or not they have been committed.
    git init --quiet --bare --initial-branch main spool.git
    snapshot=(git -C "$here/../.." --git-dir "$scratch/spool.git" --work-tree .)
    "${snapshot[@]}" add CMakeLists.txt client core deploy proto server tests
    "${snapshot[@]}" -c user.name=test -c user.email=test -c commit.gpgsign=false commit -qm Snapshot
    build core "${without_grpc[@]}" -DSPOOL_URL="file://$scratch/spool.git"
    expect "42 6765" "$(build/consumer)"
    ;;
  plugin)
    install_spool
    build plugin "${without_grpc[@]}"
    start_daemon
    expect loops "$(spool run default reverse spool)"
    ;;
  c_plugin)
    install_spool
    build c_plugin "${without_grpc[@]}"
    start_daemon
    expect SPOOL "$(spool run default upper spool)"
    ;;
  tutorial)
    install_spool
    unset CMAKE_PREFIX_PATH
    # shellcheck source=tests/package/tutorial.sh
    source "$here/tutorial.sh"
    tutorial_files .
    tutorial_step 1
    start_daemon --config spool.toml
    for step in 2 3 4; do tutorial_step "$step"; done
    [[ $(spool run math primes 50000001 2>&1) == *"up to 50000000"* ]]
    ;;
  client)
    install_spool
    build client
    start_daemon
    expect hello "$(build/consumer)"
    ;;
  *) exit 2 ;;
esac
