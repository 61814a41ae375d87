"""The stand-ins answer as NVIDIA's libraries did on an H100. record_h100.sh made recorded/."""

import math
import re
import sys
from pathlib import Path

import pytest
from harness import warpglass

HERE = Path(__file__).parent
LINE = re.compile(r"(.*) \[(\S+)\] =(.*)")

# The real cuSOLVER takes this mistake without a word; the stand-in refuses it.
UNLIKE = {("Zgetrf with a short lda [0] = 3", "Zgetrf with a short lda [0] = 0")}


def agree(line: str, recorded: str) -> bool:
    """The tolerance is relative to the largest number of the line."""
    given, wanted = LINE.fullmatch(line), LINE.fullmatch(recorded)
    if line == recorded or not given or not wanted or given[1] != wanted[1]:
        return line == recorded
    values, expected = ([float(word) for word in match[3].split()] for match in (given, wanted))
    allowed = float(wanted[2]) * max(abs(value) for value in [1, *expected] if math.isfinite(value))
    return values == pytest.approx(expected, abs=allowed, nan_ok=True)


@pytest.mark.parametrize("recording", sorted(HERE.glob("recorded/*.txt")), ids=lambda f: f.stem)
def test_program(recording):
    program = HERE / "programs" / recording.name.replace(".h100.txt", ".py")
    lines = warpglass("run", sys.executable, program).stdout.splitlines()
    pairs = zip(lines, recording.read_text().splitlines(), strict=True)
    assert [pair for pair in pairs if not agree(*pair) and pair not in UNLIKE] == []
