"""Calls of libraries that `check` should report, or that no stand-in can carry out."""

import numpy as np
from calls import Library, driver, main, topic, zeros

fft = Library("libcufft.so.12", "cufft")


@topic
def short_result():
    fft(
        "ExecC2C",
        fft.create("Plan1d", 8, 0x29, 1),
        zeros(8, np.complex64),
        zeros(7, np.complex64),
        -1,
    )
    driver.status("CtxSynchronize")


@topic
def unwritten_input():
    unwritten = driver.create("MemAlloc_v2", 64)  # the allocation
    fft("ExecC2C", fft.create("Plan1d", 8, 0x29, 1), unwritten, zeros(8, np.complex64), -1)


@topic
def missing_function():
    Library("libcudnn.so.9", "cudnn").status("CreateLRNDescriptor", np.int64(0))


main()
