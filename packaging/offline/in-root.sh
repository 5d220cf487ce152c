#!/usr/bin/env bash
# Runs a command in a root from make-root.sh, with no network, SOURCES at /source, and a guix-daemon that ends with it.
# Usage: in-root.sh ROOT SOURCES COMMAND...
set -euo pipefail

enter() {
  local root=$1 sources=$2
  mount --make-rprivate /
  mount --bind "$root" "$root"
  mount -t proc proc "$root/proc"
  mount --rbind /dev "$root/dev"
  mount --bind "$sources" "$root/source"
  cd "$root"
  mkdir -p .outside
  pivot_root . .outside
  cd /source
  hash -r
  umount --lazy /.outside
  exec env -i HOME=/root USER=root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin bash packaging/offline/in-root.sh --serve "${@:3}"
}

serve() {
  local socket=/var/guix/daemon-socket/socket
  ip link set lo up
  if ! getent group _guixbuild >/dev/null; then
    groupadd --system _guixbuild
    useradd --system -g _guixbuild -G _guixbuild -d /var/empty -s /usr/sbin/nologin _guixbuilder
  fi
  rm -f "$socket"
  # Builds must see this root's /usr, which the daemon's own chroot would hide.
  guix-daemon --build-users-group=_guixbuild --no-substitutes --no-offload --discover=no --disable-chroot \
    2>/tmp/guix-daemon.log &
  for _ in {1..300}; do
    [[ -S $socket ]] || sleep 0.1
  done
  GUIX_BUILD_OPTIONS="--no-substitutes --no-grafts --no-offload" "$@"
}

case $1 in
  --enter) enter "${@:2}" ;;
  --serve) serve "${@:2}" ;;
  *) exec unshare --mount --net --pid --fork --kill-child bash "$0" --enter "$(realpath "$1")" "$(realpath "$2")" "${@:3}" ;;
esac
