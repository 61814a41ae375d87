"""Has the simulator in this process record a stretch of its run apart."""

from __future__ import annotations

import ctypes
import functools
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from warpglass.launcher import SIMULATED_ENVIRONMENT, WarpglassError, call, is_simulated


@functools.cache
def simulator() -> ctypes.CDLL:
    if not is_simulated():
        raise WarpglassError(
            "this process has no simulated GPU; start it as: warpglass run python3 SCRIPT"
        )
    return ctypes.CDLL("libwarpglass.so")


def ask(function: str, *arguments: object) -> None:
    entry = getattr(simulator(), f"warpglass_{function}")
    entry.restype = ctypes.c_char_p
    if message := entry(*arguments):
        raise WarpglassError(os.fsdecode(message))


def recover() -> None:
    """Makes the GPU usable after a fault."""
    ask("recover")


class Excerpt:
    """Begins when it is made. Both ends wait for all the GPU's work."""

    def __init__(self, command: str, answers_for_problems: bool = False) -> None:
        simulator()
        self._command = command
        self._folder = tempfile.TemporaryDirectory(dir=SIMULATED_ENVIRONMENT["WARPGLASS_SESSION"])
        mode = "" if command == "run" else command
        folder = os.fsencode(self._folder.name)
        ask("begin_excerpt", folder, mode.encode(), ctypes.c_bool(answers_for_problems))

    def end(self) -> None:
        ask("end_excerpt")

    def is_empty(self) -> bool:
        """Whether there was nothing to record. A record that was lost still counts."""
        ledger = (Path(self._folder.name) / ".ledger").read_bytes()
        return ctypes.c_uint64.from_buffer_copy(ledger).value == 0

    def read(self, options: Sequence[str] = ()) -> subprocess.CompletedProcess[str]:
        """The JSON is on its standard output, and the text on its standard error."""
        arguments = [self._command, *options, "--excerpt", "--json", "-", self._folder.name]
        return call(arguments, SIMULATED_ENVIRONMENT)

    def close(self) -> None:
        self._folder.cleanup()
