#!/usr/bin/env bash
# Records what the programs here print with NVIDIA's libraries, which the loader must be able to
# find, on an H100. usage: record_h100.sh FOLDER
set -euo pipefail
mkdir -p "$1"
out=$(realpath "$1")
cd "$(dirname "$0")/programs"
parts=$(mktemp -d)
programs=(blas fourier generators networks solver sparse)

# A topic has a process of its own, so that a fault in one leaves the others alone.
for program in "${programs[@]}"; do
  number=10
  for topic in $(python3 "$program.py" --list); do
    number=$((number + 1))
    timeout -k 2 "${SECONDS_EACH:-60}" python3 -u "$program.py" "$topic" >"$parts/$program.$number" &
  done
done
wait
for program in "${programs[@]}"; do
  # The libraries also print a line of their own about each bad argument.
  cat "$parts/$program".* | grep -E '^# |\] =' >"$out/$program.h100.txt"
done
