#!/bin/bash
# Runs every linter, even after one has failed. Arguments narrow it to some paths: .ci/lint.sh core
set -euo pipefail
cd "$(dirname "$0")/.."

deploy/install_packages.sh build test bench lint
# shellcheck source=.ci/tools.sh
source .ci/tools.sh

paths=("$@")
failed=()

# lint PATTERN COMMAND... gives the files that match to `xargs COMMAND...`.
lint() {
  local pattern=$1
  shift
  echo "-- $*"
  git ls-files --cached --others --exclude-standard -- "${paths[@]}" | { grep -E "$pattern" || :; } |
    xargs --no-run-if-empty --delimiter '\n' "$@" || failed+=("$*")
}

lint '\.(h|c|cc)$' clang-format-19 --dry-run --Werror
lint '\.sh$|^\.ci/run$' shellcheck --external-sources
lint '\.py$' ruff check --quiet
lint '\.py$' ruff format --diff --quiet
buf lint proto || failed+=("buf lint")
buf format --diff --exit-code proto || failed+=("buf format")

cmake --preset lint >/dev/null
cmake --build --preset lint
# One command for each file, without the flag that only GCC knows.
mkdir -p build/lint/tidy
jq 'unique_by(.file) | map(.command |= sub(" -fno-gnu-unique"; ""))' \
  build/lint/compile_commands.json >build/lint/tidy/compile_commands.json
# The build's -Werror is for GCC's warnings; clang's are not among the checks. The include paths are
# for tests/package, whose projects are built against an install and so have no commands here.
lint '\.(c|cc)$' --max-args 1 --max-procs "$(nproc)" \
  clang-tidy-19 -p build/lint/tidy --quiet --extra-arg=-w --extra-arg=-fno-caret-diagnostics \
  --extra-arg="-I$PWD/core/include" --extra-arg="-I$PWD/server/plugins/sdk" \
  --extra-arg="-I$PWD/client/cpp/include"

if ((${#failed[@]} > 0)); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
