"""Reads the programs in twins/, and what each is to be reported for."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness import nvcc

FOLDER = Path(__file__).parent / "twins"
# From the end of one case to the end of the next, which is a one-line body or a closing brace.
CASE = re.compile(r".*?^TWINS\((\w+)\) \{(?:[^\n]*\}|.*?^\})$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Twins:
    source: Path
    name: str
    kind: str
    lines: frozenset[int]

    def lines_of(self, finding: dict) -> set[int]:
        sides = [finding, finding.get("other", finding)] if self.kind == "race" else [finding]
        # OpenCL is given a program's text, and not its file.
        is_text = self.source.suffix == ".cl"
        return {side["line"] for side in sides if is_text or side["file"] == str(self.source)}

    def is_among(self, findings: list[dict]) -> bool:
        """Whether one finding has this kind and these lines, and no other is of a wrong kind."""
        # A read that races may also come before the write, and so find nothing there.
        allowed = {self.kind, "uninit"} if self.kind == "race" else {self.kind}
        lines = [self.lines_of(one) for one in findings if one["kind"] == self.kind]
        return self.lines in lines and {one["kind"] for one in findings} <= allowed


def flags_of(source: Path) -> list[str]:
    """A first line of `// nvcc:` gives more flags."""
    header = re.match(r"// nvcc: (.*)", source.read_text())
    flags = header[1].split() if header else []
    target = [] if any(flag.startswith("-gencode") for flag in flags) else ["-arch=sm_90"]
    return [*target, "-lineinfo", "-Xcompiler=-g1", *flags]


def program_of(source: Path) -> Path:
    return nvcc(source, *flags_of(source))


def cases_in(source: Path) -> list[Twins]:
    text = source.read_text()
    cases = []
    for case in CASE.finditer(text):
        marks = list(re.compile(r"// finds (\w+)").finditer(text, *case.span()))
        (kind,) = {mark[1] for mark in marks}
        after_code = [mark.start() for mark in marks if text[mark.start() - 1] != "\n"]
        lines = frozenset(text.count("\n", 0, start) + 1 for start in after_code)
        cases.append(Twins(source, case[1], kind, lines))
    return cases


ALL = [case for source in sorted(FOLDER.glob("*.cu")) for case in cases_in(source)]
