"""Tensor copies and bulk copies. The tensor lies in the first half of the scratch memory."""

import itertools
from collections.abc import Iterator

from case import Case, expand
from tensor import ELEMENTS, SWIZZLES, Tensor

THREADS = 256
TILE_BYTES = 16384
# The tile starts as the second half of the scratch memory. x0 is its address, x1 the mbarrier's,
# and p0 holds in the thread that copies.
START = f""".shared .align 1024 .b8 tile[{TILE_BYTES}]; .shared .align 8 .b64 signal;
.reg .b32 w<4>; .reg .b16 h<3>; mov.u32 x0, tile; mov.u32 x1, signal; setp.eq.u32 p0, thread, 0;
@p0 mbarrier.init.shared.b64 [x1], 1; mad.wide.u32 y0, thread, 16, scratch;
mad.lo.u32 x2, thread, 16, x0;
""" + " ".join(
    f"ld.global.v4.b32 {{w0, w1, w2, w3}}, [y0+{TILE_BYTES + offset}];"
    f" st.shared.v4.b32 [x2+{offset}], {{w0, w1, w2, w3}};"
    for offset in range(0, TILE_BYTES, 16 * THREADS)
)
SAVE = " ".join(
    f"ld.shared.v4.b32 {{w0, w1, w2, w3}}, [x2+{offset}];"
    f" st.global.v4.b32 [y0+{TILE_BYTES + offset}], {{w0, w1, w2, w3}};"
    for offset in range(0, TILE_BYTES, 16 * THREADS)
)
PUBLISH = "fence.proxy.async; bar.sync 0;"
FINISH = "@p0 cp.async.bulk.commit_group; @p0 cp.async.bulk.wait_group 0;"
TO_SHARED = "shared::cluster.global.mbarrier::complete_tx::bytes"
OPERATIONS = "[add|min|max|inc|dec|and|or|xor]"


def await_bytes(count: int) -> str:
    """d0 says whether just so many came."""
    return (
        f"@p0 mbarrier.arrive.expect_tx.shared.b64 _, [x1], {count}; mov.u32 x3, 0;"
        " again: mbarrier.try_wait.parity.shared.b64 d0, [x1], 0; add.u32 x3, x3, 1;"
        " setp.lt.and.u32 p1, x3, 200, !d0; @p1 bra again; bar.sync 0;"
        " mbarrier.test_wait.parity.shared.b64 d0, [x1], 0;"
    )


def listed(numbers: tuple[int, ...]) -> str:
    return "{" + ", ".join(map(str, numbers)) + "}"


def load(
    tensor: Tensor,
    corner: tuple[int, ...],
    offsets: tuple[int, ...] = (),
    start: int = 0,
    edits: str = "",
    count: int = 0,
) -> Case:
    mode = "im2col" if offsets else "tile"
    spelling = f"cp.async.bulk.tensor.{len(corner)}d.{TO_SHARED}.{mode}"
    moves = " ".join(f"mov.b16 h{i}, {offset};" for i, offset in enumerate(offsets))
    filter_offsets = (
        ", {" + ", ".join(f"h{i}" for i in range(len(offsets))) + "}" if offsets else ""
    )
    copy = f"@p0 {spelling} [x0+{start}], [image, {listed(corner)}], [x1]{filter_offsets};"
    wait = await_bytes(count or tensor.box_bytes())
    body = "\n".join([START, edits, PUBLISH, moves, copy, wait, SAVE])
    name = f"{spelling} {tensor} at {corner} {offsets} to {start}"
    return Case(name, body, ("pred",), (), THREADS, "tame", True, block=THREADS, tensor=tensor)


def store(tensor: Tensor, corner: tuple[int, ...], operation: str = "", start: int = 0) -> Case:
    mode = "im2col_no_offs" if tensor.corners else "tile"
    opcode = "cp.reduce.async" if operation else "cp.async"
    spelling = (
        f"{opcode}.bulk.tensor.{len(corner)}d.global.shared::cta{operation}.{mode}.bulk_group"
    )
    copy = f"@p0 {spelling} [image, {listed(corner)}], [x0+{start}];"
    body = "\n".join([START, PUBLISH, copy, FINISH])
    name = f"{spelling} {tensor} at {corner} from {start}"
    return Case(name, body, (), (), THREADS, "tame", True, block=THREADS, tensor=tensor)


def both_ways(tensor: Tensor, corner: tuple[int, ...], start: int = 0) -> Iterator[Case]:
    yield load(tensor, corner, start=start)
    if min(corner) >= 0:
        yield store(tensor, corner, start=start)


def tiles() -> Iterator[Case]:
    sizes, box = (21, 5, 4, 3, 2), (8, 3, 2, 2, 2)
    for rank in range(1, 6):
        tensor = Tensor("u32", sizes[:rank], box[:rank])
        for corner in ((4, 1, 1, 0, 0), (16, 3, 3, 2, 1), (-4, -1, 0, -1, -1), (24, 9, 0, 0, 0)):
            yield from both_ways(tensor, corner[:rank])
        yield store(tensor, (16, 3, 3, 2, 1)[:rank], ".add")
    for element, size in ELEMENTS.items():
        for fills_with_nan in (False, True) if "f" in element else (False,):
            tensor = Tensor(
                element, (40 // size + 1, 6), (32 // size, 4), (1,) * 5, 0, 0, fills_with_nan
            )
            yield from both_ways(tensor, (32 // size, 3))
    for swizzle, row, start in itertools.product(SWIZZLES[1:], (16, 32, 48, 64, 128), (0, 384)):
        if row <= swizzle:
            tensor = Tensor("u16", (100, 30), (row // 2, 21), swizzle=swizzle)
            yield from both_ways(tensor, (48, 12), start)
    for steps in ((1, 2, 1), (1, 3, 2), (1, 8, 8), (2, 1, 1), (3, 2, 1)):
        tensor = Tensor("u32", (40, 11, 6), (16, 7, 5), steps)
        for corner in ((4, 1, 0), (32, 6, 3), (-4, -3, -1)):
            yield from both_ways(tensor, corner)
    for interleave, swizzle in ((16, 0), (16, 32), (16, 128), (32, 32)):
        for sizes, box in (((16, 6, 3), (8, 4, 2)), ((11, 5, 3, 2), (8, 3, 2, 2))):
            for steps in ((1,) * 5, (3, 2, 1, 1)):
                tensor = Tensor("u16", sizes, box, steps, swizzle, interleave)
                for corner in ((0, 0, 0, 0), (8, 3, 1, 1), (-1, 1, 0, 0)):
                    yield from both_ways(tensor, corner[: len(sizes)])


def pixels() -> Iterator[Case]:
    for sizes in ((12, 9, 4), (12, 6, 5, 3), (12, 4, 3, 3, 3)):
        inner = len(sizes) - 2
        for lower, upper in (
            ((0, 0, 0), (0, 0, 0)),
            ((-1, -2, 0), (-1, 0, -1)),
            ((1, 0, -1), (2, 1, 0)),
        ):
            corners = (lower[:inner], upper[:inner])
            for steps in ((1,) * 5, (1, 2, 3, 2, 1)[: inner + 1] + (1,), (1,) * (inner + 1) + (2,)):
                tensor = Tensor("u32", sizes, (8, 40), steps, 32 * (inner % 2), corners=corners)
                yield load(tensor, (0, *lower[:inner], 0), (0,) * inner)
                yield load(tensor, (8, *(1,) * inner, 1), (2, 1, 1)[:inner])
                if lower == upper:
                    yield store(tensor, (8, *(1,) * inner, 1))
                    yield store(tensor, (0,) * len(sizes), ".max")


def replacements() -> Iterator[Case]:
    tensor = Tensor("f32", (24, 10, 3), (8, 4, 2))
    changes = {
        "global_address.b1024.b64 [image], y1": 256,
        "rank.b1024.b32 [image], 1": 128,
        "box_dim.b1024.b32 [image], 1, 7": 448,
        "global_dim.b1024.b32 [image], 0, 19": 256,
        "global_stride.b1024.b64 [image], 0, 48": 256,
        "element_stride.b1024.b32 [image], 1, 2": 128,
        "fill_mode.b1024.b32 [image], 1": 256,
        "interleave_layout.b1024.b32 [image], 0": 256,
        **{f"swizzle_mode.b1024.b32 [image], {mode}": 256 for mode in range(4)},
        **{
            f"elemtype.b1024.b32 [image], {number}": 64 * size
            for number, size in enumerate((1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4))
            if size > 1
        },
    }
    acquire = "fence.proxy.tensormap::generic.acquire.gpu [image], 128;"
    for change, count in changes.items():
        in_global = (
            f"@p0 tensormap.replace.tile.{change.replace('.b1024', '.global.b1024')};"
            " fence.proxy.tensormap::generic.release.gpu;"
        )
        of_draft = change.replace(".b1024", ".shared::cta.b1024").replace("image", "w0")
        in_shared = (
            ".shared .align 128 .b8 draft[128]; mov.u32 w0, draft; setp.lt.u32 p1, thread, 32;"
            " mad.wide.u32 y2, thread, 4, image; mad.lo.u32 w1, thread, 4, w0;"
            " @p1 ld.global.b32 w2, [y2]; @p1 st.shared.b32 [w1], w2; bar.sync 0;"
            f" @p0 tensormap.replace.tile.{of_draft};"
            " bar.sync 0; @p1 tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic"
            ".release.gpu.sync.aligned [image], [w0], 128;"
        )
        for space, edit in (("global", in_global), ("shared::cta", in_shared)):
            corner = (16, 8) if change.startswith("rank") else (16, 8, 1)
            edits = f"add.u64 y1, scratch, 160; {edit} bar.sync 0; {acquire}"
            case = load(tensor, corner, edits=edits, count=count)
            yield case.renamed(f"tensormap.replace.tile.{change.replace(' ', f'.{space} ', 1)}")


def kind_of(element: str) -> str:
    plain = element.removesuffix(".ftz")
    return f"{plain}x2" if plain in ("f16", "bf16") else "b32" if plain in ("u8", "u16") else plain


def on_chosen_values(name: str, element: str, copy: str, is_load: bool = False) -> Case:
    """Global memory starts with a0 and shared memory with a1; d1 is what becomes of the latter."""
    threads, kind = 1024, kind_of(element)
    size = max(ELEMENTS[element], 4)
    row = 128 // ELEMENTS[element]
    body = [
        f".shared .align 128 .b8 tile[{threads * size}]; .shared .align 8 .b64 signal;",
        "mov.u32 x0, tile; mov.u32 x1, signal; setp.eq.u32 p0, thread, 0;",
        f"mad.wide.u32 y0, thread, {size}, scratch; mad.lo.u32 x2, thread, {size}, x0;",
        f"st.global.b{8 * size} [y0], a0; st.shared.b{8 * size} [x2], a1;",
        f"@p0 mbarrier.init.shared.b64 [x1], 1; {PUBLISH}",
        f"@p0 {copy.replace('BYTES', str(threads * size))};",
        await_bytes(threads * size) if is_load else f"{FINISH} setp.eq.u32 d0, 0, 0;",
        f"ld.shared.b{8 * size} d1, [x2];",
    ]
    tensor = Tensor(element, (row, 8 * size), (row, 8 * size))
    return Case(
        name,
        "\n".join(body),
        ("pred", kind),
        (kind, kind),
        threads,
        "edges",
        True,
        block=threads,
        tensor=tensor,
    )


def conversions_and_reductions() -> Iterator[Case]:
    for element in ELEMENTS:
        spelling = f"cp.async.bulk.tensor.2d.{TO_SHARED}"
        copy = f"{spelling} [x0], [image, {{0, 0}}], [x1]"
        yield on_chosen_values(f"{spelling} {element}", element, copy, True)
        for spelling in [
            "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group",
            *expand(f"cp.reduce.async.bulk.tensor.2d.global.shared::cta.{OPERATIONS}.bulk_group"),
        ]:
            operation = spelling.split(".")[-2]
            is_for_integers = operation in ("inc", "dec", "and", "or", "xor")
            if (
                "reduce" in spelling
                and is_for_integers
                and element in ("u16", "f16", "bf16", "f64", "f32.ftz", "tf32", "tf32.ftz")
            ):
                continue
            yield on_chosen_values(
                f"{spelling} {element}", element, f"{spelling} [image, {{0, 0}}], [x0]"
            )
    types = "[.noftz|].[f16|bf16|b32|u32|s32|b64|u64|s64|f32|f64]"
    for spelling in expand(
        f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{OPERATIONS}{types}"
    ):
        element = spelling.rpartition(".")[2].replace("b32", "u32").replace("b64", "u64")
        yield on_chosen_values(spelling, element, f"{spelling} [scratch], [x0], BYTES")
