#!/bin/bash
# Builds the library's benchmarks, and runs them beside the JDK, oneTBB and Asio.
#
#   tests/bench/library.sh                            every row, in about three minutes
#   tests/bench/library.sh 'fib-*' timers             some rows; --help lists them
#   tests/bench/library.sh --only spool --launches 3  without the peers
#   tests/bench/library.sh --build-only
#
# It needs Debian's openjdk-17-jdk-headless, libtbb-dev and libasio-dev.
set -euo pipefail

top=$(cd "$(dirname "$0")/../.." && pwd)
build=$top/build/bench-library

cmake -S "$top" -B "$build" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
  -DBUILD_TESTING=OFF -DSPOOL_BUILD_DAEMON=OFF -DSPOOL_BUILD_BENCHMARKS=ON >&2
cmake --build "$build" --target library_benchmark >&2
if [[ ${1-} != --build-only ]]; then
  exec python3 "$top/tests/bench/library/compare.py" --programs "$build/bin" "$@"
fi
