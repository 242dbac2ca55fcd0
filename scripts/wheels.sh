#!/usr/bin/env bash
# Leaves in dist/ a manylinux wheel for each Python given, or else for each of 3.10 to 3.13 that
# PATH or pyenv has. They share one build folder, so only the Python module is compiled again.
set -euo pipefail
cd "$(dirname "$0")/.."

pythons=("$@")
if (($# == 0)); then
  for version in 3.{10..13}; do
    for python in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python; do
      # pyenv puts commands on PATH that only refuse.
      if "$python" -c 'import ensurepip' 2>/dev/null; then
        pythons+=("$python")
        continue 2
      fi
    done
    echo "There is no Python $version, so it gets no wheel." >&2
  done
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for python in "${pythons[@]}"; do
  "$python" -m venv --clear "$work/venv"
  "$work/venv/bin/pip" wheel --disable-pip-version-check --no-deps --wheel-dir "$work" .
done
# This copies libsimdjson in, and fails if anything needs a newer glibc or libstdc++.
PATH=$PWD/.venv/bin:$PATH auditwheel repair --plat "manylinux_2_35_$(uname -m)" --wheel-dir dist \
  "$work"/*.whl
