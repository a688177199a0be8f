# shellcheck shell=bash
# Sourced from the top of the checkout. Puts on PATH the tools that Debian lacks, or has only with
# a service attached (promtool), installing them from conda-forge into build/tools the first time.

tools=(buf=1.66.0 grpcurl=1.9.3 prometheus=2.34.0 ruff=0.16.9)
tools_dir=$PWD/build/tools

if [[ $(cat "$tools_dir/installed" 2>/dev/null) != "${tools[*]}" ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is not on PATH. It is needed to install ${tools[*]} from conda-forge;" \
      "install it and run this again. The tests alone need none of these: tests/run.sh" >&2
    exit 1
  fi
  rm -rf "$tools_dir"
  micromamba create --quiet --yes --prefix "$tools_dir/env" --channel conda-forge "${tools[@]}"
  # Only these are linked: on PATH, the environment's own programs would make CMake find its
  # libraries in place of Debian's.
  mkdir "$tools_dir/bin"
  ln -s "$tools_dir"/env/bin/{buf,grpcurl,promtool,ruff} "$tools_dir/bin"
  echo "${tools[*]}" >"$tools_dir/installed"
fi
PATH=$tools_dir/bin:$PATH
