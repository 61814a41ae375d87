"""The programs of programs/api, and what each of their topics printed on an H100 or an H200."""

import re
from pathlib import Path

from harness import PROGRAMS, nvcc

RECORDED = Path(__file__).parent / "recorded"


def recorded_topics() -> dict[tuple[str, str], list[str]]:
    """The lines of each program and topic. What comes before the first topic names the card."""
    topics = {}
    for file in sorted((RECORDED / "api").glob("*.h[12]00.txt")):
        for section in ("\n" + file.read_text()).split("\n# ")[1:]:
            topic, *lines = section.splitlines()
            topics[file.name.split(".")[0], topic] = lines
    return topics


def build_api_program(name: str) -> Path:
    source = PROGRAMS / "api" / f"{name}.cu"
    flags = " ".join(re.findall(r"^// nvcc: (.*)$", source.read_text(), re.MULTILINE))
    return nvcc(source, "-arch=sm_90", "-lcuda", *flags.split())
