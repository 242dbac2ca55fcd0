#!/usr/bin/env bash
# Installs what one kind of work needs on Debian 12, and does nothing if it is all there.
#   scripts/setup.sh build|test|package|check|frameworks|vllm|deploy|bench
set -euo pipefail
cd "$(dirname "$0")/.."

as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")

is_debian() {
  command -v dpkg-query >/dev/null && return
  echo "This is not Debian, so make sure that you have the equivalents of: $*" >&2
  return 1
}

install_packages() {
  local missing=() package
  is_debian "$@" || return 0
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# For servers, since installing one would make it a service of this machine.
unpack_packages() {
  local place=$1 package
  shift
  [[ ! -e $place/unpacked ]] && is_debian "$@" || return 0
  mkdir -p "$place"
  "${as_root[@]}" apt-get update -qq
  (cd "$place" && apt-get download -qq "$@")
  for package in "$place"/*.deb; do dpkg-deb --extract "$package" "$place"; done
  touch "$place/unpacked"
}

# Installs requirements/NAME.txt into a virtual environment, or alone into another folder.
install_requirements() {
  local name=$1 place=$2 venv=${3:-.venv}
  local stamp=$place/$name.installed
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  cmp -s "requirements/$name.txt" "$stamp" && return
  local options=()
  [[ $place == "$venv" ]] || options=(--no-deps --upgrade --target "$place")
  "$venv/bin/pip" install --quiet --disable-pip-version-check "${options[@]}" \
    -r "requirements/$name.txt"
  cp "requirements/$name.txt" "$stamp"
}

case ${1:-} in
  build)
    install_packages ca-certificates ccache cmake g++ ninja-build python3 python3-dev python3-venv \
      libcli11-dev libdeflate-dev libeigen3-dev libfmt-dev libgtest-dev libiberty-dev \
      libprotozero-dev librapidcheck-dev libsimdjson-dev nlohmann-json3-dev zlib1g-dev \
      libcpp-httplib-dev libncurses-dev libssl-dev pkgconf \
      ocl-icd-opencl-dev opencl-c-headers pocl-opencl-icd
    install_requirements nvidia .cache/nvidia
    install_requirements nanobind .cache/nanobind
    ;;
  test)
    install_packages chromium-headless-shell clpeak nodejs openssl systemd time tmux
    unpack_packages .cache/prometheus prometheus
    install_requirements test .venv
    install_requirements perfetto .cache/perfetto
    ;;
  package)
    install_packages git
    install_requirements package .venv
    ;;
  frameworks)
    install_requirements frameworks .cache/frameworks .cache/frameworks
    ;;
  vllm)
    install_requirements vllm .cache/vllm .cache/vllm
    ;;
  deploy)
    install_packages bubblewrap iproute2 libhwloc15 libnuma1 openssl
    install_requirements deploy .cache/deploy
    [[ -d .cache/kubernetes ]] || micromamba create --quiet --yes \
      --prefix "$PWD/.cache/kubernetes" -c conda-forge etcd kubernetes-server=1.34.3
    unpack_packages .cache/slurm slurm-client slurm-wlm-basic-plugins slurmctld slurmd
    ;;
  bench)
    install_packages prometheus-cpp-dev
    install_requirements hta .cache/hta .cache/hta
    # Debian 12 has no Tracy. Without it, the benchmark of spans says that it is missing.
    if [[ ! -d .cache/tracy ]] && command -v micromamba >/dev/null; then
      micromamba create --quiet --yes --no-deps --prefix "$PWD/.cache/tracy" -c conda-forge \
        tracy-profiler-client=0.13.1 || echo "Tracy could not be installed" >&2
    fi
    ;;
  check)
    install_packages clang-19 clang-22 clang-format-19 clang-tidy-22 git libclang-rt-19-dev lld-19 \
      shellcheck
    install_requirements lint .venv
    ;;
  *)
    echo "usage: $0 build|test|package|check|frameworks|vllm|deploy|bench" >&2
    exit 2
    ;;
esac
