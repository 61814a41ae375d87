"""CuPy's modules that rest on NVIDIA's libraries, and JAX."""

import os
import sys
from pathlib import Path

from harness import BUILD, warpglass

FRAMEWORKS = Path(os.environ.get("WARPGLASS_FRAMEWORKS", BUILD / "frameworks"))
PROGRAMS = Path(__file__).parent / "programs"


def test_cupy():
    assert warpglass("run", sys.executable, PROGRAMS / "arrays.py").stdout == "PASS\n"


def test_jax():
    path = {"PYTHONPATH": FRAMEWORKS / "jax"}
    assert warpglass("run", sys.executable, PROGRAMS / "transforms.py", env=path).stdout == "PASS\n"
