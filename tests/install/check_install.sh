#!/usr/bin/env bash
# Installs a build, moves the prefix, and checks it as a client and a packager would.
# Usage: check_install.sh BUILD_DIRECTORY [BINDIR LIBDIR INCLUDEDIR]
#        check_install.sh --in-place BUILD_DIRECTORY BINDIR LIBDIR INCLUDEDIR
# The second form checks what a package has installed already, in those absolute directories.
set -euo pipefail
export LC_ALL=C
unset DESTDIR

in_place=false
[[ $1 != --in-place ]] || { in_place=true; shift; }
build=$(cd "$1" && pwd)
here=$(cd "$(dirname "$0")" && pwd)
: "${CMAKE:=cmake}" "${CC:=cc}" "${CXX:=c++}" "${PKG_CONFIG:=pkg-config}"
read -ra cflags <<<"${CFLAGS:-}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/moved
bin=$prefix/${2:-bin} lib=$prefix/${3:-lib} include=$prefix/${4:-include}
if $in_place; then bin=$2 lib=$3 include=$4; fi

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# dynamic TAG_PATTERN FILE: the values of those entries of the dynamic section.
dynamic() { readelf -d "$2" | sed -nE "s/.*\(($1)\).*\[(.*)\]/\2/p"; }
exports() { nm -D --defined-only --with-symbol-versions "$1" | awk '$2 != "A" { print $3 }' | sort; }
pkg_config() { PKG_CONFIG_PATH=$lib/pkgconfig "$PKG_CONFIG" "$@"; }

# expect_answer PROGRAM [VARIABLE=VALUE...]: it prints its result and nothing else, in an otherwise empty environment.
expect_answer() {
  local output
  output=$(env -i "${@:2}" "$1" 2>&1) || fail "$1 failed: $output"
  [[ $output == "$(pkg_config --modversion tensorflow) 42" ]] || fail "$1 printed: $output"
}

check_libraries() {
  local name declared
  for name in libtensorflow libtensorflow_framework; do
    [[ $(dynamic SONAME "$lib/$name.so.2") == "$name.so.2" ]] || fail "the soname of $name"
    [[ -L $lib/$name.so && $lib/$name.so -ef $lib/$name.so.2 ]] || fail "the link $name.so"
    [[ $(readelf -V "$lib/$name.so.2") == *"Name: VERS_1.0"* ]] || fail "$name does not define VERS_1.0"
  done
  [[ $(dynamic NEEDED "$lib/libtensorflow_framework.so.2") == *libtensorflow.so.2* ]] || fail "the shim loads nothing"
  [[ $(dynamic NEEDED "$lib/libtensorflow.so.2") != *libcu* ]] || fail "the core needs a CUDA library"

  declared=$(find "$include" -name '*.h' -exec cat {} + | tr '\n' ' ' |
    grep -oE 'TF_CAPI_EXPORT [A-Za-z0-9_* ]+\(' | grep -oE '\b(TFE?|RN)_\w+\($' | sed 's/($/@@VERS_1.0/' |
    grep -v '^TF_InitKernel@' | sort) # a client defines that one
  diff <(echo "$declared") <(exports "$lib/libtensorflow.so.2") || fail "the exports (>) differ from the headers (<)"
  diff <(printf '%s\n' aligned_alloc calloc free malloc memalign posix_memalign realloc runnel_plugin_v1) \
    <(exports "$lib/runnel/librunnel_cpu.so") || fail "the CPU plug-in's exports (>)"
  ! readelf --relocs --wide "$lib/libtensorflow.so.2" | grep -E ' (TFE?|RN)_' || fail "another library could answer these"
}

check_run_paths() {
  local file path entry
  for file in "$bin/runnel" "$lib"/*.so.2 "$lib"/runnel/*.so; do
    path=$(dynamic 'RPATH|RUNPATH' "$file")
    [[ $path != *"$build"* && $path != *"$work"* ]] || fail "$file has the run path $path"
    [[ -z $path || :$path: != *::* ]] || fail "$file searches the current directory: $path"
    for entry in ${path//:/ }; do
      # A package's run path may name its final directory, which exists only once it is installed.
      if $in_place || [[ $entry == \$ORIGIN* ]]; then
        [[ -d ${entry/#\$ORIGIN/${file%/*}} ]] || fail "$file searches $entry, which does not exist"
      fi
    done
    [[ $(env -i "$(command -v ldd)" "$file") != *"not found"* ]] || fail "$file needs a library that it cannot find"
  done
  env -i "$bin/runnel" run "$here/../data/tf2_dense" >/dev/null || fail "the installed command"
}

# Debugging information is not read: it is meant to name the sources.
check_build_paths() {
  local file tree
  while read -r file; do
    strings --data "$file" >"$work/strings"
    for tree in "$build" "${here%/tests/install}"; do
      awk -v tree="$tree/" 'index($0, tree) == 1 { print; exit 1 }' "$work/strings" || fail "$file names $tree"
    done
  done < <(find "$bin/runnel" "$lib"/libtensorflow*.so.2 "$lib/runnel" -type f)
  ! grep -rF -e "$build/" -e "${here%/tests/install}/" "$lib/cmake/Runnel" "$lib"/pkgconfig/{tensorflow,runnel}.pc ||
    fail "a package file names the source or build tree"
}

check_selfcheck() { (cd "$work" && env -i "$bin/runnel" selfcheck) || fail "runnel selfcheck"; }

check_headers() {
  local header strict=(-fsyntax-only -pedantic-errors -Wall -Wextra -Werror -I"$include")
  while read -r header; do
    echo "#include <$header>
      int main(void) { return 0; }" >"$work/header.c"
    if [[ $header == *.h ]]; then
      "$CC" -std=c99 -Wstrict-prototypes "${strict[@]}" "$work/header.c" || fail "$header as C99"
      "$CXX" -std=c++11 "${strict[@]}" -x c++ "$work/header.c" || fail "$header as C++11"
    else
      "$CXX" -std=c++20 "${strict[@]}" -x c++ "$work/header.c" || fail "$header as C++20"
    fi
  done < <(find "$include" -type f -printf '%P\n')
}

check_pkg_config() {
  local module flags
  for module in tensorflow runnel; do
    read -ra flags <<<"$(pkg_config --cflags --libs "$module")"
    "$CC" "${cflags[@]}" "$here/consumer/consumer.c" "${flags[@]}" -o "$work/through_$module"
    expect_answer "$work/through_$module"
  done
}

check_static() {
  local flags strays
  strays=$(nm --extern-only --defined-only "$lib/libtensorflow.a" | awk 'NF == 3 && $3 !~ /^(TFE?|RN)_/')
  [[ -z $strays ]] || fail "libtensorflow.a defines $strays"
  read -ra flags <<<"$(pkg_config --static --cflags --libs tensorflow)"
  "$CC" "${cflags[@]}" -static "$here/consumer/consumer.c" "${flags[@]}" -o "$work/static" 2>"$work/log" ||
    fail "linking statically: $(cat "$work/log")"
  expect_answer "$work/static" RUNNEL_PLUGIN_DIR=/absent
}

check_custom_op() {
  local flags
  read -ra flags <<<"$(pkg_config --cflags --libs runnel)"
  "$CC" "${cflags[@]}" -shared -fPIC "$here/../../examples/custom_op.c" "${flags[@]}" -o "$work/custom_op.so"
  [[ $(exports "$work/custom_op.so") == *TF_InitKernel* ]] || fail "the example of a custom op has no entry point"
}

check_find_package() {
  "$CMAKE" -S "$here/consumer" -B "$work/consumer" -DRunnel_DIR="$lib/cmake/Runnel" >/dev/null
  "$CMAKE" --build "$work/consumer" >/dev/null
  expect_answer "$work/consumer/consumer"
}

# A program whose versioned symbols were all bound to libtensorflow_framework, as another build of TensorFlow can leave it.
check_shim() {
  mkdir "$work/other"
  exports "$lib/libtensorflow.so.2" | sed 's/\(.*\)@@.*/void \1(void) {}/' >"$work/other/stubs.c"
  echo 'VERS_1.0 { global: *; };' >"$work/other/map"
  "$CC" -shared -fPIC "$work/other/stubs.c" -Wl,-soname,libtensorflow_framework.so.2,--version-script="$work/other/map" \
    -o "$work/other/framework.so"
  "$CC" "${cflags[@]}" -I"$include" "$here/consumer/consumer.c" "$work/other/framework.so" -o "$work/through_shim"
  expect_answer "$work/through_shim" LD_LIBRARY_PATH="$lib"
}

if ! $in_place; then
  # Naming the component keeps the manifest of a real installation from being overwritten.
  "$CMAKE" --install "$build" --prefix "$work/original" --component Unspecified >/dev/null
  mv "$work/original" "$prefix"
fi
checks=(libraries run_paths build_paths selfcheck headers pkg_config custom_op find_package shim)
[[ ! -f $lib/libtensorflow.a ]] || checks+=(static)
for check in "${checks[@]}"; do
  "check_$check"
  echo "ok: $check"
done
