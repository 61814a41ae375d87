#!/usr/bin/env bash
# What try_wheel.sh runs inside its root.
set -euxo pipefail
cd "$(dirname "$0")"

python3 -m venv "../my venv"
source "../my venv/bin/activate"
pip uninstall --quiet --yes warpglass
pip install --quiet "$(echo ./*.whl)[cuda]" pyopencl
warpglass doctor

try() {
  warpglass run --engine native "$@"
  warpglass check "$@"
  warpglass profile --json profile.json --html profile.html "$@" 2>&1 | grep Limiter
}

try banks.cu
python3 -c 'import warpglass; assert warpglass.load("profile.json").launches[0].code == "listing"'
compgen -G "$HOME/.cache/warpglass/native/*" >/dev/null
try python3 opencl_sum.py
warpglass trace --size 8

if python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
  pip install --quiet numba-cuda 'cuda-bindings==13.*' 'numpy<2.5'  # numba-cuda uses np.row_stack.
  try python3 numba_histogram.py
fi

tar -xzf ./*.tar.gz
./warpglass-*-linux-x86_64/bin/warpglass check python3 opencl_sum.py
