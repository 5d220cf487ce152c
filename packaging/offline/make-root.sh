#!/usr/bin/env bash
# Unpacks packages of Debian sid into a new directory, from the mirror that this machine's apt already uses.
# Usage: make-root.sh DIRECTORY PACKAGE...
set -euo pipefail

root=$(realpath -m "$1")
state=$root.apt
shift

# shellcheck disable=SC2016  # apt expands the field
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -E '/debian/?$' | sed -n 1p)
rm -rf "$state"
mkdir -p "$state"/{lists/partial,cache/archives/partial,none}
touch "$state/status"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >"$state/sources.list"
cat >"$state/apt.conf" <<END
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/none";
Dir::State::Lists "$state/lists";
Dir::State::status "$state/status";
Dir::Cache "$state/cache";
END
apt-get -qq -c "$state/apt.conf" update
apt-get -qq -c "$state/apt.conf" install -y --download-only --no-install-recommends '?essential' passwd "$@"

mkdir -p "$root"/{proc,dev,tmp,root,source}
chmod 1777 "$root/tmp"
for directory in bin sbin lib lib64; do
  mkdir -p "$root/usr/$directory"
  ln -sfn "usr/$directory" "$root/$directory"
done
for archive in "$state"/cache/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$archive" | tar -x --keep-directory-symlink -C "$root"
done

# No maintainer script has run, so that no service starts. This is the part of their work that a build needs.
cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
for link in gcc:cc g++:c++ gawk:awk guile-3.0:guile; do
  ln -sfn "${link%:*}" "$root/usr/bin/${link#*:}"
done
chroot "$root" /sbin/ldconfig

# Written last, so it also marks the root as complete.
find "$state/cache/archives" -name '*.deb' -printf '%f\n' | sort >"$root/versions"
rm -rf "$state"
