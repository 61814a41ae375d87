"""The commands as functions.

A keyword is an option: `gpu="a100"` is `--gpu a100`, `strict=True` is `--strict`, a list repeats
the option, and `set={"units": 64}` is `--set units=64`.
"""

from __future__ import annotations

import argparse
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from warpglass.launcher import WarpglassError, call, complaint
from warpglass.results import AnyResult, Check, Comparison, Profile, Result


def as_list(value: object) -> Sequence[object]:
    return value if isinstance(value, (list, tuple, range)) else [value]


def words_of(options: Mapping[str, object]) -> list[str]:
    words = []
    for key, value in options.items():
        option = "--" + key.replace("_", "-")
        if isinstance(value, Mapping):
            value = [
                f"{name}={','.join(map(str, as_list(figures)))}" for name, figures in value.items()
            ]
        if value is True:
            words.append(option)
        elif value is not False and value is not None:
            words += [f"{option}={one}" for one in as_list(value)]
    return words


def execute(result: AnyResult, options: Sequence[str], program: Sequence[object]) -> AnyResult:
    """A program that fails is a result, with its `outcome`. Only a missing report is an error."""
    details = ["--details"] if isinstance(result, Profile) else []
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "report.json"
        ended = call([result.command_name, *details, *options, "--json", saved, "--", *program])
        result.stdout = ended.stdout
        result._take(saved.read_text("utf-8") if saved.exists() else "", ended)
    # The last --json is the one that the command writes.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--json")
    if path := parser.parse_known_args(options)[0].json:
        result._report("--json", path)
    return result


def execute_or_await(
    result: AnyResult, program: Sequence[object], options: Mapping[str, object]
) -> AnyResult:
    if program:
        return execute(result, words_of(options), program)
    if options:
        raise WarpglassError("a `with` block takes no options; give them to `warpglass run`")
    return result


def run(*program: object, **options: object) -> Result:
    """Runs a .cu file, an executable or any command, given as its words."""
    return execute(Result(), words_of(options), program)


def profile(*program: object, **options: object) -> Profile:
    """Profiles a program or, with none, the launches of a `with` block."""
    return execute_or_await(Profile(), program, options)


def check(*program: object, **options: object) -> Check:
    """Checks a program or, with none, the work of a `with` block."""
    return execute_or_await(Check(), program, options)


def compare(*program: object, **options: object) -> Comparison:
    """Profiles a program on several GPUs or settings, as in `gpu=["a100", "h100"]`."""
    return execute(Comparison(), words_of(options), program)


def load(path: str | os.PathLike[str]) -> Result:
    """Reads what `--json` saved, in this release or an earlier one."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "report.json"
        ended = call(["report", "--json", saved, "--", os.fspath(path)])
        if ended.returncode != 0:
            raise complaint(ended)
        document = saved.read_text("utf-8")
    keys = json.loads(document).keys()
    kinds = [kind for kind in (Profile, Check, Comparison) if kind._rows_key in keys]
    result = (kinds[0] if kinds else Result)()._take(document, ended)
    result.text = ended.stdout
    return result
