"""The `%%warpglass` cell of Jupyter."""

from __future__ import annotations

import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

from warpglass.commands import execute
from warpglass.launcher import WarpglassError
from warpglass.results import Check, Comparison, Profile, Result

KINDS = {kind.command_name: kind for kind in (Result, Profile, Check, Comparison)}


def run_cell(line: str, cell: str) -> Result | None:
    """%%warpglass [run|profile|check|compare] [OPTIONS] [-- ARGUMENTS]

    Compiles the cell as CUDA, runs it, and shows the report. The default is `profile`.
    """
    from IPython.core.error import UsageError

    words = shlex.split(line)
    kind = KINDS[words.pop(0)] if words and words[0] in KINDS else Profile
    split = words.index("--") if "--" in words else len(words)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "cell.cu"
        # The blank line stands for the magic, so that lines have the numbers that Jupyter shows.
        source.write_text("\n" + cell, "utf-8")
        try:
            result = execute(kind(), words[:split], [source, *words[split + 1 :]])
        except WarpglassError as error:
            raise UsageError(str(error).replace(f"{folder}/", "")) from None
    result.command[0] = source.name
    print(result.stdout, end="")
    if kind is Result or result.outcome not in ("ok", "findings"):
        print(result.text.replace(f"{folder}/", ""), end="", file=sys.stderr)
    return None if kind is Result else result


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext warpglass` calls."""
    shell.register_magic_function(run_cell, "cell", "warpglass")
