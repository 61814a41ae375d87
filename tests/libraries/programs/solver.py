"""cuSOLVER's dense factorisations. Vectors whose signs are free are shown by their magnitudes."""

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

solver = Library("libcusolver.so.12", "cusolverDn")
LOOSE = 1e-4


def setting():
    handle, parameters = solver.create("Create"), solver.create("CreateParams")
    for letter, dtype in TYPES.items():
        yield handle, parameters, letter, dtype, DATA_TYPES[dtype], Device(integers(7, 7))


def room(name, *arguments, after=()):
    """The workspace of one of the older functions, and its size."""
    solver(name + "_bufferSize", *arguments, size := integers(0), *after)
    return workspace(16 * int(size[0])), int(size[0])


def rooms(name, *arguments, after=()):
    """The same for the device and the host."""
    sizes = np.zeros(2, np.int64)
    solver(name + "_bufferSize", *arguments, sizes[:1], sizes[1:], *after)
    return workspace(int(sizes[0])), int(sizes[0]), np.zeros(sizes[1] + 1, np.uint8), int(sizes[1])


def positive(dtype, seed=0):
    root = numbers((4, 4), dtype, seed)
    return np.asfortranarray(root @ root.conj().T + np.eye(4, dtype=dtype))


@topic
def lu():
    for handle, parameters, letter, dtype, kind, info in setting():
        a, pivots, b = (
            Device(numbers((4, 4), dtype, 1)),
            zeros(4, np.int32),
            Device(numbers((4, 2), dtype)),
        )
        solver(
            letter + "getrf",
            handle,
            4,
            4,
            a,
            4,
            room(letter + "getrf", handle, 4, 4, a, 4)[0],
            pivots,
            info,
        )
        solver(letter + "getrs", handle, 2, 4, 2, a, 4, pivots, b, 4, info)
        for name, result in {"lu": a, "pivots": pivots, "x": b, "info": info}.items():
            show(f"{letter} {name}", result)
        a, pivots = Device(a.like), zeros(4, np.int64)
        space = rooms("Xgetrf", handle, parameters, 4, 4, kind, a, 4, kind)
        solver("Xgetrf", handle, parameters, 4, 4, kind, a, 4, pivots, kind, *space, info)
        solver("Xgetrs", handle, parameters, 0, 4, 2, kind, a, 4, pivots, kind, b, 4, info)
        show(f"{letter} Xgetrs", b, LOOSE)
        solver(
            "Xgetrf",
            handle,
            parameters,
            4,
            4,
            kind,
            Device(np.ones((4, 4), dtype)),
            4,
            pivots,
            kind,
            *space,
            info,
        )
        show(f"{letter} singular", info)
    solver.refuses("with a short lda", "Zgetrf", handle, 4, 4, a, 3, a, pivots, info)
    solver("SetStream", handle, 0)
    show("stream", solver.ask("GetStream", handle))
    solver("DestroyParams", parameters)
    solver("Destroy", handle)
    for name, arguments in {"GetProperty": [0], "GetVersion": []}.items():
        show(name, Library("libcusolver.so.12", "cusolver").ask(name, *arguments) > 0)


@topic
def cholesky():
    for handle, parameters, letter, dtype, kind, info in setting():
        for fill, part in enumerate([np.tril, np.triu]):
            a, b = Device(positive(dtype)), Device(numbers((4, 2), dtype))
            solver(
                letter + "potrf",
                handle,
                fill,
                4,
                a,
                4,
                *room(letter + "potrf", handle, fill, 4, a, 4),
                info,
            )
            solver(letter + "potrs", handle, fill, 4, 2, a, 4, b, 4, info)
            show(f"{letter} factor {fill}", part(a.get()))
            a = Device(a.like)
            space = rooms("Xpotrf", handle, parameters, fill, 4, kind, a, 4, kind)
            solver("Xpotrf", handle, parameters, fill, 4, kind, a, 4, kind, *space, info)
            solver("Xpotrs", handle, parameters, fill, 4, 2, kind, a, 4, kind, b, 4, info)
            show(f"{letter} x {fill}", b, LOOSE)
            a, b = Device(positive(dtype, 1)), Device(numbers(4, dtype))
            indefinite = Device(np.diag([1, 2, -1, 4]).astype(dtype))
            solver(letter + "potrfBatched", handle, fill, 4, pointers(a, indefinite), 4, info, 2)
            show(f"{letter} batch's info {fill}", info)
            solver(
                letter + "potrsBatched", handle, fill, 4, 1, pointers(a), 4, pointers(b), 4, info, 1
            )
            show(f"{letter} batch's x {fill}", b, LOOSE)
            indefinite = Device(indefinite.like)
            solver("Xpotrf", handle, parameters, fill, 4, kind, indefinite, 4, kind, *space, info)
            show(
                f"{letter} indefinite {fill}",
                np.append(indefinite.get().diagonal()[:3].real, info.get()[0]),
            )


@topic
def symmetric():
    for handle, _, letter, dtype, kind, info in setting():
        root = numbers((4, 4), dtype, 2)
        a, pivots, b = (
            Device(np.asfortranarray((root + root.T) * (1 - np.eye(4, dtype=dtype)))),
            zeros(4, np.int32),
            Device(numbers((4, 2), dtype)),
        )
        solver(
            letter + "sytrf",
            handle,
            0,
            4,
            a,
            4,
            pivots,
            *room(letter + "sytrf", handle, 4, a, 4),
            info,
        )
        arguments = handle, 0, 4, 2, kind, a, 4, Device(pivots.get().astype(np.int64)), kind, b, 4
        solver("Xsytrs", *arguments, *rooms("Xsytrs", *arguments), info)
        show(f"{letter} pivots", pivots)
        show(f"{letter} x", b, LOOSE)


@topic
def qr():
    for handle, parameters, letter, dtype, kind, info in setting():
        stem, adjoint = (letter + "un", 2) if letter in "CZ" else (letter + "or", 1)
        a, tau, c = (
            Device(numbers((5, 3), dtype)),
            zeros(3, dtype),
            Device(numbers((5, 2), dtype, 1)),
        )
        solver(
            letter + "geqrf",
            handle,
            5,
            3,
            a,
            5,
            tau,
            *room(letter + "geqrf", handle, 5, 3, a, 5),
            info,
        )
        show(f"{letter} reflectors", np.append(a.get(), tau.get()))
        a = Device(a.like)
        arguments = handle, parameters, 5, 3, kind, a, 5, kind, tau, kind
        solver("Xgeqrf", *arguments, *rooms("Xgeqrf", *arguments), info)
        applied = handle, 0, adjoint, 5, 2, 3, a, 5, tau, c, 5
        solver(stem + "mqr", *applied, *room(stem + "mqr", *applied), info)
        solver(
            stem + "gqr",
            handle,
            5,
            3,
            3,
            a,
            5,
            tau,
            *room(stem + "gqr", handle, 5, 3, 3, a, 5, tau),
            info,
        )
        show(f"{letter} product", c)
        show(f"{letter} q", a)


@topic
def eigenvalues():
    for handle, parameters, letter, dtype, kind, info in setting():
        stem, real = letter + ("he" if letter in "CZ" else "sy"), type(dtype(0).real)
        options = solver.create("CreateSyevjInfo")
        solver("XsyevjSetMaxSweeps", options, 50)
        for name, after in {
            "evd": (),
            "evj": (options,),
            "evjBatched": (options, 2),
            "Xsyevd": (),
            "XsyevBatched": (2,),
        }.items():
            a, values = (
                Device(np.asfortranarray(np.hstack([positive(dtype), positive(dtype, 1)]))),
                zeros(8, real),
            )
            if name.startswith("X"):
                arguments = handle, parameters, 1, 1, 4, kind, a, 4, DATA_TYPES[real], values, kind
                solver(name, *arguments, *rooms(name, *arguments, after=after), info, *after)
            else:
                older = handle, 1, 0, 4, a, 4, values
                solver(stem + name, *older, *room(stem + name, *older, after=after), info, *after)
            show(f"{letter} {name} values", values, LOOSE)
            show(f"{letter} {name} vectors", abs(a.get()), LOOSE)
        complex_type = np.result_type(dtype, np.complex64).type
        a, found, vectors = (
            Device(numbers((4, 4), dtype, 3)),
            zeros(4, complex_type),
            zeros((4, 4), dtype),
        )
        general = (
            handle,
            parameters,
            0,
            1,
            4,
            kind,
            a,
            4,
            DATA_TYPES[complex_type],
            found,
            kind,
            None,
            1,
            kind,
            vectors,
            4,
            kind,
        )
        solver("Xgeev", *general, *rooms("Xgeev", *general), info)
        show(f"{letter} Xgeev", np.sort(abs(found.get())), LOOSE)
        show(f"{letter} Xgeev's vectors", np.sum(abs(vectors.get()) ** 2), LOOSE)


@topic
def singular_values():
    for handle, parameters, letter, dtype, kind, info in setting():
        real, options = type(dtype(0).real), solver.create("CreateGesvdjInfo")
        for name in ["gesvd", "Xgesvd", "gesvdj", "gesvdjBatched", "gesvdaStridedBatched"]:
            a, s, u, v = (
                Device(numbers((5, 3), dtype)),
                zeros(3, real),
                zeros((5, 5), dtype),
                zeros((3, 3), dtype),
            )
            plain, jobs = (5, 3, a, 5, s, u, 5, v, 3), (ord("S"), ord("A"))
            if name == "gesvd":
                solver(
                    letter + name,
                    handle,
                    *jobs,
                    *plain,
                    *room(letter + name, handle, 5, 3),
                    None,
                    info,
                )
            elif name == "Xgesvd":
                typed = (
                    handle,
                    parameters,
                    *jobs,
                    5,
                    3,
                    kind,
                    a,
                    5,
                    DATA_TYPES[real],
                    s,
                    kind,
                    u,
                    5,
                    kind,
                    v,
                    3,
                    kind,
                )
                solver(name, *typed, *rooms(name, *typed), info)
            elif name == "gesvdaStridedBatched":
                strided = handle, 1, 3, 5, 3, a, 5, 15, s, 3, u, 5, 15, v, 3, 9
                solver(
                    letter + name,
                    *strided,
                    *room(letter + name, *strided, after=(1,)),
                    info,
                    np.zeros(1),
                    1,
                )
            else:
                start, after = (
                    ((handle, 1, 1), (options,))
                    if name == "gesvdj"
                    else ((handle, 1), (options, 1))
                )
                solver(
                    letter + name,
                    *start,
                    *plain,
                    *room(letter + name, *start, *plain, after=after),
                    info,
                    *after,
                )
            right = v.get() if name.endswith("gesvd") else v.get().conj().T
            show(f"{letter} {name} values", s, LOOSE)
            show(f"{letter} {name} product", u.get()[:, :3] * s.get() @ right, LOOSE)
    solver.refuses(
        "of a wide matrix",
        "Zgesvd",
        handle,
        *jobs,
        3,
        5,
        a,
        3,
        s,
        u,
        3,
        v,
        5,
        workspace(1 << 16),
        4096,
        None,
        info,
    )


main()
