"""Finds the `warpglass` program, and starts it."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import PIPE, CompletedProcess, Popen
from typing import NoReturn

#: As it was at the start, since a test may clear it. `Popen` is bound above for the same reason.
SIMULATED_ENVIRONMENT = dict(os.environ) if "WARPGLASS_SESSION" in os.environ else {}


class WarpglassError(Exception):
    """Warpglass could not do what was asked. The message says why."""


def executable() -> Path:
    """A wheel holds its prefix; any other prefix holds this module, in share/warpglass/python."""
    package = Path(__file__).absolute().parent
    prefix = package / "prefix"
    return (prefix if prefix.is_dir() else package.parents[3]) / "bin/warpglass"


def is_simulated() -> bool:
    """Whether this process runs under a `warpglass` command, and so sees a simulated GPU."""
    return bool(SIMULATED_ENVIRONMENT)


def call(
    arguments: Sequence[object], environment: Mapping[str, str] | None = None
) -> CompletedProcess[str]:
    words = [str(word) for word in (executable(), *arguments)]
    with Popen(
        words, stdout=PIPE, stderr=PIPE, env=environment, encoding="utf-8", errors="replace"
    ) as process:
        try:
            said = process.communicate()
        finally:
            process.kill()
    return CompletedProcess(words, process.returncode, *said)


def complaint(ended: CompletedProcess[str]) -> WarpglassError:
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
