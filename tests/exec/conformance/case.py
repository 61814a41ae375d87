"""A conformance case: a few lines of PTX, and the kernel that feeds them and saves the results."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import values
from image import Image
from tensor import Tensor

HEADER = ".version 9.0\n.target sm_90a\n.address_size 64\n"
SCRATCH_BYTES = 32768
SLOT_BYTES = 8


@dataclass(frozen=True)
class Case:
    """`body` reads a0, a1... and writes d0, d1..., in blocks of one warp by default.

    It may also use `thread` (its index in the grid), `scratch` (seeded global memory), `image`
    (a texture or surface object, or the address of a tensor map), and the temporaries x0-x3
    (32 bits), y0-y3 (64) and p0-p3.
    """

    name: str
    body: str
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    threads: int = 2048
    style: str = "edges"
    keeps_scratch: bool = False
    image: Image | None = field(default=None)
    tensor: Tensor | None = None
    block: int = values.WARP
    cluster: int = 1

    def renamed(self, name: str) -> "Case":
        return replace(self, name=name)

    def input_bytes(self) -> bytes:
        return values.columns(self.inputs, self.threads, self.style)

    def output_size(self) -> int:
        return sum(register_bytes(kind) for kind in self.outputs) * self.threads

    def kernel(self, name: str) -> str:
        directive = f".explicitcluster .reqnctapercluster {self.cluster}" * (self.cluster > 1)
        lines = [PROLOGUE.format(name=name, directive=directive, block=self.block)]
        for index, kind in enumerate(self.inputs):
            lines.append(load(f"a{index}", kind, index * self.threads * SLOT_BYTES))
        lines += [f".reg .{register_type(kind)} d{i};" for i, kind in enumerate(self.outputs)]
        lines.append(self.body)
        offset = 0
        for index, kind in enumerate(self.outputs):
            lines.append(store(f"d{index}", kind, offset))
            offset += register_bytes(kind) * self.threads
        return "\n".join(lines) + "\nret;\n}\n"


PROLOGUE = """.visible .entry {name}(.param .u64 in_, .param .u64 out_, .param .u64 scratch_,
.param .u64 image_) {directive} {{
.reg .b64 in, out, scratch, image, slot, y<4>; .reg .b32 thread, x<4>; .reg .pred p<4>;
ld.param.u64 in, [in_]; ld.param.u64 out, [out_];
ld.param.u64 scratch, [scratch_]; ld.param.u64 image, [image_];
mov.u32 x0, %ctaid.x; mov.u32 x1, %tid.x; mad.lo.u32 thread, x0, {block}, x1;
mad.wide.u32 in, thread, 8, in;"""


def module_text(cases: list[Case]) -> str:
    """The kernel of case N is called kN."""
    return HEADER + "".join(case.kernel(f"k{index}") for index, case in enumerate(cases))


def register_bytes(kind: str) -> int:
    return max(values.bits_of(kind) // 8, 2)


def register_type(kind: str) -> str:
    return "pred" if kind == "pred" else f"b{8 * register_bytes(kind)}"


def load(name: str, kind: str, offset: int) -> str:
    declaration = f".reg .{register_type(kind)} {name};"
    if kind == "pred":
        return f"{declaration} ld.global.b32 x0, [in+{offset}]; setp.ne.b32 {name}, x0, 0;"
    return f"{declaration} ld.global.{register_type(kind)} {name}, [in+{offset}];"


def store(name: str, kind: str, offset: int) -> str:
    address = f"mad.wide.u32 slot, thread, {register_bytes(kind)}, out;"
    if kind == "pred":
        return f"{address} selp.b32 x0, 1, 0, {name}; st.global.b16 [slot+{offset}], x0;"
    return f"{address} st.global.{register_type(kind)} [slot+{offset}], {name};"


def expand(pattern: str) -> list[str]:
    """Every spelling of a pattern such as `add[|.sat].[s32|u32]`."""
    parts = re.split(r"\[([^\[\]]*\|[^\[\]]*)\]", pattern)
    choices = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
    return ["".join(choice) for choice in itertools.product(*choices)]


def vector(prefix: str, first: int, count: int) -> str:
    return "{" + ", ".join(f"{prefix}{first + index}" for index in range(count)) + "}"


def forms(
    pattern: str, signature: str, body: str = "", tag: str = "", **options: Any
) -> Iterator[Case]:
    """A case for each spelling of `pattern`, legal or not: ptxas weeds out the others.

    `signature` is "outputs = inputs". There T is the spelling's last type, U the one before it,
    and W is twice as wide as T. In `body`, OP stands for the spelling.
    """
    for spelling in expand(pattern):
        types = re.findall(r"\.(pred|(?:[bsuf]|bf|tf|e\dm)\d+(?:x2)?)(?=\.|$)", spelling) or ["b32"]
        named = {
            "T": types[-1],
            "U": types[-2:][0],
            "W": f"b{2 * values.bits_of(types[-1])}",
        }
        outputs, inputs = (
            tuple(named.get(kind, kind) for kind in side.split()) for side in signature.split("=")
        )
        operands = [f"d{i}" for i in range(len(outputs))] + [f"a{i}" for i in range(len(inputs))]
        text = (body or f"OP {', '.join(operands)};").replace("OP", spelling)
        yield Case(f"{spelling} {tag}".strip(), text, outputs, inputs, **options)
