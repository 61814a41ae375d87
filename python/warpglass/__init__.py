"""Run, check and profile GPU programs on a machine that has no GPU.

>>> warpglass.profile("saxpy.cu", gpu="a100").launches[0].time_ns
>>> with warpglass.check() as checked:  # in a process under `warpglass run`
...     kernel[blocks, threads](data)
"""

from warpglass.commands import check, compare, load, profile, run
from warpglass.launcher import WarpglassError, is_simulated
from warpglass.notebook import load_ipython_extension
from warpglass.results import Check, Comparison, Profile, Record, Result

__all__ = [
    "Check",
    "Comparison",
    "Profile",
    "Record",
    "Result",
    "WarpglassError",
    "check",
    "compare",
    "is_simulated",
    "load",
    "load_ipython_extension",
    "profile",
    "run",
]
