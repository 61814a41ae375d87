"""CuPy's modules that rest on NVIDIA's libraries."""

import sys
from pathlib import Path

from harness import warpglass


def test_cupy():
    program = Path(__file__).parent / "programs/arrays.py"
    assert warpglass("run", sys.executable, program).stdout == "PASS\n"
