"""`wgmma`: its arithmetic on chosen values, and its layouts on seeded shared memory."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import values
from case import SCRATCH_BYTES, Case, expand, vector

WARPGROUP = 128
SWIZZLE_MODES = {0: 0, 128: 1, 64: 2, 32: 3}
TYPES = [
    *expand("[f32|f16].f16.f16"),
    "f32.bf16.bf16",
    "f32.tf32.tf32",
    *expand("[f32|f16].[e4m3|e5m2].[e4m3|e5m2]"),
    *expand("[|satfinite.]s32.[s8|u8].[s8|u8]"),
    "s32.b1.b1.and.popc",
]
TILE = f".shared .align 1024 .b8 tile[{SCRATCH_BYTES}]; mov.u32 x0, tile; mov.u32 x1, %tid.x;"
PUBLISH = "fence.proxy.async; bar.sync 0;"
# Whatever their type, these bytes are finite and of moderate size.
SEEDED = f"""mad.wide.u32 y0, x1, 4, scratch; mad.lo.u32 x2, x1, 4, x0;
add.u64 y1, y0, {SCRATCH_BYTES};
fill: ld.global.b32 x3, [y0]; lop3.b32 x3, x3, 0xb3b7b3b7, 0x30303030, 0xea; st.shared.b32 [x2], x3;
add.u64 y0, y0, 512; add.u32 x2, x2, 512; setp.lt.u64 p0, y0, y1; @p0 bra fill;"""


class Layout(NamedTuple):
    """The fields of a matrix descriptor, in bytes."""

    start: int
    leading: int
    stride: int
    swizzle: int = 0
    base_offset: int = 0

    def describe(self, register: str) -> str:
        fixed = self.leading >> 4 << 16 | self.stride >> 4 << 32 | self.base_offset << 49
        fixed |= SWIZZLE_MODES[self.swizzle] << 62
        return (
            f"add.u32 x2, x0, {self.start}; shr.u32 x2, x2, 4; cvt.u64.u32 {register}, x2;"
            f" or.b64 {register}, {register}, {fixed:#x};"
        )


class Product(NamedTuple):
    types: str
    columns: int = 16
    selector: int | None = None
    a_in_registers: bool = False
    transposes: tuple[int, int] = (0, 0)
    signs: tuple[int, int] = (1, 1)
    adds: int = 1

    def elements(self) -> list[str]:
        return self.types.removeprefix("satfinite.").split(".")[:3]

    def spelling(self) -> str:
        depth = (256 if self.selector is None else 512) // values.bits_of(self.elements()[1])
        mode = "" if self.selector is None else ".sp"
        return f"wgmma.mma_async{mode}.sync.aligned.m64n{self.columns}k{depth}.{self.types}"

    def case(self, tag: str, fill: str, layouts: list[Layout], **options: object) -> Case:
        """The inputs are four words of A, two of B, the metadata and then C."""
        d, a, b = self.elements()
        sums = (word_of(d),) * (self.columns * values.bits_of(d) // 64)
        metadata = "halves" if a == "tf32" else "pairs"
        inputs = (word_of(a),) * 4 + (word_of(b),) * 2 + (metadata,) + sums[:8]
        operands = [vector("d", 0, len(sums)), vector("a", 0, 4) if self.a_in_registers else "y2"]
        operands += ["y3"] if self.selector is None else ["y3", "a6", str(self.selector)]
        operands.append("p1")
        if a in values.FLOATS:
            operands += map(str, self.signs)
        if values.bits_of(a) == 16:
            operands += map(str, self.transposes[self.a_in_registers :])
        body = [TILE, fill, PUBLISH, layouts[0].describe("y2"), layouts[1].describe("y3")]
        body += [f"mov.b32 d{i}, a{7 + i % min(len(sums), 8)};" for i in range(len(sums))]
        body += [
            f"setp.ne.u32 p1, {self.adds}, 0; wgmma.fence.sync.aligned;",
            f"{self.spelling()} {', '.join(operands)};",
            "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
        ]
        name = " ".join([self.spelling(), *map(str, self[2:]), tag])
        return Case(name, "\n".join(body), sums, inputs, block=WARPGROUP, **options)


def word_of(element: str) -> str:
    count = 32 // values.bits_of(element)
    return "b32" if element not in values.FLOATS else f"{element}x{count}" if count > 1 else element


def arithmetic() -> Iterator[Case]:
    fill = (
        "mad.lo.u32 x2, x1, 16, x0; st.shared.v4.b32 [x2], {a0, a1, a2, a3};"
        " mad.lo.u32 x2, x1, 8, x0; st.shared.v2.b32 [x2+2048], {a4, a5};"
    )
    layouts = [Layout(0, 128, 256), Layout(2048, 128, 512)]
    for types, selector, in_registers in itertools.product(TYPES, (None, 0, 1), (False, True)):
        variants = [Product(types, 16, selector, in_registers)]
        if selector is None and in_registers:
            variants.append(variants[0]._replace(adds=0))
        if types.startswith("f") and selector != 1 and not in_registers:
            variants += [variants[0]._replace(signs=s) for s in ((-1, 1), (1, -1), (-1, -1))]
        for product in variants:
            yield product.case("", fill, layouts, threads=8 * WARPGROUP, style="warpgroup")


def seeded(product: Product, a: Layout, b: Layout) -> Case:
    return product.case(f"{a[:]} {b[:]}", SEEDED, [a, b], threads=WARPGROUP, style="tame")


def shapes() -> Iterator[Case]:
    a, b = Layout(0, 16, 512, 64), Layout(8192, 16, 512, 64)
    for columns in range(8, 257, 8):
        yield seeded(Product("f32.f16.f16", columns), a, b)
    for types, selector, columns in itertools.product(TYPES, (None, 0), (8, 96, 256)):
        yield seeded(Product(types, columns, selector), a, b)


def layouts() -> Iterator[Case]:
    for swizzle, selector in itertools.product(SWIZZLE_MODES, (None, 0)):
        a, b = Layout(0, 2048, 1024, swizzle), Layout(16384, 1024, 2048, swizzle)
        for types in ("f32.tf32.tf32", "s32.s8.u8"):
            yield seeded(Product(types, 48, selector), a, b)
        for transposes in itertools.product((0, 1), repeat=2):
            product = Product("f32.f16.f16", 56, selector, transposes=transposes)
            yield seeded(product, a, b)
            yield seeded(product._replace(columns=136), a, b._replace(leading=256, stride=768))
            for start, base_offset in ((16, 0), (32, 0), (112, 0), (384, 0), (384, 3), (160, 5)):
                moved = [x._replace(start=x.start + start, base_offset=base_offset) for x in (a, b)]
                yield seeded(product, *moved)


def cases() -> Iterator[Case]:
    for family in (arithmetic, shapes, layouts):
        yield from family()
