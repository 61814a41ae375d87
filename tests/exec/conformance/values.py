"""Operand values: the edges of each type, then seeded random ones that provoke ties and carries."""

import functools
import itertools
import random
import struct
from dataclasses import dataclass

WARP = 32


@dataclass(frozen=True)
class Float:
    exponent_bits: int
    fraction_bits: int

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def top(self) -> int:
        return (1 << self.exponent_bits) - 1

    @property
    def bias(self) -> int:
        return self.top >> 1

    def make(self, sign: int, exponent: int, fraction: int) -> int:
        return sign << (self.bits - 1) | exponent << self.fraction_bits | fraction

    def edges(self) -> list[int]:
        ones, half, bias = (
            (1 << self.fraction_bits) - 1,
            1 << (self.fraction_bits - 1),
            self.bias,
        )
        magnitudes = [
            (0, 0), (0, 1), (0, ones), (1, 0), (1, 1), (bias - 1, 0), (bias - 1, ones), (bias, 0),
            (bias, 1), (bias, half), (bias + 1, half >> 1), (self.top - 2, half),
            (self.top - 1, ones), (self.top, 0), (self.top, 1), (self.top, half | 2),
        ]  # fmt: skip
        return [self.make(sign, *magnitude) for magnitude in magnitudes for sign in (0, 1)]

    def near(self, rng: random.Random, centre: int, spread: int) -> int:
        """A finite value whose exponent is within `spread` of `centre`."""
        exponent = min(max(self.bias + centre + rng.randint(-spread, spread), 0), self.top - 1)
        return self.make(rng.getrandbits(1), exponent, patterned(rng, self.fraction_bits))

    def random(self, rng: random.Random) -> int:
        # Around one, the limits of narrower formats and of integers, and this format's own.
        centre, spread = rng.choice([
            (0, 3), (0, 3), (0, 12), (0, 34), (63, 2), (-136, 16), (127, 2), (0, self.bias),
            (-self.bias, 3), (self.bias, 2), (-self.bias // 2, 6),
        ])  # fmt: skip
        return self.near(rng, centre, spread)


FLOATS = {
    "f16": Float(5, 10),
    "bf16": Float(8, 7),
    "f32": Float(8, 23),
    "tf32": Float(8, 23),
    "f64": Float(11, 52),
    "e4m3": Float(4, 3),
    "e5m2": Float(5, 2),
}

# Kinds that stand for an operand's role rather than its type. All are 32 bits wide.
FLOAT_RANGES = {
    "unit": (-1.5, 2.5),
    "texel": (-4.0, 20.0),
    "level": (-1.0, 5.0),
    "slope": (-0.4, 0.4),
    "direction": (-1.0, 1.0),
    "angle": (-3.14, 3.14),
}
INTEGER_RANGES = {
    "index": (-3, 18),
    "offset": (-8, 7),
    "layer": (0, 6),
    "lane": (0, 31),
}
NIBBLES = {"pairs": (4, 8, 9, 12, 13, 14), "halves": (4, 14)}
COUNTS = [
    0,
    1,
    2,
    7,
    8,
    15,
    16,
    17,
    24,
    31,
    32,
    33,
    63,
    64,
    65,
    255,
    256,
    257,
    288,
    2**32 - 1,
]


def patterned(rng: random.Random, bits: int) -> int:
    """Random bits that often end in 000, 100 or 111, where rounding is decided."""
    value, tail = rng.getrandbits(bits), rng.randint(1, bits)
    head = value >> tail << tail
    return rng.choice([value, value, value, head, head | 1 << (tail - 1), head | (1 << tail) - 1])


def unpack(kind: str) -> tuple[str, int]:
    """The element and count of a packed kind such as f16x2."""
    element, _, count = kind.rpartition("x")
    return (element, int(count)) if count.isdigit() else (kind, 1)


def bits_of(kind: str) -> int:
    element, count = unpack(kind)
    if element in FLOATS:
        return FLOATS[element].bits * count
    if element[1:].isdigit():
        return int(element[1:]) * count
    return 8 if kind == "pred" else 32


@functools.cache
def edges(kind: str) -> list[int]:
    element, count = unpack(kind)
    bits = bits_of(element)
    if count > 1:
        single = edges(element)
        return [
            sum(
                single[(i * (6 * part + 1) + part) % len(single)] << bits * part
                for part in range(count)
            )
            for i in range(len(single))
        ]
    if kind in FLOATS:
        return FLOATS[kind].edges()
    if kind == "count":
        return COUNTS
    if not kind[1:].isdigit():
        return []
    powers = [1 << shift for shift in (0, 1, 7, 8, 15, 16, 23, 24, 31, 32, 63) if shift < bits]
    return sorted({value % (1 << bits) for power in powers for value in (power, power - 1, -power)})


def float32(value: float) -> int:
    return int.from_bytes(struct.pack("<f", value), "little")


def role_value(rng: random.Random, kind: str) -> int:
    if kind in FLOAT_RANGES:
        value = rng.uniform(*FLOAT_RANGES[kind])
        grid = rng.choice([0, 0, 0, 0, 0, 4, 16, 1024])
        return float32(round(value * grid) / grid if grid else value)
    if kind in INTEGER_RANGES:
        return rng.randint(*INTEGER_RANGES[kind]) % 2**32
    if kind in NIBBLES:
        return sum(rng.choice(NIBBLES[kind]) << shift for shift in range(0, 32, 4))
    return rng.getrandbits(1) if kind == "pred" else rng.randint(0, 70)


def element_value(rng: random.Random, kind: str, style: str, warp: int) -> int:
    if kind not in FLOATS and not kind[1:].isdigit():
        return role_value(rng, kind)
    edge_share = {"edges": 0.25, "tame": 0.0, "matrix": 0.03 if warp % 4 == 3 else 0.0}[style]
    if rng.random() < edge_share:
        return rng.choice(edges(kind))
    if kind not in FLOATS:
        bits = bits_of(kind)
        value = patterned(rng, bits) >> rng.choice([0, rng.randrange(bits)])
        return rng.choice([value, -value]) % (1 << bits)
    number = FLOATS[kind]
    if style == "edges":
        return number.random(rng)
    if style == "tame" or warp % 4 in (0, 3):
        return number.near(rng, 0, 2)
    if warp % 4 == 1:
        return number.near(rng, 0, 9)
    # Sums of few terms, at the bottom or the top of the range.
    if rng.random() < 0.6:
        return number.make(rng.getrandbits(1), 0, 0)
    scale = rng.choice([-1, -1, -0.55, -0.5] if warp % 8 == 2 else [-1, 0, 0.5])
    return number.near(rng, int(number.bias * scale), 3)


def random_row(rng: random.Random, kinds: tuple[str, ...], style: str, warp: int) -> list[int]:
    row = []
    for kind in kinds:
        element, count = unpack(kind)
        parts = [element_value(rng, element, style, warp) for _ in range(count)]
        row.append(sum(part << bits_of(element) * i for i, part in enumerate(parts)))
    twins = len(kinds) > 1 and kinds[0] == kinds[1] and kinds[0] in FLOATS
    if style == "edges" and twins and rng.random() < 0.1:
        # Nearly equal or opposite operands, which cancel.
        row[1] = row[0] ^ rng.getrandbits(2) ^ rng.getrandbits(1) << (bits_of(kinds[0]) - 1)
    return row


@functools.cache
def columns(kinds: tuple[str, ...], threads: int, style: str) -> bytes:
    """One column of `threads` 64-bit slots for each kind. Up to half the rows cross the edges."""
    rng = random.Random(f"{kinds} {threads} {style}")
    # The operands of a warpgroup's product are all of one sort, as those of a warp's are.
    team, sort = (4 * WARP, "matrix") if style == "warpgroup" else (WARP, style)
    rows = [random_row(rng, kinds, sort, thread // team) for thread in range(threads)]
    if style == "edges":
        crossed = [index for index, kind in enumerate(kinds) if edges(kind)][:2]
        pairs = list(itertools.product(*(edges(kinds[index]) for index in crossed)))
        rng.shuffle(pairs)
        for row, pair in zip(rows[: threads // 2], pairs, strict=False):
            for index, value in zip(crossed, pair, strict=False):
                row[index] = value
    return b"".join(struct.pack(f"<{threads}Q", *column) for column in zip(*rows, strict=False))
