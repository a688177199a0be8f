# shellcheck shell=bash
# Follows docs/tutorial.md, so that the page itself is what is tested. To be sourced.

tutorial=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../docs/tutorial.md")

# The lines of the Nth block of a language.
tutorial_block() {
  awk -v fence="\`\`\`$1" -v n="${2:-1}" '/^```$/ {on = 0} on; $0 == fence && ++seen == n {on = 1}' \
    "$tutorial"
}

# Writes the tutorial's files into a directory.
tutorial_files() {
  tutorial_block cpp >"$1/primes.cc"
  tutorial_block cmake >"$1/CMakeLists.txt"
  tutorial_block toml >"$1/spool.toml"
}

# tutorial_step N [WRAPPER...] runs the commands of the Nth console block, and compares their output
# with the page's.
tutorial_step() {
  local output expected
  output=$("${@:2}" bash -ec "$(tutorial_block console "$1" | sed -n 's/^\$ //p')")
  expected=$(tutorial_block console "$1" | sed '/^\$ /d')
  diff <(echo "$output") <(echo "$expected")
}
