#!/usr/bin/env bash
# Runs clang-tidy on every target, or on those whose path holds a given word, such as `probe`.
# Needs a configured build folder.
set -euo pipefail
cd "$(dirname "$0")/.."

# Clang takes a sixth less time on huge pages.
export GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000

# A target is one generated file that includes its sources.
sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build/compile_commands.json | grep -F -- "${1:-}" |
  xargs -d '\n' -P "$(nproc)" -n 1 clang-tidy-22 -p build --quiet

# The C headers are linted as C, where nothing asks for `using` or nullptr.
clang-tidy-22 --quiet --header-filter=. include/wattline/wattline.h -- -xc -std=c99 -Iinclude
