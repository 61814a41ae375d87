"""Every candidate case, by family."""

from collections.abc import Callable, Iterator

from case import Case

from . import cluster, copies, expressions, matrix, scalar, texture, video, warp, warpgroup

FAMILIES: dict[str, Callable[[], Iterator[Case]]] = {
    "integer": scalar.integer,
    "bits": scalar.bits,
    "compare": scalar.compare,
    "float": scalar.floating,
    "half": scalar.half,
    "special": scalar.special,
    "approximate": scalar.approximate,
    "literal": scalar.literals,
    "guarded": scalar.guarded,
    "convert": scalar.convert,
    "video": video.cases,
    "warp": warp.collectives,
    "atomic": warp.atomics,
    "matrix": matrix.cases,
    "warpgroup": warpgroup.cases,
    "tile": copies.tiles,
    "im2col": copies.pixels,
    "tensormap": copies.replacements,
    "reduction": copies.conversions_and_reductions,
    "cluster": cluster.cases,
    "texture": texture.textures,
    "gradient": texture.gradients,
    "surface": texture.surfaces,
    "expression": expressions.cases,
}


def candidates(family: str) -> list[Case]:
    """Patterns may overlap, so a name counts once."""
    return list({case.name: case for case in FAMILIES[family]()}.values())
