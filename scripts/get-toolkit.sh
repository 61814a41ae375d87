#!/usr/bin/env bash
# Puts NVIDIA's CUDA 13 compiler, headers and libraries, from its own wheels on PyPI, under a
# folder: get-toolkit.sh FOLDER. nvcc is then FOLDER/nvidia/cu13/bin/nvcc. With `nvdisasm` after
# the folder it gets only that program, for a toolkit that came without it.
set -euo pipefail

folder=${1:?usage: $0 FOLDER [nvdisasm]}
install() {
  python3 -m venv "$folder/venv"
  "$folder/venv/bin/pip" install --quiet --disable-pip-version-check --upgrade --target "$@"
}

# pip would replace all of FOLDER/nvidia, so this one is installed apart and copied in.
echo "Installing NVIDIA's nvdisasm (5 MB) into $folder"
install "$folder/nvdisasm" 'nvidia-cuda-nvdisasm==13.5.76'

if [[ ${2:-} != nvdisasm ]]; then
  echo "Installing NVIDIA's CUDA 13 wheels (about 1 GB) into $folder"
  install "$folder" \
    'cuda-toolkit[nvcc,nvvm,crt,cudart,cccl,nvrtc,nvjitlink,cublas,curand,culibos,profiler,nvtx]==13.0.2'
  # The wheels leave out the names by which a linker finds libraries.
  for library in "$folder"/nvidia/cu13/lib/lib*.so.*; do
    name=${library##*/}
    ln -sf "$name" "$folder/nvidia/cu13/lib/${name%%.so.*}.so"
  done
  ln -sfn lib "$folder/nvidia/cu13/lib64"
fi

mkdir -p "$folder/nvidia/cu13/bin"
cp "$folder/nvdisasm/nvidia/cu13/bin/nvdisasm" "$folder/nvidia/cu13/bin"
