"""Uses NCCL through its C interface. Usage: ranks.py TOPIC [together|apart] [RANKS]

Ranks that are together share one thread, and those that are apart have a process each. A topic is
given the ranks of its own process, and asserts what NumPy says that they must get.
"""

import ctypes
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t, c_void_p

os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy as np

cuda = ctypes.CDLL("libcudart.so.13")
nccl = ctypes.CDLL("libnccl.so.2")
TYPES = ["int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64"]
F32, BF16, E4M3 = 7, 9, 10
SUM, PRODUCT, MAX, MIN, AVERAGE = range(5)
DEFAULT_DIRECTION = 4
INVALID_ARGUMENT, INVALID_USAGE = 4, 5
RANKS = int(sys.argv[3]) if len(sys.argv) > 3 else 2


class UniqueId(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 128),)


def ok(status):
    assert status == 0, status


def made(function, *arguments, kind=c_void_p):
    result = kind()
    ok(function(byref(result), *arguments))
    return result


@contextmanager
def group():
    ok(nccl.ncclGroupStart())
    yield
    ok(nccl.ncclGroupEnd())


class Rank:
    def __init__(self, number, communicator):
        self.number, self.communicator = number, communicator
        ok(cuda.cudaSetDevice(number))
        self.stream = made(cuda.cudaStreamCreateWithFlags, 1)

    def upload(self, values):
        ok(cuda.cudaSetDevice(self.number))
        buffer = made(nccl.ncclMemAlloc, c_size_t(values.nbytes))
        self.copy(buffer, c_void_p(values.ctypes.data), values.nbytes)
        return buffer

    def download(self, buffer, like):
        values = np.empty_like(like)
        self.copy(c_void_p(values.ctypes.data), buffer, values.nbytes)
        return values

    def copy(self, to, source, size):
        ok(cuda.cudaMemcpyAsync(to, source, c_size_t(size), DEFAULT_DIRECTION, self.stream))
        ok(cuda.cudaStreamSynchronize(self.stream))

    def call(self, name, buffers, count, *rest):
        function = getattr(nccl, name)
        ok(function(*buffers, c_size_t(count), *rest, self.communicator, self.stream))


def expect(ranks, name, inputs, outputs, count, *rest):
    buffers = [
        (rank.upload(inputs[rank.number]), rank.upload(np.zeros_like(outputs[rank.number])))
        for rank in ranks
    ]
    with group():
        for rank, pair in zip(ranks, buffers, strict=True):
            rank.call(name, pair, count, *rest)
    for rank, pair in zip(ranks, buffers, strict=True):
        wanted = outputs[rank.number]
        assert np.array_equal(rank.download(pair[1], wanted), wanted), (name, wanted.dtype, rest)
        for buffer in pair:
            ok(nccl.ncclMemFree(buffer))


def reductions(ranks):
    random = np.random.default_rng(1)
    for code, name in enumerate(TYPES):
        count = 40_001 if name == "float64" else int(random.integers(1, 300))
        inputs = random.integers(0, 5, (RANKS, count)).astype(name)
        if not name.startswith("u"):
            inputs -= 2
        total = inputs.sum(0, dtype=name)
        scaled = (inputs * inputs.dtype.type(1 / RANKS)).cumsum(0, dtype=name)[-1]
        results = {
            SUM: total,
            PRODUCT: inputs.prod(0, dtype=name),
            MAX: inputs.max(0),
            MIN: inputs.min(0),
            AVERAGE: scaled if name.startswith("f") else (total / RANKS).astype(name),
        }
        for operation, result in results.items():
            expect(ranks, "ncclAllReduce", inputs, [result] * RANKS, count, code, operation)
    values = random.integers(-20, 20, (RANKS, 50)).astype("float32")
    inputs, total = (
        (each.view("uint32") >> 16).astype("uint16") for each in (values, values.sum(0))
    )
    expect(ranks, "ncclAllReduce", inputs, [total] * RANKS, 50, BF16, SUM)
    largest = np.full((RANKS, 3), 0x7E, "uint8")
    expect(ranks, "ncclAllReduce", largest, largest, 3, E4M3, SUM)


def collectives(ranks):
    count, root = 37, RANKS - 1
    blocks = np.random.default_rng(2).integers(1, 99, (RANKS, RANKS, count)).astype("float32")
    firsts = blocks[:, 0].copy()

    def at_root(values):
        return [values * (rank == root) for rank in range(RANKS)]

    expect(ranks, "ncclReduce", firsts, at_root(firsts.sum(0)), count, F32, SUM, root)
    expect(ranks, "ncclReduceScatter", blocks, blocks.sum(0), count, F32, SUM)
    expect(ranks, "ncclBroadcast", firsts, [firsts[root]] * RANKS, count, F32, root)
    expect(ranks, "ncclAllGather", firsts, [firsts] * RANKS, count, F32)
    expect(ranks, "ncclGather", firsts, at_root(firsts), count, F32, root)
    expect(ranks, "ncclScatter", blocks, blocks[root], count, F32, root)
    expect(ranks, "ncclAlltoAll", blocks, blocks.transpose(1, 0, 2).copy(), count, F32)

    own = [rank.upload(firsts[rank.number]) for rank in ranks]
    passed = [rank.upload(firsts[0]) for rank in ranks]
    with group():
        for rank, source, to in zip(ranks, own, passed, strict=True):
            rank.call("ncclRecv", [to], count, F32, (rank.number - 1) % RANKS)
            rank.call("ncclSend", [source], count, F32, (rank.number + 1) % RANKS)
    with group():
        for rank, buffer in zip(ranks, own, strict=True):
            rank.call("ncclBcast", [buffer], count, F32, root)
    for rank, buffer, to in zip(ranks, own, passed, strict=True):
        assert np.array_equal(rank.download(to, firsts[0]), firsts[rank.number - 1])
        assert np.array_equal(rank.download(buffer, firsts[0]), firsts[root])

    with group():
        for rank, buffer in zip(ranks, own, strict=True):
            factor = byref(ctypes.c_float(rank.number + 1))
            operation = made(
                nccl.ncclRedOpCreatePreMulSum, factor, F32, 1, rank.communicator, kind=c_int
            )
            rank.call("ncclAllReduce", [buffer, buffer], count, F32, operation)
            ok(nccl.ncclRedOpDestroy(operation, rank.communicator))
    for rank, buffer in zip(ranks, own, strict=True):
        assert np.array_equal(
            rank.download(buffer, firsts[0]), firsts[root] * sum(range(RANKS + 1))
        )


def ask(name, communicator):
    answer = c_int(-1)
    ok(getattr(nccl, name)(communicator, byref(answer)))
    return answer.value


def communicators(ranks):
    parts = [c_void_p() for _ in ranks]
    with group():
        for rank, part in zip(ranks, parts, strict=True):
            ok(
                nccl.ncclCommSplit(
                    rank.communicator, rank.number % 2, -rank.number, byref(part), None
                )
            )
    for rank, part in zip(ranks, parts, strict=True):
        members = [other for other in reversed(range(RANKS)) if other % 2 == rank.number % 2]
        assert ask("ncclCommCount", part) == len(members)
        assert ask("ncclCommUserRank", part) == members.index(rank.number)
        assert ask("ncclCommCuDevice", part) == rank.number
        assert ask("ncclCommGetAsyncError", part) == 0
        buffer, registration = rank.upload(np.zeros(4)), c_void_p()
        ok(nccl.ncclCommRegister(part, buffer, c_size_t(32), byref(registration)))
        ok(nccl.ncclCommDeregister(part, registration))
        ok(nccl.ncclCommFinalize(part))
        ok(nccl.ncclCommAbort(part))
    identity = made(nccl.ncclGetUniqueId, kind=UniqueId)
    ok(nccl.ncclCommDestroy(made(nccl.ncclCommInitRankScalable, 1, 0, 1, byref(identity), None)))
    identity = made(nccl.ncclGetUniqueId, kind=UniqueId)
    assert nccl.ncclCommInitRank(byref(c_void_p()), 2, identity, 2) == INVALID_ARGUMENT
    assert nccl.ncclCommInitAll((c_void_p * 2)(), 2, (c_int * 2)(0, 0)) == INVALID_USAGE
    nccl.ncclGetLastError.restype = nccl.ncclGetErrorString.restype = ctypes.c_char_p
    assert b"both on device 0" in nccl.ncclGetLastError(None)
    assert nccl.ncclGetErrorString(INVALID_USAGE) == b"invalid usage"
    assert made(nccl.ncclGetVersion, kind=c_int).value > 22000


def graph(ranks):
    ones = np.ones(8, "float32")
    buffers = [rank.upload(ones) for rank in ranks]
    executables = []
    for rank, buffer in zip(ranks, buffers, strict=True):
        captured = c_void_p()
        ok(cuda.cudaStreamBeginCapture(rank.stream, 2))
        rank.call("ncclAllReduce", [buffer, buffer], 8, F32, SUM)
        ok(cuda.cudaStreamEndCapture(rank.stream, byref(captured)))
        executables.append(made(cuda.cudaGraphInstantiateWithFlags, captured, c_size_t(0)))
    for _ in range(3):
        for rank, executable in zip(ranks, executables, strict=True):
            ok(cuda.cudaGraphLaunch(executable, rank.stream))
    for rank, buffer in zip(ranks, buffers, strict=True):
        assert np.array_equal(rank.download(buffer, ones), ones * RANKS**3)


def sum_in_place(ranks, count_of):
    buffers = [rank.upload(np.ones(count_of(rank), "float32")) for rank in ranks]
    with group():
        for rank, buffer in zip(ranks, buffers, strict=True):
            rank.call("ncclAllReduce", [buffer, buffer], count_of(rank), F32, SUM)
    return buffers


def missing_wait(ranks):
    buffer = sum_in_place(ranks, lambda _: 8)[0]
    ok(cuda.cudaSetDevice(ranks[0].number))
    ok(cuda.cudaMemset(buffer, 0, c_size_t(32)))


def open_at_destroy(ranks):
    buffers = [rank.upload(np.ones(8, "float32")) for rank in ranks]
    ok(nccl.ncclGroupStart())
    for rank, buffer in zip(ranks, buffers, strict=True):
        rank.call("ncclAllReduce", [buffer, buffer], 8, F32, SUM)


def open_at_exit(ranks):
    open_at_destroy(ranks)
    sys.exit()


def ended_after_wait(ranks):
    open_at_destroy(ranks)
    ok(cuda.cudaStreamSynchronize(ranks[0].stream))
    ok(nccl.ncclGroupEnd())


def late(ranks):
    """The last rank uploads more before the call."""
    if ranks[-1].number == RANKS - 1:
        ranks[-1].upload(np.zeros(1 << 20))
    sum_in_place(ranks, lambda _: 1024)


def large(ranks):
    sum_in_place(ranks, lambda _: 1 << 21)


def mismatch(ranks):
    sum_in_place(ranks, lambda rank: 8 + rank.number)


def killed(ranks):
    if ranks[0].number == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    sum_in_place(ranks, lambda _: 8)


def faulted(ranks):
    """Rank 1 outlives its fault, until rank 0 has ended."""
    if ranks[0].number == 1:
        driver = ctypes.CDLL("libcuda.so.1")
        text = b".version 8.0 .target sm_75 .address_size 64 .entry stop() { trap; }"
        stop = made(driver.cuModuleGetFunction, made(driver.cuModuleLoadData, text), b"stop")
        driver.cuLaunchKernel(stop, 1, 1, 1, 1, 1, 1, 0, None, None, None)
        parent = os.getppid()
        while os.getppid() == parent:
            time.sleep(0.05)
        os._exit(0)
    sum_in_place(ranks, lambda _: 8)


def same_rank(_):
    identity = made(nccl.ncclGetUniqueId, kind=UniqueId)
    with ThreadPoolExecutor(2) as pool:
        print(*pool.map(lambda _: nccl.ncclCommInitRank(byref(c_void_p()), 2, identity, 0), "ab"))


def both_receive(ranks):
    for rank, buffer in [(rank, rank.upload(np.ones(8, "float32"))) for rank in ranks]:
        rank.call("ncclRecv", [buffer], 8, F32, 1 - rank.number)


def never_joins(_):
    identity = made(nccl.ncclGetUniqueId, kind=UniqueId)
    print(nccl.ncclCommInitRank(byref(c_void_p()), 2, identity, 0))


def join_apart():
    identity = made(nccl.ncclGetUniqueId, kind=UniqueId)
    number = next((rank for rank in range(1, RANKS) if os.fork() == 0), 0)
    ok(cuda.cudaSetDevice(number))
    return [Rank(number, made(nccl.ncclCommInitRank, RANKS, identity, number))]


def join_together():
    handles = (c_void_p * RANKS)()
    ok(nccl.ncclCommInitAll(handles, RANKS, None))
    return [Rank(number, c_void_p(handle)) for number, handle in enumerate(handles)]


def main():
    is_apart = sys.argv[2:3] == ["apart"]
    ranks = join_apart() if is_apart else join_together()
    globals()[sys.argv[1]](ranks)
    for rank in ranks:
        ok(nccl.ncclCommDestroy(rank.communicator))
    if is_apart and ranks[0].number == 0:
        sys.exit(any([os.wait()[1] for _ in range(1, RANKS)]))  # noqa: C419 (it waits for all)


main()
