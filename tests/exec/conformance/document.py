"""Writes the tables of docs/ptx.md from the executor's dispatch and the H100's recorded answers.

python3 document.py
"""

import re
from collections import defaultdict
from pathlib import Path

import answers
from forms import FAMILIES

ROOT = Path(__file__).resolve().parents[3]
PAGE = ROOT / "docs/ptx.md"
DISPATCHES = ("src/exec/movement/decode.cpp", "src/exec/arithmetic/isa.cpp")
MARKER = "<!-- The rest of this page is written by tests/exec/conformance/document.py. -->\n"
TYPE = re.compile(r"pred|(?:[bsuf]|bf|tf|e\dm)\d+(?:x2)?")


def dispatched_opcodes() -> dict[str, str]:
    """For each opcode, why it is refused, or nothing if it runs."""
    refusals = {}
    for file in DISPATCHES:
        text = (ROOT / file).read_text().partition("switch (decoder.opcode())")[2]
        for labels, action in re.findall(r"((?:case [\w:]+:\s*)+)([^;]*);", text):
            reason = re.search(r'refuse\(\s*"(.*)"', action)
            for name in re.findall(r"(\w+):(?!:)", labels):
                refusals[name.lower()] = reason[1] if reason else ""
    return dict(sorted(refusals.items()))


def recorded_forms() -> dict[str, list[list[str]]]:
    """For each opcode, the suffixes of each case that an H100 answered."""
    forms = defaultdict(list)
    for family in FAMILIES.keys() - {"expression", "guarded"}:
        for name in answers.committed(family):
            opcode, *suffixes = name.split()[0].rstrip(",").split(".")
            forms[opcode].append(suffixes)
    return forms


def listed(words: set[str]) -> str:
    return " ".join(f"`{word}`" for word in sorted(words))


def tables() -> str:
    opcodes, forms = dispatched_opcodes(), recorded_forms()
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
    others = {opcode for opcode, refusal in opcodes.items() if not refusal} - forms.keys()
    lines += [
        "\n## Also supported\n",
        "These move data, direct threads or give hints.\n",
        listed(others),
    ]
    lines += ["\n## Refused\n", "| Instructions | Message |", "|---|---|"]
    for reason in sorted(set(opcodes.values()) - {""}):
        lines.append(
            f"| {listed({name for name in opcodes if opcodes[name] == reason})} | {reason} |"
        )
    return "\n".join(lines) + "\n"


def page() -> str:
    return PAGE.read_text().partition(MARKER)[0] + MARKER + tables()


if __name__ == "__main__":
    PAGE.write_text(page())
