"""Writes the tables of docs/ptx.md from the table of instructions and the H100's recorded answers.

python3 document.py
"""

import re
from collections import defaultdict
from pathlib import Path

import answers
from forms import FAMILIES

ROOT = Path(__file__).resolve().parents[3]
PAGE = ROOT / "docs/ptx.md"
TABLE = ROOT / "src/ptx/instruction_table.inc"
MARKER = "<!-- The rest of this page is written by tests/exec/conformance/document.py. -->\n"
TYPE = re.compile(r"pred|(?:[bsuf]|bf|tf|e\dm)\d+(?:x2)?")


def opcodes(are_supported: bool) -> set[str]:
    rows = re.findall(r'^ROW\(\w+, "(\w+)", (\w+),', TABLE.read_text(), re.MULTILINE)
    return {name for name, family in rows if (family != "Unsupported") == are_supported}


def recorded_forms() -> dict[str, list[list[str]]]:
    """For each opcode, the suffixes of each case that an H100 answered."""
    forms = defaultdict(list)
    for family in FAMILIES.keys() - {"expression", "guarded"}:
        for name in answers.committed(family):
            opcode, *suffixes = name.split()[0].rstrip(",").split(".")
            # `wgmma` has hundreds of shapes, which differ in their number of columns.
            forms[opcode].append([re.sub(r"^m64n\d+", "m64nN", suffix) for suffix in suffixes])
    return forms


def listed(words: set[str]) -> str:
    return " ".join(f"`{word}`" for word in sorted(words))


def tables() -> str:
    forms = recorded_forms()
    total = sum(len(answers.committed(family)) for family in FAMILIES)
    lines = [
        "\n## Compared with an H100\n",
        f"The suite has {total:,} cases, counting sequences and guarded forms,"
        " which are not listed.\n",
        "| Instruction | Types | Modifiers | Cases |",
        "|---|---|---|--:|",
    ]
    for opcode in sorted(forms):
        suffixes = {suffix for form in forms[opcode] for suffix in form}
        types = set(filter(TYPE.fullmatch, suffixes))
        lines.append(
            f"| `{opcode}` | {listed(types)} | {listed(suffixes - types)} | {len(forms[opcode])} |"
        )
    others = opcodes(True) - forms.keys()
    lines += [
        "\n## Also supported\n",
        "These move data, direct threads or give hints.\n",
        listed(others),
    ]
    lines += ["\n## Refused\n", listed(opcodes(False))]
    return "\n".join(lines) + "\n"


def page() -> str:
    return PAGE.read_text().partition(MARKER)[0] + MARKER + tables()


if __name__ == "__main__":
    PAGE.write_text(page())
