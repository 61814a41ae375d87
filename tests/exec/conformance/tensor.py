"""A tensor map over a case's scratch memory."""

import math
from dataclasses import dataclass

# CUtensorMapDataType, with the bytes of an element.
ELEMENTS = {
    "u8": 1, "u16": 2, "u32": 4, "s32": 4, "u64": 8, "s64": 8, "f16": 2, "f32": 4, "f64": 8,
    "bf16": 2, "f32.ftz": 4, "tf32": 4, "tf32.ftz": 4,
}  # fmt: skip
SWIZZLES = (0, 32, 64, 128)
INTERLEAVES = (0, 16, 32)


@dataclass(frozen=True)
class Tensor:
    """Dimensions run from the innermost. For im2col, `box` is channels and pixels."""

    element: str
    sizes: tuple[int, ...]
    box: tuple[int, ...]
    steps: tuple[int, ...] = (1,) * 5
    swizzle: int = 0
    interleave: int = 0
    fills_with_nan: bool = False
    corners: tuple[tuple[int, ...], tuple[int, ...]] | None = None

    def strides(self) -> list[int]:
        """Rows are padded to a multiple of 32 bytes."""
        row = math.ceil(self.sizes[0] * (self.interleave or ELEMENTS[self.element]) / 32) * 32
        return [row * math.prod(self.sizes[1:end]) for end in range(1, len(self.sizes) + 1)]

    def box_bytes(self) -> int:
        if self.corners:
            return math.prod(self.box) * ELEMENTS[self.element]
        counts = [math.ceil(side / step) for side, step in zip(self.box, self.steps, strict=False)]
        if self.interleave:
            return math.prod(counts) // counts[-2] * self.interleave
        return self.box[0] * math.prod(counts[1:]) * ELEMENTS[self.element]

    def __str__(self) -> str:
        words = [self.element, "x".join(map(str, self.sizes)), "box", "x".join(map(str, self.box))]
        for name in ("steps", "swizzle", "interleave", "fills_with_nan", "corners"):
            if getattr(self, name) != getattr(Tensor, name):
                words.append(f"{name}={getattr(self, name)}")
        return " ".join(words)
