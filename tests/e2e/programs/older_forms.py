"""What no program for CUDA 13 can call: the forms of CUDA 12."""

import ctypes as c

runtime = c.CDLL("libcudart.so.12")
driver = c.CDLL("libcuda.so.1")
size = c.c_size_t
HOST, SET_PREFERRED, PREFERRED, LAST_PREFETCH = -1, 3, 2, 4

properties = c.create_string_buffer(1032)
assert runtime.cudaGetDeviceProperties_v2(properties, 0) == 0
# The offset of multiProcessorCount in CUDA 12's cudaDeviceProp.
assert c.c_int.from_buffer(properties, 388).value == 132

managed = c.c_void_p()
assert runtime.cudaMallocManaged(c.byref(managed), size(4096), 1) == 0


def read_back(attribute):
    value = c.c_int()
    assert (
        runtime.cudaMemRangeGetAttribute(c.byref(value), size(4), attribute, managed, size(8)) == 0
    )
    return value.value


for advise, prefetch, place in [
    (runtime.cudaMemAdvise, runtime.cudaMemPrefetchAsync, HOST),
    (driver.cuMemAdvise, driver.cuMemPrefetchAsync, 0),
]:
    assert advise(managed, size(4096), SET_PREFERRED, place) == 0
    assert prefetch(managed, size(4096), place, None) == 0
    assert (read_back(PREFERRED), read_back(LAST_PREFETCH)) == (place, place)

# Batches had one more argument, for the member that is at fault.
stream, failed = c.c_void_p(2), size()
text = c.create_string_buffer(b"abcd")
in_stream_order = (c.c_int * 6)(1)
targets = (size * 2)(managed.value, 0)
sources = (size * 2)(c.addressof(text), c.addressof(text))
status = runtime.cudaMemcpyBatchAsync(
    targets,
    sources,
    (size * 2)(4, 4),
    size(2),
    in_stream_order,
    (size * 1)(),
    size(1),
    c.byref(failed),
    stream,
)
assert (status, failed.value) == (1, 1)
by_pointer = 1
box = (size * 14)(
    by_pointer, sources[0], 0, 0, 0, by_pointer, managed.value + 4, 0, 0, 0, 2, 1, 1, 1
)
assert runtime.cudaMemcpy3DBatchAsync(size(1), box, c.byref(failed), size(0), stream) == 0
assert runtime.cudaStreamSynchronize(stream) == 0
assert c.string_at(managed, 6) == b"abcdab"

print("PASS")
