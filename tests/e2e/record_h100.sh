#!/usr/bin/env bash
# Records what the programs that are compared with an H100 print on one.
# usage: record_h100.sh FOLDER [PROGRAM...]   where a PROGRAM is, say, api/pools or blas_cases
set -euo pipefail
mkdir -p "$1/api"
out=$(realpath "$1")
shift
cd "$(dirname "$0")/programs"
[ $# -gt 0 ] || set -- api/*.cu blas_cases device_libraries
built=$(mktemp -d)

# cuBLAS also prints a line of its own about each bad argument.
run() { timeout -k 2 20 "$@" | sed '/\*\* On entry/d' || echo "failed with status $?"; }

record() {
  local program=$built/${1##*/}
  # shellcheck disable=SC2046
  nvcc -arch=sm_90 "$1.cu" -o "$program" -lcuda -lcublas -lcublasLt $(sed -n 's|^// nvcc: ||p' "$1.cu")
  if [[ $1 != api/* ]]; then
    run "$program"
    return
  fi
  nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
  for topic in $("$program"); do
    echo "# $topic"
    # Topics that count the card's free memory need it to themselves.
    (
      if [[ $topic == *_alone ]]; then flock 9; else flock --shared 9; fi
      run "$program" "$topic"
    ) 9>"$built/card"
  done
}

for name in "${@%.cu}"; do
  record "$name" >"$out/$name.h100.txt" &
done
wait
