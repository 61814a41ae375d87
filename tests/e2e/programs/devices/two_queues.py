"""Passes an OpenCL buffer from a queue on each device to the next."""

import numpy as np
import pyopencl as cl

devices = cl.get_platforms()[0].get_devices()
context = cl.Context(devices)
source = "kernel void twice(global int* words) { words[get_global_id(0)] *= 2; }"
program = cl.Program(context, source).build(cache_dir=False)
twice = program.twice
words = np.ones(64, "int32")
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=words)
events = []
for device in devices:
    queue = cl.CommandQueue(context, device)
    events = [twice(queue, words.shape, None, buffer, wait_for=events)]
cl.enqueue_copy(queue, words, buffer)
assert len(program.binaries) == len(devices)
assert (words == 2 ** len(devices)).all()
