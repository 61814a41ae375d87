"""cuBLAS's complex, triangular and 64-bit forms, its factorisations, and 8-bit floats."""

import itertools

import numpy as np
from calls import (
    DATA_TYPES,
    TYPES,
    Device,
    Library,
    integers,
    main,
    numbers,
    pointers,
    show,
    topic,
    workspace,
    zeros,
)

blas = Library("libcublas.so.13", "cublas")
lt = Library("libcublasLt.so.13", "cublasLt")


def dominant(size, dtype, seed=0):
    return np.asfortranarray(numbers((size, size), dtype, seed) + np.eye(size, dtype=dtype) * 6)


@topic
def vectors():
    handle = blas.create("Create_v2")
    for (letter, dtype), wide in itertools.product(TYPES.items(), ["", "_64"]):
        real, is_complex = type(dtype(0).real), letter in "CZ"
        x, y = Device(numbers(9, dtype)), Device(numbers(9, dtype, 1))
        alpha = numbers(1, dtype, 2)
        blas(f"{letter}axpy_v2{wide}", handle, 4, alpha, x, 2, y, -1)
        blas(f"{letter}scal_v2{wide}", handle, 5, alpha, y, 2)
        blas(f"{letter}swap_v2{wide}", handle, 2, x, 1, y, 3)
        blas(f"{letter}copy_v2{wide}", handle, 2, y, 1, x, 4)
        if is_complex:
            blas(
                f"{letter}{'s' if letter == 'C' else 'd'}scal_v2{wide}", handle, 9, real(0.5), y, 1
            )
        show(f"{letter} vectors{wide}", np.append(x.get(), y.get()))
        for name in ["dotu", "dotc"] if is_complex else ["dot"]:
            blas(f"{letter}{name}_v2{wide}", handle, 9, x, 1, y, 1, result := np.zeros(1, dtype))
            show(letter + name + wide, result)
        prefix = {"C": "Sc", "Z": "Dz"}.get(letter, letter)
        for name in ["nrm2", "asum"]:
            blas(f"{prefix}{name}_v2{wide}", handle, 9, x, 1, size := np.zeros(1, real))
            show(prefix + name + wide, size)
        for name in ["amax", "amin"]:
            place = np.full(1, -1, np.int64 if wide else np.int32)
            blas(f"I{letter.lower()}{name}_v2{wide}", handle, 9, y, 1, place)
            show(letter + name + wide, place)
        kind = DATA_TYPES[dtype]
        blas(f"DotcEx{wide}", handle, 9, x, kind, 1, y, kind, 1, result, kind, kind)
        show(f"{letter} DotcEx{wide}", result)


@topic
def products():
    handle = blas.create("Create_v2")
    for letter, dtype in TYPES.items():
        a, b = Device(numbers((5, 10), dtype)), Device(numbers((5, 10), dtype, 1))
        alpha, beta = numbers(1, dtype, 2), numbers(1, dtype, 3)

        def run(label, name, *arguments, letter=letter, dtype=dtype):
            c = Device(numbers((5, 10), dtype, 4))
            blas(letter + name, handle, *(c if given is ... else given for given in arguments))
            show(f"{letter}{name} {label}", c)

        for left, right in [(0, 0), (1, 2), (2, 1)]:
            run((left, right), "gemm_v2_64", left, right, 3, 4, 5, alpha, a, 5, b, 5, beta, ..., 5)
            run((left, right), "geam", left, right, 3, 4, alpha, a, 5, beta, b, 5, ..., 5)
            run(left, "gemv_v2", left, 3, 4, alpha, a, 5, b, 2, beta, ..., -1)
        run("", "gemmStridedBatched", 2, 0, 3, 4, 5, alpha, a, 5, 25, b, 5, 0, beta, ..., 5, 25, 2)
        run("", "gemvStridedBatched", 2, 3, 4, alpha, a, 5, 25, b, 1, 5, beta, ..., 1, 7, 2)
        for name in ["geru_v2", "gerc_v2"] if letter in "CZ" else ["ger_v2"]:
            run("", name, 3, 4, alpha, a, 1, b, 2, ..., 5)
        for side in [0, 1]:
            run(side, "dgmm", side, 3, 4, a, 5, b, 2, ..., 5)
            for name in ["sy", "he"] if letter in "CZ" else ["sy"]:
                run(side, name + "mm_v2", side, 1 - side, 3, 4, alpha, a, 5, b, 5, beta, ..., 5)
                run(side, name + "mv_v2", side, 4, alpha, a, 5, b, 1, beta, ..., 2)
                transpose = side * (2 if name == "he" else 1)
                run(side, name + "rk_v2", side, transpose, 4, 3, alpha, a, 5, beta, ..., 5)
        triangle = Device(dominant(5, dtype))
        for form in [(0, 0, 0, 0), (1, 1, 1, 0), (0, 1, 2, 1), (1, 0, 2, 0)]:
            run(form, "trsm_v2", *form, 3, 4, alpha, triangle, 5, ..., 5)
            run(form, "trmm_v2", *form, 3, 4, alpha, triangle, 5, b, 5, ..., 5)
            run(form, "trsv_v2_64", *form[1:], 4, triangle, 5, ..., 2)
            run(form, "trmv_v2", *form[1:], 4, triangle, 5, ..., 1)
    blas.refuses("with a short lda", "Ztrsm_v2", handle, 0, 0, 0, 0, 4, 4, alpha, a, 3, b, 5)
    blas.refuses(
        "with a negative size", "Zgemm_v2_64", handle, 0, 0, -1, 4, 5, alpha, a, 5, b, 5, beta, b, 5
    )


@topic
def batches():
    handle, status = blas.create("Create_v2"), integers(7)
    for letter, dtype in TYPES.items():
        for pivoting in [True, False]:
            a = [
                Device(numbers((4, 4), dtype, seed) if pivoting else dominant(4, dtype, seed))
                for seed in (1, 2)
            ]
            b = [Device(numbers((4, 2), dtype, seed)) for seed in (3, 4)]
            c = [zeros((4, 4), dtype) for _ in a]
            pivots, info = zeros(8, np.int32) if pivoting else None, Device(integers(7, 7))
            blas(letter + "getrfBatched", handle, 4, pointers(*a), 4, pivots, info, 2)
            blas(
                letter + "getrsBatched",
                handle,
                1,
                4,
                2,
                pointers(*a),
                4,
                pivots,
                pointers(*b),
                4,
                status,
                2,
            )
            blas(
                letter + "getriBatched",
                handle,
                4,
                pointers(*a),
                4,
                pivots,
                pointers(*c),
                4,
                info,
                2,
            )
            for name, result in {
                "lu": a[1],
                "x": b[1],
                "inverse": c[1],
                "info": info,
                "pivots": pivots or status,
            }.items():
                show(f"{letter} {name} {pivoting}", result)
        blas(
            letter + "trsmBatched",
            handle,
            0,
            1,
            0,
            0,
            4,
            2,
            dtype(2),
            pointers(*a),
            4,
            pointers(*b),
            4,
            2,
        )
        show(letter + "trsmBatched", b[1])
        a, tau, b = (
            Device(numbers((5, 3), dtype)),
            zeros(3, dtype),
            Device(numbers((5, 2), dtype, 1)),
        )
        blas(letter + "geqrfBatched", handle, 5, 3, pointers(a), 5, pointers(tau), status, 1)
        show(letter + "geqrfBatched", np.append(a.get(), tau.get()))
        blas(
            letter + "gelsBatched",
            handle,
            0,
            5,
            3,
            2,
            pointers(Device(a.like)),
            5,
            pointers(b),
            5,
            status,
            info,
            1,
        )
        show(letter + "gelsBatched", b.get()[:3])
        blas(
            letter + "getrfBatched",
            handle,
            3,
            pointers(Device(np.ones((3, 3), dtype))),
            3,
            zeros(3, np.int32),
            info,
            1,
        )
        show(letter + " singular", info)


E4M3, E5M2, BF16 = 28, 29, 14


def scaled_product(label, types, attributes=None, transposes=(1, 0), depth=32):
    """Of 16 by 16 results. The factors' bits stand for numbers with two bits of fraction."""
    operation = lt.create("MatmulDescCreate", 68, 0)
    settings = {3: np.int32(transposes[0]), 4: np.int32(transposes[1])} | (attributes or {})
    for name, value in settings.items():
        given = np.int64(value.address) if isinstance(value, Device) else value
        lt("MatmulDescSetAttribute", operation, name, given, given.nbytes)
    shapes = [
        (depth, 16) if transposes[0] else (16, depth),
        (16, depth) if transposes[1] else (depth, 16),
        (16, 16),
        (16, 16),
    ]
    layouts = [
        lt.create("MatrixLayoutCreate", kind, *shape, shape[0])
        for kind, shape in zip(types, shapes, strict=True)
    ]
    place = np.arange(16 * depth)
    a, b = (
        Device((0x38 + (place * step % 11 // 3 * 2) + (place % step == 0) * 0x80).astype(np.uint8))
        for step in (3, 5)
    )
    dtypes = {0: np.float32, 2: np.float16, BF16: np.uint16}
    c = Device(numbers(256, dtypes[types[2]])) if types[2] in (0, 2) else zeros(256, np.uint16)
    d = zeros(256, dtypes.get(types[3], np.uint8))
    status = lt.status(
        "Matmul",
        lt.create("Create"),
        operation,
        np.float32(0.5),
        a,
        layouts[0],
        b,
        layouts[1],
        np.float32(2),
        c,
        layouts[2],
        d,
        layouts[3],
        None,
        workspace(1 << 22),
        1 << 22,
        None,
    )
    show(label + " status", status)
    show(label, d)


@topic
def eight_bit_floats():
    def scale(*values):
        return Device(np.array(values, np.float32))

    scales = {17: scale(0.25), 18: scale(3)}
    scaled_product("f32", [E4M3, E4M3, 0, 0])
    scaled_product("f16 scaled", [E4M3, E5M2, 2, 2], scales)
    scaled_product("bf16 fast", [E5M2, E4M3, BF16, BF16], scales | {25: np.int8(1)})
    largest = scale(0)
    scaled_product("e4m3", [E4M3, E4M3, 2, E4M3], scales | {20: scale(0.5), 21: largest})
    show("largest", largest)
    scaled_product("e4m3 saturated", [E4M3, E4M3, 2, E4M3], {20: scale(100)})
    scaled_product("e5m2", [E4M3, E5M2, 2, E5M2], {20: scale(1e-5)})
    scaled_product(
        "bias", [E4M3, E4M3, 2, 2], scales | {7: np.int32(4), 8: Device(numbers(16, np.float16))}
    )
    by_line = {
        17: scale(*range(1, 17)),
        18: scale(*np.arange(16) / 4),
        31: np.int32(3),
        32: np.int32(3),
    }
    scaled_product("by rows and columns", [E4M3, E4M3, 2, 2], by_line)
    scaled_product("two e5m2", [E5M2, E5M2, 0, 0])
    scaled_product("untransposed", [E4M3, E4M3, 0, 0], transposes=(0, 0))
    scaled_product("unaligned", [E4M3, E4M3, 0, 0], depth=24)


main()
