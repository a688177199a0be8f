#!/usr/bin/env bash
# Builds Spool with optimisation, and measures `command` beside xargs and GNU parallel, and process
# isolation beside Celery. Takes the options of daemon/processes.py, such as `--rows command`.
set -euo pipefail

cd "$(dirname "$0")/../.."
cmake --preset release >/dev/null
cmake --build --preset release --target spoold spool_cli >&2
# Debian's Celery is seen by its own interpreter only.
exec /usr/bin/python3 -B tests/bench/daemon/processes.py --build-dir build/release "$@"
