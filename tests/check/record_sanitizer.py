"""Runs the buggy twins under each of compute-sanitizer's tools, on a real GPU.

    python3 record_sanitizer.py > sanitizer_h100.csv

Programs that deadlock are left out, since they would hang the GPU.
"""

import csv
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from twin_cases import ALL, Twins, flags_of

TOOLS = ("memcheck", "initcheck", "racecheck", "synccheck")
SECONDS = 25


def verdict(program: Path, case: Twins, tool: str) -> str:
    """Warnings count as reports, as racecheck gives them for races inside a warp."""
    command = ["compute-sanitizer", f"--tool={tool}", str(program), case.name, "bug"]
    result = subprocess.run(
        ["timeout", "-s", "KILL", str(SECONDS), *command],
        capture_output=True,
        text=True,
        check=False,
    )
    summary = re.search(r"SUMMARY: (\d+)", result.stdout)
    if not summary:
        return "no result"
    return "reported" if int(summary[1]) else "silent"


def main() -> None:
    cases = [case for case in ALL if case.kind != "deadlock"]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(12) as pool:
        programs = {case.source: Path(folder, case.source.stem) for case in cases}
        builds = [
            ["nvcc", *flags_of(source), str(source), "-o", str(program)]
            for source, program in programs.items()
        ]
        list(pool.map(subprocess.check_call, builds))
        verdicts = pool.map(
            lambda case: [verdict(programs[case.source], case, tool) for tool in TOOLS], cases
        )
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(["case", "kind", *TOOLS])
        for case, row in zip(cases, verdicts, strict=True):
            writer.writerow([case.name, case.kind, *row])


if __name__ == "__main__":
    main()
