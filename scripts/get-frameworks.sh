#!/usr/bin/env bash
# Installs JAX and conda-forge's two builds of PyTorch that hold PTX, about 20 GB.
set -euo pipefail

folder=${1:?usage: $0 FOLDER}
install() {
  CONDA_OVERRIDE_CUDA=12.9 build/venv/bin/python scripts/conda_environment.py "$folder/$1" pip "${@:2}"
  "$folder/$1/bin/python" -m pip install --quiet --disable-pip-version-check \
    transformers==4.46.3 expecttest ninja
}

install torch25 'python=3.11' 'pytorch ==2.5.1 cuda126_generic*'
install torch210 'python=3.13' 'pytorch ==2.10.0 cuda129*'
[[ -d $folder/jax ]] || build/venv/bin/pip install --quiet --disable-pip-version-check \
  --target "$folder/jax" jax{,lib,-cuda13-plugin,-cuda13-pjrt}==0.10.2
