#!/usr/bin/env bash
# Builds Spool with optimisation and measures the daemon beside Redis. Takes the options of
# daemon/compare.py, such as `--rows disk memory --rounds 3`. Needs redis-server and hiredis.
# With `controls` as its first argument it runs daemon/controls.py instead.
set -euo pipefail

cd "$(dirname "$0")/../.."
cmake --preset release -DSPOOL_BUILD_BENCHMARKS=ON >/dev/null
cmake --build --preset release --target daemon_bench >&2
script=compare
if [[ ${1-} == controls ]]; then script=$1 && shift; fi
exec python3 "tests/bench/daemon/$script.py" --build-dir build/release "$@"
