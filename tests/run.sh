#!/bin/bash
# Installs what is missing, builds, and runs the tests. Arguments go to ctest: tests/run.sh -R Sort
set -euo pipefail
cd "$(dirname "$0")/.."

deploy/install_packages.sh build test
cmake --preset dev
cmake --build --preset dev
ctest --preset dev --parallel "$(nproc)" "$@"
