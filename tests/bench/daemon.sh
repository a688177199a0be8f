#!/usr/bin/env bash
# Builds Spool with optimisation and measures the daemon beside Redis. Takes the options of
# daemon/compare.py, such as `--rows disk memory --rounds 3`. Needs redis-server and hiredis.
set -euo pipefail

cd "$(dirname "$0")/../.."
cmake --preset release -DSPOOL_BUILD_BENCHMARKS=ON >/dev/null
cmake --build --preset release --target daemon_bench >&2
exec python3 tests/bench/daemon/compare.py --build-dir build/release "$@"
