"""Recovers the tables of a real GPU's special function unit from what it computes.

    python3 fit_special_functions.py > src/exec/arithmetic/special/tables.h

It needs NumPy and the GPU. Each function is a quadratic on each of 64 or 128 segments (Oberman and
Siu, "A High-Performance Area-Efficient Multifunction Interpolator", 2005). This runs it on every
input of one period and finds the integer coefficients that give every result exactly, or fails.
"""

import ctypes
import itertools
import math
import sys
from ctypes import c_size_t, c_void_p
from dataclasses import dataclass

import numpy as np
from case import HEADER
from driver import Gpu
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

INPUT_BITS = 23
OFFSET_BITS = 17
ONE = 2.0**40  # Sums count in these parts of one,
CONSTANT_UNIT = 2**14  # and constant terms in so many of those.
KERNEL = """.visible .entry k0(.param .u64 data) {{
.reg .b64 slot; .reg .b32 x<2>;
ld.param.u64 slot, [data]; mov.u32 x0, %ctaid.x; mov.u32 x1, %tid.x; mad.lo.u32 x0, x0, 256, x1;
mad.wide.u32 slot, x0, 4, slot; ld.global.f32 x0, [slot];
{}.approx.ftz.f32 x0, x0; st.global.f32 [slot], x0; ret; }}"""
OPENING = """#pragma once

#include "exec/arithmetic/special/interpolator.h"

// Measured on an H100, and written, by tests/exec/conformance/fit_special_functions.py.

namespace warpglass::exec::arithmetic {

// clang-format off"""
CLOSING = "// clang-format on\n\n}  // namespace warpglass::exec::arithmetic"


@dataclass
class Segment:
    lowest: float  # The constant term is at least this,
    limit: float  # and less than this.
    slope: int
    curve: int


def compute(gpu: Gpu, opcode: str, inputs: Floats) -> Floats:
    contents = inputs.astype(np.float32).tobytes()
    data = gpu.create("cuMemAlloc_v2", c_size_t(len(contents)))
    gpu.upload(data, contents)
    kernel = gpu.create(
        "cuModuleGetFunction", gpu.load((HEADER + KERNEL.format(opcode)).encode()), b"k0"
    )
    arguments = (c_void_p * 1)(ctypes.addressof(data))
    gpu.call(
        "cuLaunchKernel", kernel, len(inputs) // 256, 1, 1, 256, 1, 1, 0, None, arguments, None
    )
    return np.frombuffer(gpu.download(data, len(contents)), np.float32).astype(np.float64)


def truncated_square(offsets: Integers) -> Integers:
    """The squarer leaves out every partial product below 2**19."""
    cross = sum((offsets >> bit & 1) * (offsets >> 18 - bit) for bit in range(2, 9))
    return ((offsets >> 9) ** 2 >> 1) + cross


def fit_segment(offsets: Integers, results: Floats) -> Segment:
    """Results are cut to 24 digits, so each says that its sum lay in a range."""
    squares, floors = truncated_square(offsets), results * ONE
    widths = np.maximum(2.0 ** (np.frexp(floors)[1] - 24), 16)
    terms = np.stack([np.ones_like(offsets), offsets, squares], axis=1)
    _, slope, curve = np.linalg.lstsq(terms, floors + widths / 2, rcond=None)[0]
    for slope_step, curve_step in itertools.product((0, -1, 1), repeat=2):
        candidate = round(slope) + slope_step, round(curve) + curve_step
        rest = floors - candidate[0] * offsets - candidate[1] * squares
        if rest.max() < (rest + widths).min():
            return Segment(rest.max(), (rest + widths).min(), *candidate)
    sys.exit(f"no quadratic fits the segment that starts with {results[0]}")


def fit(positions: Integers, results: Floats, index_bits: int = 6) -> list[Segment]:
    """`positions` ascend. The very first is left out, since the hardware may treat it apart."""
    offsets = (positions << index_bits - 6) % 2**OFFSET_BITS
    edges = np.searchsorted(positions, np.arange(2**index_bits + 1) << INPUT_BITS - index_bits)
    edges[0] = np.searchsorted(positions, 1)
    return [fit_segment(offsets[a:b], results[a:b]) for a, b in itertools.pairwise(edges)]


def table(name: str, segments: list[Segment]) -> str:
    """All constant terms share their low bits, a bias that evens out the truncations."""
    for bias in range(CONSTANT_UNIT):
        constants = [math.ceil((segment.lowest - bias) / CONSTANT_UNIT) for segment in segments]
        if all(
            c * CONSTANT_UNIT + bias < s.limit for c, s in zip(constants, segments, strict=True)
        ):
            rows = (
                f"{{{c}, {s.slope}, {s.curve}}}" for c, s in zip(constants, segments, strict=True)
            )
            lines = (", ".join(group) for group in zip(*[rows] * 2, strict=True))
            body = ",\n    ".join(lines)
            return f"inline constexpr Interpolator k{name}Table({bias}, {{\n    {body}}});\n"
    sys.exit(f"no bias suits every segment of {name}")


def main() -> None:
    gpu = Gpu()
    steps = np.arange(2**INPUT_BITS)
    octave = 1 + steps / 2**INPUT_BITS
    # An angle is first scaled to turns, in single precision and rounding towards zero.
    angles = ((steps + 0.5) / 2**INPUT_BITS * math.pi / 2).astype(np.float32).astype(np.float64)
    quarters = np.floor(angles * float(np.float32(0.15915493667125702)) * 4 * 2**INPUT_BITS)

    def two_octaves(opcode: str) -> list[Segment]:
        return [s for scale in (1, 2) for s in fit(steps, compute(gpu, opcode, scale * octave))]

    print(OPENING)
    print(table("Reciprocal", fit(steps, compute(gpu, "rcp", octave), index_bits=7)))
    print(table("ReciprocalRoot", two_octaves("rsqrt")))
    print(table("Root", two_octaves("sqrt")))
    print(table("Power", fit(steps, compute(gpu, "ex2", octave) / 2)))
    print(table("Logarithm", fit(steps, compute(gpu, "lg2", octave))))
    print(table("Sine", fit(quarters.astype(np.int64), compute(gpu, "sin", angles))))
    print(CLOSING)


if __name__ == "__main__":
    main()
