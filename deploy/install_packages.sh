#!/bin/bash
# Installs whatever is missing from the given groups of packages.txt, through sudo unless run as
# root. With nothing missing it needs neither privileges nor a network.
set -euo pipefail

die() {
  echo "install_packages.sh: $*" >&2
  exit 1
}

list="$(dirname "$0")/packages.txt"
(($# > 0)) || die "name one or more groups of $list"
command -v apt-get >/dev/null ||
  die "this is for Debian 12; elsewhere, install what $list names and use cmake directly"

missing=()
for group in "$@"; do
  packages=$(sed -n "s/^$group  *//p" "$list")
  [[ -n $packages ]] || die "there is no group '$group' in $list"
  for package in $packages; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
done
((${#missing[@]} > 0)) || exit 0

if ((EUID != 0)); then
  command -v sudo >/dev/null || die "as root, run: $0 $*"
  exec sudo "$0" "$@"
fi

# Debian starts a package's service as it installs it, unless this hook says no.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
  trap 'rm -f "$policy"' EXIT
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod +x "$policy"
fi

echo "Installing ${missing[*]}"
apt-get update -q
DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${missing[@]}"
