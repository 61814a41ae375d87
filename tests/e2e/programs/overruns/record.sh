#!/usr/bin/env bash
# Records what these programs print on an H100: record.sh FOLDER.
set -euo pipefail
out=$(realpath "$1")
programs=$(realpath "$(dirname "$0")")
cd "$(mktemp -d)"

for name in reach depth reuse_tile; do
  nvcc -arch=sm_90 "$programs/$name.cu" -o $name &
done
wait
nvidia-smi --query-gpu=name,driver_version --format=csv,noheader >"$out/card.txt"
for name in reach depth; do
  ./$name | xargs -P 4 -L 1 timeout 20 ./$name | sort >"$out/$name.h100.txt"
done
./reuse_tile >"$out/reuse_tile.h100.txt"
