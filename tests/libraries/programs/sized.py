"""Makes the calls that its arguments name, such as `gemm=64`, for their times alone."""

import sys

import numpy as np
from calls import Device, Library, driver, integers, numbers, workspace, zeros

blas = Library("libcublas.so.13", "cublas")
solver = Library("libcusolver.so.12", "cusolverDn")
sparse = Library("libcusparse.so.12", "cusparse")
generators = Library("libcurand.so.10", "curand")
ONE, ZERO = np.float32(1), np.float32(0)


def square(n):
    return Device(numbers((n, n), np.float32) + 4 * n * np.eye(n, dtype=np.float32))


def gemm(n):
    a, c = square(n), square(n)
    blas("Sgemm_v2", blas.create("Create_v2"), 0, 0, n, n, n, ONE, a, n, a, n, ZERO, c, n)


def trsm(n):
    blas("Strsm_v2", blas.create("Create_v2"), 0, 0, 0, 0, n, 8, ONE, square(n), n, square(n), n)


def getrf(n):
    pivots, info = zeros(n, np.int32), Device(integers(0))
    solver("Sgetrf", solver.create("Create"), n, n, square(n), n, workspace(64), pivots, info)


def potrf(n):
    info = Device(integers(0))
    solver("Spotrf", solver.create("Create"), 0, n, square(n), n, workspace(64), 16, info)


def geqrf(n):
    tau, info = zeros(n, np.float32), Device(integers(0))
    solver("Sgeqrf", solver.create("Create"), n, n, square(n), n, tau, workspace(64), 16, info)


def spmv(n):
    """Four entries in each row."""
    starts = Device(np.arange(0, 4 * n + 1, 4, dtype=np.int32))
    columns = Device(np.arange(4 * n, dtype=np.int32) % n)
    made = [np.zeros(1, np.int64) for _ in range(3)]
    sparse("CreateCsr", made[0], n, n, 4 * n, starts, columns, zeros(4 * n, np.float32), 2, 2, 0, 0)
    for vector in made[1:]:
        sparse("CreateDnVec", vector, n, zeros(n, np.float32), 0)
    a, x, y = (int(handle[0]) for handle in made)
    sparse("SpMV", sparse.create("Create"), 0, ONE, a, x, ZERO, y, 0, 0, workspace(128))


def uniform(n):
    generators("CreateGenerator", generator := np.zeros(1, np.int64), 161)
    generators("GenerateUniform", int(generator[0]), zeros(n, np.float32), n)


driver("Init", 0)
driver("CtxSetCurrent", driver.create("DevicePrimaryCtxRetain", 0))
for argument in sys.argv[1:]:
    name, size = argument.split("=")
    globals()[name](int(size))
driver("CtxSynchronize")
