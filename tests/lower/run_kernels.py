"""Launches every kernel of an OpenCL file once, on inputs that take each of its branches."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

SIDE = 8

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(sys.argv[1]).read_text()).build(cache_dir=False)
inputs = np.random.default_rng(1).integers(0, 100, 1 << 14, dtype=np.int32)
flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
for kernel in program.all_kernels():
    buffers = [cl.Buffer(context, flags, hostbuf=inputs) for _ in range(3)]
    kernel(queue, (SIDE * SIDE, 1), (SIDE * SIDE, 1), *buffers, np.int32(4 * SIDE), np.float32(1))
queue.finish()
