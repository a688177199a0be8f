#!/usr/bin/env bash
# Builds Spool with optimisation and measures its plugins: a join beside the library's, the host's
# cost for a task, and the bundled sort beside sort(1). Takes the options of plugins/compare.py.
set -euo pipefail

cd "$(dirname "$0")/../.."
cmake --preset release -DSPOOL_BUILD_BENCHMARKS=ON >/dev/null
cmake --build --preset release --target plugin_bench >&2
exec python3 tests/bench/plugins/compare.py --build-dir build/release "$@"
