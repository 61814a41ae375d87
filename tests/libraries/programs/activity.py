"""Follows a matrix product through CUPTI, as a profiler would, and prints its nanoseconds."""

import ctypes
import struct
import time

import numpy as np
from calls import Library, main, topic, zeros

cupti = Library("libcupti.so.13", "cupti")
blas = Library("libcublas.so.13", "cublas")
KERNEL, EXTERNAL_ID = 10, 39
buffer = np.zeros(4096, np.uint8)
records = {}


@ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_size_t)] * 3)
def request(address, size, most):
    address[0], size[0], most[0] = buffer.ctypes.data, buffer.size, 0


@ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 5)
def complete(_context, _stream, address, _size, used):
    record = np.zeros(1, np.int64)
    while cupti.status("ActivityGetNextRecord", address, used, record) == 0:
        data = ctypes.string_at(int(record[0]), 112)
        records[data[0]] = data


clock = ctypes.CFUNCTYPE(ctypes.c_uint64)(lambda: 3 * time.time_ns())


@topic
def product():
    assert cupti.ask("GetVersion") > 0
    assert ctypes.string_at(cupti.ask("GetResultString", 0)) == b"CUPTI_SUCCESS"
    subscriber = cupti.create("Subscribe", None, None)
    cupti("EnableDomain", 1, subscriber, 3)
    cupti("ActivityRegisterCallbacks", request, complete)
    cupti("ActivityRegisterTimestampCallback", clock)
    matrix, result, handle = (
        zeros(64 * 64, np.float32),
        zeros(64 * 64, np.float32),
        blas.create("Create_v2"),
    )
    for kind in (KERNEL, EXTERNAL_ID):
        cupti("ActivityEnable", kind)
    before = cupti.ask("GetTimestamp")
    cupti("ActivityPushExternalCorrelationId", 3, 77)
    blas(
        "Sgemm_v2",
        handle,
        0,
        0,
        64,
        64,
        64,
        np.float32(1),
        matrix,
        64,
        matrix,
        64,
        np.float32(0),
        result,
        64,
    )
    assert cupti.ask("ActivityPopExternalCorrelationId", 3) == 77
    result.get()
    cupti("ActivityDisable", KERNEL)
    cupti("ActivityFlushAll", 0)
    assert cupti.ask("ActivityGetNumDroppedRecords", None, 0) == 0
    cupti("Unsubscribe", subscriber)
    cupti("Finalize")
    start, end, correlation, name = struct.unpack_from("QQ60xI8xQ", records[KERNEL], 16)
    assert start >= before and struct.unpack_from("QI", records[EXTERNAL_ID], 8) == (
        77,
        correlation,
    )
    print(ctypes.string_at(name).decode(), (end - start) / 3, sep="\t")


main()
