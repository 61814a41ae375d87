"""cuSPARSE."""

import ctypes

import numpy as np
from calls import (
    DATA_TYPES,
    TYPES,
    Device,
    Library,
    integers,
    main,
    numbers,
    show,
    topic,
    workspace,
    zeros,
)

sparse = Library("libcusparse.so.12", "cusparse")
ROWS, COLUMNS, STARTS = (
    integers(0, 0, 2, 2, 2, 3),
    integers(1, 4, 0, 1, 3, 2),
    integers(0, 2, 2, 5, 6),
)


def matrix(form, values, base=0, index=np.int32):
    """4 by 5, or its transpose by columns."""
    major, minor = (
        Device(part.astype(index) + base) for part in (ROWS if form == "Coo" else STARTS, COLUMNS)
    )
    kinds = [2 if index is np.int32 else 3] * (1 if form == "Coo" else 2)
    shape = (5, 4) if form == "Csc" else (4, 5)
    return sparse.create(
        "Create" + form,
        *shape,
        6,
        major,
        minor,
        values,
        *kinds,
        base,
        DATA_TYPES[values.like.dtype.type],
    )


def dense(array, rows, columns, order=1):
    return sparse.create(
        "CreateDnMat", rows, columns, 5, array, DATA_TYPES[array.like.dtype.type], order
    )


def run(name, *arguments):
    room = workspace(sparse.ask(name + "_bufferSize", *arguments))
    if name == "SDDMM":
        sparse(name + "_preprocess", *arguments, room)
    sparse(name, *arguments, room)


@topic
def products():
    handle = sparse.create("Create")
    for letter, dtype in TYPES.items():
        kind, alpha, beta = DATA_TYPES[dtype], numbers(1, dtype, 2), numbers(1, dtype, 3)
        x = Device(numbers(50, dtype, 1))
        for form, base, index in [("Csr", 0, np.int32), ("Coo", 1, np.int32), ("Csc", 0, np.int64)]:
            a = matrix(form, Device(numbers(6, dtype)), base, index)
            for operation in range(3 if letter in "CZ" else 2):
                rows, depth = (5, 4) if (operation > 0) != (form == "Csc") else (4, 5)
                y, c = Device(numbers(rows, dtype, 4)), Device(numbers(25, dtype, 4))
                vectors = (
                    sparse.create("CreateDnVec", depth, x, kind),
                    sparse.create("CreateDnVec", rows, y, kind),
                )
                run("SpMV", handle, operation, alpha, a, vectors[0], beta, vectors[1], kind, 0)
                order = 1 + operation % 2
                run(
                    "SpMM",
                    handle,
                    operation,
                    1,
                    alpha,
                    a,
                    dense(x, 3, depth, order),
                    beta,
                    dense(c, rows, 3, order),
                    kind,
                    0,
                )
                show(f"{letter} {form} SpMV {operation}", y)
                show(f"{letter} {form} SpMM {operation}", c)
        a, c = matrix("Csr", values := Device(numbers(6, dtype))), zeros(25, dtype)
        run("SDDMM", handle, 0, 1, alpha, dense(x, 4, 3), dense(x, 5, 3), beta, a, kind, 0)
        run("SparseToDense", handle, a, dense(c, 4, 5), 0)
        show(f"{letter} SDDMM", values)
        show(f"{letter} dense", c)
    a, c = matrix("Csr", Device(numbers(12, dtype))), zeros(50, dtype)
    factor, result = dense(x, 5, 2), dense(c, 4, 2)
    sparse("CsrSetStridedBatch", a, 2, 0, 0)
    for operand in (factor, result):
        sparse("DnMatSetStridedBatch", operand, 2, 20)
    sparse("SetPointerMode", handle, 1)
    run("SpMM", handle, 0, 0, Device(alpha), a, factor, Device(beta), result, kind, 0)
    show("batch", c)
    sparse.refuses(
        "of unlike sizes",
        "SpMM",
        handle,
        0,
        0,
        Device(alpha),
        a,
        result,
        Device(beta),
        result,
        kind,
        0,
        x,
    )
    sizes = np.zeros(3, np.int64)
    sparse("SpMatGetSize", a, sizes[:1], sizes[1:], sizes[2:])
    sparse("SetStream", handle, 0)
    show(
        "sizes and settings",
        [*sizes, sparse.ask("GetPointerMode", handle), sparse.ask("GetStream", handle)],
    )
    show("major", [sparse.ask("GetProperty", 0), sparse.ask("GetVersion", handle) // 1000])
    words = ctypes.CDLL(sparse.file).cusparseGetErrorString
    words.restype = ctypes.c_char_p
    print(words(3).decode(), "[0] =")
    sparse("DestroySpMat", a)
    sparse("DestroyDnMat", result)
    sparse("Destroy", handle)


@topic
def indices():
    handle = sparse.create("Create")
    rows, columns, order = (
        Device(ROWS[::-1].copy()),
        Device(integers(2, 0, 1, 3, 1, 4)),
        zeros(6, np.int32),
    )
    sparse("CreateIdentityPermutation", handle, 6, order)
    room = workspace(sparse.ask("Xcoosort_bufferSizeExt", handle, 4, 5, 6, rows, columns))
    sparse("XcoosortByRow", handle, 4, 5, 6, rows, columns, order, room)
    sparse("Xcoo2csr", handle, rows, 6, 4, starts := zeros(5, np.int32), 0)
    sparse("Xcsr2coo", handle, starts, 6, 4, again := zeros(6, np.int32), 0)
    for name, result in {
        "rows": rows,
        "columns": columns,
        "order": order,
        "starts": starts,
        "again": again,
    }.items():
        show(name, result)
    properties, columns = sparse.create("CreateMatDescr"), Device(integers(4, 1, 3, 0, 1, 2))
    sparse("SetMatIndexBase", properties, 0)
    sparse("SetMatType", properties, 0)
    room = workspace(sparse.ask("Xcsrsort_bufferSizeExt", handle, 4, 5, 6, starts, columns))
    sparse("Xcsrsort", handle, 4, 5, 6, properties, starts, columns, order, room)
    show("sorted", np.append(columns.get(), order.get()))
    sparse("DestroyMatDescr", properties)


main()
