#!/bin/bash
# Builds the image with buildah, with no Docker engine and no registry, and checks that its daemon,
# as a non-root PID 1, runs a job for a client outside it and exits 0 on SIGTERM. Needs root.
#
#   deploy/check_image.sh          builds localhost/spool and localhost/spool-sdk, and checks them
#   deploy/check_image.sh IMAGE    checks IMAGE and IMAGE-sdk, which buildah already has
set -euo pipefail
cd "$(dirname "$0")/.."

die() {
  echo "check_image.sh: $*" >&2
  exit 1
}

((EUID == 0)) || die "run this as root: it mounts images and makes namespaces"
deploy/install_packages.sh image

scratch=$(mktemp -d)
containers=()
# Killing the launcher would not do: a child that changes user no longer dies with its parent.
daemon_pid() { tr -d ' ' <"/proc/$launcher/task/$launcher/children"; }
clean_up() {
  [[ -z ${launcher-} ]] || { kill -KILL "$(daemon_pid)" && wait "$launcher"; } 2>/dev/null || :
  ((${#containers[@]} == 0)) || buildah rm "${containers[@]}" >/dev/null
  rm -rf "$scratch"
}
trap clean_up EXIT

# Makes a container of an image, and sets $container and $root.
new_container() {
  container=$(buildah from --pull-never "$1")
  containers+=("$container")
  root=$(buildah mount "$container")
}

image=${1:-localhost/spool}
if (($# == 0)); then
  base=localhost/spool-base
  if ! buildah inspect --type image "$base" >/dev/null 2>&1; then
    mmdebstrap --variant=minbase bookworm "$scratch/base.tar"
    new_container scratch
    buildah add --quiet "$container" "$scratch/base.tar" /
    buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
    buildah commit --quiet "$container" "$base"
  fi
  # Only Docker's format keeps the health check.
  build=(buildah bud --isolation chroot --pull-never --layers --format docker --build-arg BASE="$base")
  "${build[@]}" --tag "$image" .
  "${build[@]}" --tag "$image-sdk" --target sdk .
fi

# Everything about the run comes from the image's own configuration.
config() { buildah inspect --type image "$image" | jq -er ".Docker.config | $1"; }
user=$(config .User)
mapfile -t environment < <(config '.Env[]')
mapfile -t entry_point < <(config '.Entrypoint[]')
mapfile -t health_check < <(config '.Healthcheck.Test[1:][]')
[[ $user =~ ^[1-9][0-9]*:[0-9]+$ ]] || die "the user '$user' is not numeric and non-root"
((${#health_check[@]} > 0)) || die "the image has no health check"

new_container "$image"
client_root=$root
new_container "$image"
in_image=(env -i "${environment[@]}" chroot --userspec="$user" "$root")

# A network of its own lets the daemon take its usual ports, out of anyone else's reach.
unshare --net --pid --fork --mount-proc="$root/proc" "${in_image[@]}" "${entry_point[@]}" &
launcher=$!
tries=0
until "${in_image[@]}" "${health_check[@]}" >/dev/null 2>&1; do
  kill -0 "$launcher" 2>/dev/null || die "the daemon exited"
  ((++tries < 300)) || die "the health check did not pass in 30 s"
  sleep 0.1
done
daemon=$(daemon_pid)
grep -qP '^NSpid:.*\t1$' "/proc/$daemon/status" || die "the daemon is not PID 1"
grep -qP "^Uid:\t${user%:*}\t" "/proc/$daemon/status" || die "the daemon does not run as $user"
echo "ok: healthy, as PID 1 and user $user"

in_network=(nsenter --target "$daemon" --net)
"${in_network[@]}" ip link set lo up
# The client shares no file with the daemon, and has only the address and the credentials.
client() {
  "${in_network[@]}" env -i SPOOL_ADDR=127.0.0.1:7070 "SPOOL_CREDENTIALS=$1" \
    "$(command -v chroot)" --userspec=65534:65534 "$client_root" /usr/local/bin/spool "${@:2}"
}
credentials=$("${in_image[@]}" spool credentials)
[[ $(client "$credentials" run default sha256 - <Dockerfile) == "$(sha256sum <Dockerfile | cut -c 1-64)" ]] ||
  die "the client did not get the right digest"
[[ $(client "$credentials" run default gzip hello | gzip -d) == hello ]] || die "gzip did not work"
! client "" run default echo hello 2>/dev/null || die "a client without credentials was served"
echo "ok: serves a client that has the credentials, and no other"

# shellcheck source=tests/package/tutorial.sh
source tests/package/tutorial.sh
daemon_root=$root
new_container "$image-sdk"
mkdir -p "$root/src"
tutorial_files "$root/src"
tutorial_step 1 buildah run --isolation chroot "$container" --
cp "$root/src/build/primes.so" "$daemon_root/plugins"
"${in_image[@]}" spool plugin reload
tutorial_step 2 "${in_image[@]}"
echo "ok: runs the tutorial's plugin, built in the sdk stage"

kill -TERM "$daemon"
timeout 10 tail --pid "$daemon" -f /dev/null || die "the daemon outlived SIGTERM by 10 s"
wait "$launcher" || die "the daemon exited with status $? on SIGTERM"
launcher=
echo "ok: exits 0 on SIGTERM"
