"""An OpenCL program that needs no headers."""

import numpy
import pyopencl
import pyopencl.array

queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
values = numpy.linspace(0, 1, 4096, dtype=numpy.float32)
data = pyopencl.array.to_device(queue, values)
source = """kernel void wave(global float* data) {
  data[get_global_id(0)] = sin(data[get_global_id(0)]) + 1;
}"""
pyopencl.Program(queue.context, source).build().wave(queue, values.shape, None, data.data)
assert numpy.allclose(data.get(), numpy.sin(values) + 1)
