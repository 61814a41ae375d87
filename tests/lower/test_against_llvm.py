"""The code that is timed on AMD's GPUs, against what LLVM's own back ends make of the same kernels.

Run as a program, it prints both sides for each kernel of a file.
"""

import re
import sys
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import mean

import pytest
from harness import execute, report

HERE = Path(__file__).parent
TARGETS = {
    "hd6950": ("r600--", "cayman"),
    "hd7950": ("amdgcn-mesa-mesa3d", "tahiti"),
    "rx6900xt": ("amdgcn-mesa-mesa3d", "gfx1030"),
}
SLOTS = 4
# libclc makes these exact on GCN, where AMD's own library has one instruction for each.
NATIVE = [
    "-Dnative_rsqrt=__builtin_amdgcn_rsqf",
    "-Dnative_recip=__builtin_amdgcn_rcpf",
    "-Dnative_exp2=__builtin_amdgcn_exp2f",
    "-Dnative_sqrt=__builtin_amdgcn_sqrtf",
]
# These only wait or group others. The model has scoreboards in their place.
WAITS = ("s_waitcnt", "s_nop", "s_clause", "s_inst_prefetch", "s_code_end")
# Of the control flow of a VLIW machine, these open a clause or pad.
HEADINGS = ("ALU", "TEX", "PAD", "Fetch")


@dataclass
class Code:
    instructions: int  # A VLIW bundle counts as one.
    registers: int
    slot_use: float = 0
    fetch_clauses: int = 0


def llvm_vliw(text: str, registers: int) -> Code:
    lines = [line.split(";")[0].strip() for line in text.splitlines()]
    lines = [line for line in lines if re.match(r"[A-Z]", line)]
    first_alu = next(i for i, line in enumerate(lines) if line.startswith("ALU clause"))
    others = [line for line in lines[:first_alu] if not line.startswith(HEADINGS)]
    slots = [line for line in lines[first_alu:] if not line.startswith(HEADINGS)]
    bundles = sum(" * " in line or line == "GROUP_BARRIER" for line in slots)
    clauses = sum(line.startswith("TEX") for line in lines)
    return Code(bundles + len(others), SLOTS * registers, len(slots) / bundles / SLOTS, clauses)


def by_llvm(source: Path, gpu: str) -> dict[str, Code]:
    target, processor = TARGETS[gpu]
    is_vliw = target == "r600--"
    listing = execute(
        *("clang-19", "-cl-std=CL1.2", "-O3", "-S", "-o-", "-nogpulib", source),
        *(f"--target={target}", f"-mcpu={processor}", *([] if is_vliw else NATIVE)),
        *("-Xclang", "-mlink-builtin-bitcode", "-Xclang", f"/usr/lib/clc/{processor}-{target}.bc"),
    ).stdout
    codes = {}
    for name, text in re.findall(r"^(\w+):(.*?)^\.Lfunc_end", listing, re.DOTALL | re.MULTILINE):
        if is_vliw:
            codes[name] = llvm_vliw(text, 1 + max(map(int, re.findall(r"\bT(\d\d?)\b", text))))
            continue
        words = re.findall(r"^\t((?:[sv]|ds|buffer|global|flat)_\w+)", text, re.MULTILINE)
        registers = re.search(r"\sworkitem_vgpr_count = (\d+)", text)[1]
        codes[name] = Code(sum(not word.startswith(WAITS) for word in words), int(registers))
    return codes


def slots_of(text: str) -> int:
    """LLVM gives an access to shared memory, and a barrier, a slot of a bundle."""
    in_a_slot = re.match(r"(ld|st|atom|red)\.(volatile\.)?shared|bar", text)
    return 1 if in_a_slot else sum(map(len, re.findall(r"\b([xyzw]+):", text)))


def by_warpglass(source: Path, gpu: str) -> dict[str, Code]:
    options = ["--gpu", gpu, "--details", "--advice", "estimated"]
    profile = report("profile", *options, sys.executable, HERE / "run_kernels.py", source)
    registers = {launch["symbol"]: launch["registers"] for launch in profile["launches"]}
    codes = {}
    for detail in profile["details"]:
        texts = [instruction["text"] for instruction in detail["instructions"]]
        filled = [slots for slots in map(slots_of, texts) if slots]
        kinds = "".join("F" if text.startswith("ld.global") else "-" for text in texts)
        name = detail["symbol"]
        slot_use = mean(filled) / SLOTS if filled else 0
        codes[name] = Code(len(texts), registers[name], slot_use, len(re.findall("F+", kinds)))
    return codes


def errors(source: Path, gpu: str) -> dict[str, float]:
    """Each is a mean over the kernels, without its sign."""
    ours, theirs = by_warpglass(source, gpu), by_llvm(source, gpu)
    assert ours.keys() == theirs.keys()
    pairs = [(ours[name], theirs[name]) for name in ours]
    for name in ours:
        sides = zip(astuple(ours[name]), astuple(theirs[name]), strict=True)
        print(f"{name:16}", *(f"{our:6.3g} /{their:<6.3g}" for our, their in sides))
    return {
        "instructions": mean(abs(a.instructions / b.instructions - 1) for a, b in pairs),
        "registers": mean(abs(a.registers - b.registers) for a, b in pairs),
        "slot_use": mean(abs(a.slot_use - b.slot_use) for a, b in pairs),
        "fetch_clauses": mean(abs(a.fetch_clauses - b.fetch_clauses) for a, b in pairs),
    }


@pytest.mark.parametrize("gpu", TARGETS)
def test_our_code_is_like_llvms(gpu):
    error = errors(HERE / "kernels.cl", gpu)
    assert error["instructions"] < 0.15
    assert error["registers"] < 5
    if gpu == "hd6950":
        assert error["slot_use"] < 0.10
        assert error["fetch_clauses"] < 0.5


if __name__ == "__main__":
    for each in sys.argv[2:] or TARGETS:
        print(each, errors(Path(sys.argv[1]), each))
