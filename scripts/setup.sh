#!/usr/bin/env bash
# Installs what is missing for a task: setup.sh build|test|lint|wheel|bench|fuzz.
# Debian's packages go in through apt; all else stays inside build/.
set -euo pipefail
cd "$(dirname "$0")/.."

toolkit=build/toolkit/nvidia/cu13

# Whether the system has a program, a <header> or a /file, or one of several that | separates.
has() {
  local choice
  for choice in ${1//|/ }; do
    case $choice in
      -) return ;;
      \<*) g++ -E -x c++ - <<<"#include $choice" &>/dev/null && return ;;
      /*) [[ -e $choice ]] && return ;;
      *) command -v "$choice" >/dev/null && return ;;
    esac
  done
  return 1
}

name_what_is_missing() {
  local package sign status=0
  while read -r package sign; do
    [[ $package == \#* ]] || has "${sign:-$package}" && continue
    ((status)) || echo "There is no apt here, so install these in your system's way:" >&2
    echo "  ${sign:-$package}, which Debian has in $package" >&2
    status=1
  done <"$1"
  return $status
}

install_packages() {
  local missing=() package _
  if ! command -v apt-get >/dev/null; then
    name_what_is_missing "$1"
    return
  fi
  while read -r package _; do
    [[ $package == \#* || $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done <"$1"
  ((${#missing[@]})) || return 0

  echo "Installing missing packages: ${missing[*]}"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { echo "As root, run: apt-get install ${missing[*]}" >&2; exit 1; }
    apt=(sudo "${apt[@]}")
  fi
  "${apt[@]}" update
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
}

install_python_packages() {
  local installed=build/venv/${1##*/}
  cmp -s "$1" "$installed" && return
  echo "Installing the Python packages of $1 into build/venv"
  [[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
  build/venv/bin/pip install --quiet --disable-pip-version-check --requirement "$1"
  cp "$1" "$installed"
}

install_toolkit() {
  local nvcc
  for nvcc in nvcc "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc"; do
    "$nvcc" --version 2>/dev/null | grep -q 'release 13\.' && return
  done
  [[ -e $toolkit/lib64 ]] || scripts/get-toolkit.sh build/toolkit
}

install_nvdisasm() {
  PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin:$toolkit/bin command -v nvdisasm >/dev/null ||
    scripts/get-toolkit.sh build/toolkit nvdisasm
}

case ${1:-} in
  build)
    install_packages scripts/packages.txt
    install_toolkit
    install_nvdisasm
    ;;
  bench)
    install_packages scripts/packages-bench.txt
    [[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
    ;;
  fuzz)
    install_packages scripts/packages-fuzz.txt
    ;;
  wheel)
    install_python_packages scripts/requirements-wheel.txt
    ;;
  test | lint)
    install_packages "scripts/packages-$1.txt"
    install_python_packages "scripts/requirements-$1.txt"
    [[ $1 == test ]] || build/venv/bin/python scripts/conda_environment.py build/actionlint actionlint
    ;;
  *)
    echo "usage: $0 build|test|lint|wheel|bench|fuzz" >&2
    exit 2
    ;;
esac
