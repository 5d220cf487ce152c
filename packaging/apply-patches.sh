#!/usr/bin/env bash
# Applies packaging/patches/series to the sources around this script. Arguments go to patch, such as --dry-run.
set -euo pipefail
cd "$(dirname "$0")/.."

while read -r name; do
  [[ -z $name || $name == \#* ]] || patch -p1 --force --fuzz=0 --no-backup-if-mismatch "$@" -i "packaging/patches/$name"
done <packaging/patches/series
