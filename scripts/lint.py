"""Checks formatting, types, the order of the layers, and clang-tidy's rules.

Usage: lint.py [--fix | --quick]

--fix only reformats, and --quick leaves out clang-tidy. clang-tidy takes seconds a file, so a file
is skipped if it has passed before with the same flags and the same headers.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "warpglass-lint"
# Measurements were recorded from these files as they are.
UNFORMATTED = ("workloads/reference/", "bench/speed/", "tests/cases/", "tests/e2e/released/")
# Only these flags bear on what a file means. All files then fit one precompiled header.
MEANINGFUL_FLAG = re.compile(r"-(D|I|isystem|idirafter).*")
COMMON_FLAGS = ["-std=c++20", "-DFMT_SHARED", "-w"]


def tracked(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    files = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [file for file in files if (ROOT / file).exists() and not file.startswith(UNFORMATTED)]


def succeeds(*command: str) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def python_tool(*arguments: str) -> bool:
    return succeeds(sys.executable, "-m", *arguments)


@cache
def includes_of(file: Path) -> list[Path]:
    names = re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE)
    candidates = (base / name for name in names for base in (ROOT / "src", ROOT, file.parent))
    return [candidate for candidate in candidates if candidate.is_file()]


def layers_flow_one_way() -> bool:
    listed = re.findall(r"set\(WARPGLASS_LAYERS ([^)]+)\)", (ROOT / "CMakeLists.txt").read_text())
    rank = listed[0].split().index
    breaches = [
        f"{file} includes {included.relative_to(ROOT)}, which is in a later layer"
        for file in tracked("src/*.cpp", "src/*.h")
        for included in includes_of(ROOT / file)
        if rank(included.relative_to(ROOT).parts[1]) > rank(Path(file).parts[1])
    ]
    print(*breaches, sep="\n", end="\n" if breaches else "")
    return not breaches


def fingerprint(source: Path, command: str) -> str:
    files, pending = {ROOT / ".clang-tidy"}, [source]
    while pending:
        if (file := pending.pop()) not in files:
            files.add(file)
            pending += includes_of(file)
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for file in sorted(files):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def flags_of(command: str) -> list[str]:
    words = shlex.split(re.sub(r" -(isystem|idirafter) ", r" -\1", command))
    return [*COMMON_FLAGS, *filter(MEANINGFUL_FLAG.fullmatch, words)]


def precompile_standard_headers() -> Path:
    """Parsing them would be a third of the work."""
    listed = (ROOT / "cmake/PrecompiledHeaders.cmake").read_text().split("standard_headers")[1]
    header = ROOT / "build/lint/standard.h"
    header.parent.mkdir(exist_ok=True)
    names = re.findall(r"<.+?>", listed.partition(")")[0])
    header.write_text("".join(f"#include {name}\n" for name in names))
    precompiled = header.with_suffix(".pch")
    command = ["clang++-22", *COMMON_FLAGS, "-fpch-instantiate-templates", "-xc++-header"]
    subprocess.run([*command, header, "-o", precompiled], check=True)
    return precompiled


def is_tidy(source: str, flags: list[str], precompiled: Path) -> bool:
    stamp = PASSED / fingerprint(Path(source), " ".join(flags))
    if stamp.exists():
        return True
    # Earlier versions also search the system's headers, which takes several times as long.
    tidy = ["clang-tidy-22", "--quiet", source, "--", *flags, "-include-pch", str(precompiled)]
    result = subprocess.run(tidy, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def all_tidy() -> bool:
    sources = {str(ROOT / file) for file in tracked("*.cpp")}
    compiled = json.loads((ROOT / "build/compile_commands.json").read_text())
    flags = {
        each["file"]: flags_of(each["command"]) for each in compiled if each["file"] in sources
    }
    precompiled = precompile_standard_headers()
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(lambda file: is_tidy(file, flags[file], precompiled), flags)))


def main(options: list[str]) -> bool:
    native = tracked("*.cpp", "*.h", "*.cu", "*.cuh")
    python = tracked("*.py")
    if "--fix" in options:
        return succeeds("clang-format-19", "-i", *native) and python_tool("ruff", "format", *python)
    # Scripts in different folders may have one name, so each folder is checked apart.
    typed: dict[Path, list[str]] = {}
    for file in python:
        if not file.startswith("tests/"):
            typed.setdefault(Path(file).parent, []).append(file)
    results = [
        layers_flow_one_way(),
        succeeds("clang-format-19", "--dry-run", "--Werror", *native),
        python_tool("ruff", "format", "--check", *python),
        python_tool("ruff", "check", *python),
        *(python_tool("mypy", *files) for files in typed.values()),
        succeeds("build/actionlint/bin/actionlint", "examples/workflow.yml"),
        "--quick" in options or all_tidy(),
    ]
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)
