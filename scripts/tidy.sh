#!/usr/bin/env bash
# Runs clang-tidy on every target, or on those whose path holds a given word, such as `probe`.
# Needs a configured build folder.
set -euo pipefail
cd "$(dirname "$0")/.."

# Clang takes a sixth less time on huge pages.
export GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000

# The libraries' headers that most targets include are parsed once. These flags must agree.
mkdir -p build/tidy
precompile() {
  printf '#include <%s>\n' "${@:2}" >"build/tidy/$1.h"
  clang++-22 -x c++-header -std=c++20 -O0 -fPIC -DNDEBUG -DGTEST_HAS_PTHREAD=1 -fvisibility=hidden \
    -fvisibility-inlines-hidden -fpch-instantiate-templates -w "build/tidy/$1.h" -o "build/tidy/$1.pch"
}
standard=(algorithm chrono cmath deque filesystem functional map memory mutex ranges set span thread
  unordered_map variant vector)
precompile layer "${standard[@]}"
precompile test "${standard[@]}" random gtest/gtest.h rapidcheck/gtest.h

tidy() {
  local options=("--extra-arg="{-O0,-fPIC,-include-pch})
  case ${1#"$PWD"} in
    /build/src/*_test.dir/*.cxx) options+=("--extra-arg=$PWD/build/tidy/test.pch") ;;
    /build/src/*.cxx | /build/bench/*.cxx) options+=("--extra-arg=$PWD/build/tidy/layer.pch") ;;
    *) options=() ;;
  esac
  clang-tidy-22 -p build --quiet "${options[@]}" "$1"
}
export -f tidy

# A target is one generated file that includes its sources.
# shellcheck disable=SC2016
sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build/compile_commands.json | grep -F -- "${1:-}" |
  xargs -d '\n' -P "$(nproc)" -n 1 bash -c 'tidy "$1"' -

# The C headers are linted as C, where nothing asks for `using` or nullptr.
clang-tidy-22 --quiet --header-filter=. include/wattline/wattline.h -- -xc -std=c99 -Iinclude
