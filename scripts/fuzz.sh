#!/usr/bin/env bash
# Runs each fuzzer for a number of seconds. Corpora grow in build/fuzz/corpus.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:?usage: $0 SECONDS}
corpus=build/fuzz/corpus
mkdir -p $corpus/{channel,meter,perfetto,pytorch}
.venv/bin/python tests/fuzz/write_seeds.py $corpus

for target in channel meter perfetto pytorch; do
  log=build/fuzz/$target.log
  if ! "build/asan/tests/fuzz/${target}_fuzzer" -seed=1 -max_total_time="$seconds" -timeout=20 \
    -max_len=16384 -entropic_scale_per_exec_time=1 -artifact_prefix=build/fuzz/ \
    "$corpus/$target" >"$log" 2>&1; then
    tail -n 60 "$log"
    exit 1
  fi
  echo "$target: $(grep -a DONE "$log")"
done
