import sys

import pytest
from harness import BUILD, TOOLKIT

MODULE = BUILD / "share/warpglass/python"
sys.path.insert(0, str(MODULE))


@pytest.fixture
def environment():
    return {
        "PYTHONPATH": MODULE,
        "CUDA_PATH": TOOLKIT,
        "CUPY_CACHE_IN_MEMORY": 1,
        "PYTHONDONTWRITEBYTECODE": 1,
    }
