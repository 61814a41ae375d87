"""Clusters of four blocks, each of which works on the shared memory of the next."""

from collections.abc import Iterator

from case import Case, expand, vector
from tensor import Tensor

BLOCK, CLUSTER = 64, 4
SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
# A thread has 16 bytes: `own` in its block and `other` in the next. `far` is the mbarrier there.
START = f""".shared .align 1024 .b8 tile[4096]; .shared .align 8 .b64 signal;
.reg .b32 base, own, other, near, far, rank, next; .reg .b64 generic;
mov.u32 base, tile; mov.u32 near, signal; mov.u32 x1, %tid.x; mov.u32 rank, %cluster_ctarank;
add.u32 next, rank, 1; rem.u32 next, next, {CLUSTER}; mad.lo.u32 own, x1, 16, base;
mapa.shared::cluster.u32 other, own, next; mapa.shared::cluster.u32 far, near, next;
cvt.u64.u32 generic, own; cvta.shared.u64 generic, generic; mapa.u64 generic, generic, next;
setp.eq.u32 p0, x1, 0; @p0 mbarrier.init.shared.b64 [near], 1; fence.mbarrier_init.release.cluster;
st.shared.v4.b32 [own], {{a0, a1, a2, a3}}; st.shared.v4.b32 [own+1024], {{a3, a2, a1, a0}};
mov.b64 y0, {{a1, a2}}; mov.b64 y1, {{a3, a0}}; mov.b32 d4, 0; mov.b32 d5, 0;
fence.proxy.async; {SYNC}"""
END = f"{SYNC} ld.shared.v4.b32 {vector('d', 0, 4)}, [own]; {SYNC}"
COUNTED = "mbarrier::complete_tx::bytes"
AWAIT = (
    "mov.u32 x3, 0; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p1, [near], 0;"
    " add.u32 x3, x3, 1; setp.lt.and.u32 p2, x3, 1000, !p1; @p2 bra again; selp.b32 d5, 1, 0, p1;"
)


def case(name: str, body: str, count: int | None = None, **options: object) -> Case:
    """With `count`, each block waits for so many bytes."""
    if count is not None:
        body += f" @p0 mbarrier.arrive.expect_tx.shared.b64 _, [near], {count}; {AWAIT}"
    words = ("b32",) * 6
    text = "\n".join([START, body, END])
    return Case(
        name,
        text,
        words,
        words[:4],
        2 * CLUSTER * BLOCK,
        "tame",
        block=BLOCK,
        cluster=CLUSTER,
        **options,
    )


def addresses() -> Iterator[Case]:
    for register in expand("%[clusterid|nclusterid|cluster_ctaid|cluster_nctaid].[x|y]"):
        yield case(f"mov.u32 {register}", f"mov.u32 d4, {register};")
    for register in ("%cluster_ctarank", "%cluster_nctarank"):
        yield case(f"mov.u32 {register}", f"mov.u32 d4, {register};")
    yield case(
        "mov.pred %is_explicit_cluster", "mov.pred p1, %is_explicit_cluster; selp.b32 d4, 1, 0, p1;"
    )
    yield case("mapa.shared::cluster.u32", "shr.u32 d4, own, 24; sub.u32 d5, other, own;")
    yield case(
        "mapa.u64",
        "cvta.to.shared::cluster.u64 y0, generic; cvt.u32.u64 d4, y0; sub.u32 d4, d4, base;",
    )
    yield case(
        "mapa.shared::cluster.u64",
        "mapa.shared::cluster.u64 y0, tile, next; ld.shared::cluster.b32 d4, [y0+4];",
    )
    yield case(
        "getctarank.shared::cluster.u32",
        "getctarank.shared::cluster.u32 d4, other; getctarank.shared::cluster.u32 d5, own;",
    )
    yield case("getctarank.u64", "getctarank.u64 d4, generic;")
    for spelling in expand("isspacep.[shared|shared::cta|shared::cluster|global]"):
        yield case(
            spelling,
            f"{spelling} p1, generic; selp.b32 d4, 1, 0, p1;"
            f" mapa.u64 y0, generic, rank; {spelling} p1, y0; selp.b32 d5, 1, 0, p1;",
        )
    yield case("ld.shared::cta.b32 of another rank", "ld.shared::cta.b32 d4, [other];")
    yield case(
        "ld.shared::cluster.b32 of a variable",
        "ld.shared::cluster.b32 d4, [tile+8]; ld.b32 d5, [tile+12];",
    )


def accesses() -> Iterator[Case]:
    for space, address in ((".shared::cluster", "[other]"), ("", "[generic]")):
        yield case(f"ld{space}.v2.b32", f"ld{space}.v2.b32 {{d4, d5}}, {address};")
        yield case(f"st{space}.v2.b32", f"st{space}.v2.b32 {address}, {{a2, a3}};")
        for form in expand(
            f".relaxed.cluster{space}.[add|min|max|inc|dec|and|or|xor|exch].[u32|s32|b32|f32|u64|b64|f64]"
        ):
            if form.endswith("64"):
                yield case(f"atom{form}", f"atom{form} y2, {address}, y0; mov.b64 {{d4, d5}}, y2;")
            else:
                yield case(f"atom{form}", f"atom{form} d4, {address}, a3;")
                yield case(f"red{form}", f"red{form} {address}, a3;")


def asynchronous() -> Iterator[Case]:
    stores = {
        ".b32": ("a3", 4),
        ".b64": ("y0", 8),
        ".v2.b32": ("{a3, a2}", 8),
        ".v4.f32": ("{a3, a2, a1, a0}", 16),
        ".v2.u64": ("{y0, y1}", 16),
    }
    for suffix, (value, size) in stores.items():
        spelling = f"st.async.weak.shared::cluster.{COUNTED}{suffix}"
        yield case(spelling, f"{spelling} [other], {value}, [far];", size * BLOCK)
    operations = "[add|min|max|inc|dec|and|or|xor].[u32|s32|b32|u64]"
    for spelling in expand(f"red.async.relaxed.cluster.shared::cluster.{COUNTED}.{operations}"):
        value, size = ("y0", 8) if spelling.endswith("64") else ("a3", 4)
        yield case(spelling, f"{spelling} [other], {value}, [far];", size * BLOCK)
    between = f"async.bulk.shared::cluster.shared::cta.{COUNTED}"
    for spelling in [f"cp.{between}", *expand(f"cp.reduce.{between}.{operations}")]:
        yield case(spelling, f"@p0 {spelling} [other], [own+1024], 512, [far];", 512)
    # Each block sends its own part of the tile to all.
    part = (
        "mad.lo.u32 x2, rank, 256, base; mad.wide.u32 y2, rank, 256, scratch;"
        " mul.lo.u32 x0, rank, 3;"
    )
    spelling = f"cp.async.bulk.shared::cluster.global.{COUNTED}.multicast::cluster"
    yield case(spelling, f"{part} @p0 {spelling} [x2], [y2], 256, [near], 15;", 1024)
    spelling = f"cp.async.bulk.tensor.2d.shared::cluster.global.{COUNTED}"
    tensor = Tensor("u32", (20, 10), (16, 4), swizzle=64)
    copy = f"{part} @p0 {spelling}.multicast::cluster [x2], [image, {{8, x0}}], [near], 15;"
    yield case(f"{spelling}.multicast::cluster", copy, 1024, tensor=tensor)
    yield case(
        f"{spelling} to the next block",
        f"{part} @p0 {spelling} [other], [image, {{8, x0}}], [far];",
        256,
        tensor=tensor,
    )
    spelling = f"cp.async.bulk.tensor.2d.shared::cta.global.{COUNTED}"
    yield case(
        spelling, f"{part} @p0 {spelling} [own], [image, {{8, x0}}], [near];", 256, tensor=tensor
    )


def barriers() -> Iterator[Case]:
    for spelling in expand("mbarrier.[arrive|arrive_drop].release.cluster.shared::cluster.b64"):
        yield case(
            spelling,
            f"st.shared::cluster.b32 [other], a3; bar.sync 0; @p0 {spelling} _, [far];"
            f" {AWAIT} ld.shared.b32 d4, [own];",
        )
    spelling = "mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64"
    complete = "mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64"
    yield case(spelling, f"@p0 {spelling} _, [far], 48; @p0 {complete} [far], 48; {AWAIT}")
    for arrive, wait in zip(
        expand("barrier.cluster.arrive[|.release][|.aligned]"),
        expand("barrier.cluster.wait[|.acquire][|.aligned]"),
        strict=True,
    ):
        body = f"st.shared::cluster.b32 [other], a3; {arrive}; {wait}; ld.shared.b32 d4, [own];"
        yield case(arrive, body)
        yield case(wait, body)


def cases() -> Iterator[Case]:
    for family in (addresses, accesses, asynchronous, barriers):
        yield from family()
