"""Finds the `warpglass` program, and starts it."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn


class WarpglassError(Exception):
    """Warpglass could not do what was asked. The message says why."""


def executable() -> Path:
    """A wheel holds its prefix; any other prefix holds this module, in share/warpglass/python."""
    package = Path(__file__).absolute().parent
    prefix = package / "prefix"
    return (prefix if prefix.is_dir() else package.parents[3]) / "bin/warpglass"


def is_simulated() -> bool:
    """Whether this process runs under a `warpglass` command, and so sees a simulated GPU."""
    return "WARPGLASS_SESSION" in os.environ


def call(arguments: Sequence[object]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [executable(), *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def complaint(ended: subprocess.CompletedProcess[str]) -> WarpglassError:
    message = ended.stderr.strip().removeprefix("warpglass: ")
    return WarpglassError(message or f"warpglass ended with status {ended.returncode}")


def become(arguments: Sequence[str]) -> NoReturn:
    """Replaces this process with `warpglass ARGUMENTS`."""
    sys.stdout.flush()
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(executable(), ["warpglass", *arguments])


def main() -> NoReturn:
    become(sys.argv[1:])
