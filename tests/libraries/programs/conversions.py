"""cuSPARSE's conversions from a dense matrix, against NumPy."""

import ctypes

import numpy as np
from calls import Device, Library, main, numbers, topic, workspace, zeros

sparse = Library("libcusparse.so.12", "cusparse")


@topic
def from_dense():
    handle, values = (
        sparse.create("Create"),
        np.asfortranarray(np.round(numbers((4, 5), np.float32) / 2)),
    )
    dense = sparse.create("CreateDnMat", 4, 5, 4, Device(values), 0, 1)
    for form, lines in {"Csr": values, "Csc": values.T, "Coo": values}.items():
        majors, minors = np.nonzero(lines)
        wanted = majors if form == "Coo" else np.searchsorted(majors, range(len(lines) + 1))
        first, kinds = zeros(len(wanted), np.int32), [2] * (1 if form == "Coo" else 2)
        result = sparse.create("Create" + form, 4, 5, 0, first, None, None, *kinds, 0, 0)
        room = workspace(sparse.ask("DenseToSparse_bufferSize", handle, dense, result, 0))
        sparse("DenseToSparse_analysis", handle, dense, result, 0, room)
        count = sparse.ask("SpMatGetSize", result, np.int64(0), np.int64(0))
        second, found = zeros(count, np.int32), zeros(count, np.float32)
        sparse(form + "SetPointers", result, first, second, found)
        sparse("DenseToSparse_convert", handle, dense, result, 0, room)
        for got, expected in [(first, wanted), (second, minors), (found, lines[majors, minors])]:
            np.testing.assert_array_equal(got.get(), expected)
    name = ctypes.CDLL(sparse.file).cusparseGetErrorName
    name.restype = ctypes.c_char_p
    assert name(3) == b"CUSPARSE_STATUS_INVALID_VALUE"


main()
