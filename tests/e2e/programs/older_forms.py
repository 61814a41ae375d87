"""The forms of calls that programs built with older toolkits use, held to their documentation."""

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


def made(call, *arguments, kind=c.c_void_p):
    """What a call leaves in its first argument."""
    value = kind()
    assert call(c.byref(value), *arguments) == 0
    return value


INVALID_VALUE, NOT_FOUND, NOT_SUPPORTED = 1, 500, 801
assert made(runtime.cudaRuntimeGetVersion, kind=c.c_int).value // 1000 == 12
words = c.c_char_p()
assert (driver.cuGetErrorName(2, c.byref(words)), words.value) == (0, b"CUDA_ERROR_OUT_OF_MEMORY")
assert (driver.cuGetErrorString(2, c.byref(words)), words.value) == (0, b"out of memory")
assert driver.cuProfilerInitialize(b"", b"", 0) == NOT_SUPPORTED

found = c.c_void_p()
assert driver.cuGetProcAddress(b"cuAbsent", c.byref(found), 11030, size(0)) == NOT_FOUND
assert runtime.cudaGetDriverEntryPoint(b"cuDeviceGetCount", c.byref(found), size(0), None) == 0
assert made(c.CFUNCTYPE(c.c_int, c.c_void_p)(found.value), kind=c.c_int).value == 1

# Graphs, before edges had data.
graph = made(driver.cuGraphCreate, 0)
empty = (c.c_int * 64)(5)
first, second = (made(driver.cuGraphAddNode, graph, None, size(0), empty) for _ in range(2))
count = size(1)
assert driver.cuGraphAddDependencies(graph, c.byref(first), c.byref(second), size(1)) == 0
for call, node, other in [
    (driver.cuGraphNodeGetDependencies, second, first),
    (driver.cuGraphNodeGetDependentNodes, first, second),
]:
    assert (call(node, c.byref(found), c.byref(count)), found.value) == (0, other.value)
assert driver.cuGraphRemoveDependencies(graph, c.byref(first), c.byref(second), size(1)) == 0
assert (driver.cuGraphGetEdges(graph, None, None, c.byref(count)), count.value) == (0, 0)
assert driver.cuGraphLaunch(made(driver.cuGraphInstantiate, graph, None, None, size(0)), None) == 0

stream, state, nodes = made(driver.cuStreamCreate, 1), c.c_int(), c.c_void_p()
assert driver.cuStreamBeginCapture_v2(stream, 0) == 0
assert runtime.cudaMemsetAsync(managed, 0, size(4), stream) == 0
assert (driver.cuStreamGetCaptureInfo(stream, c.byref(state), None), state.value) == (0, 1)


def frontier_size():
    results = c.byref(state), None, None, c.byref(nodes), c.byref(count)
    assert driver.cuStreamGetCaptureInfo_v2(stream, *results) == 0
    return count.value


REPLACE = 1
assert frontier_size() == 1
assert driver.cuStreamUpdateCaptureDependencies(stream, None, size(0), REPLACE) == 0
assert frontier_size() == 0

# Contexts, and the settings that only older GPUs had.
EMPTY_KERNEL = b".version 8.0\n.target sm_75\n.address_size 64\n.entry k() { ret; }"
FOUR_BYTE_BANKS = 1
for create in [(driver.cuCtxCreate_v2, 0, 0), (driver.cuCtxCreate_v3, None, 0, 0, 0)]:
    assert made(*create).value == made(driver.cuCtxGetCurrent).value
kernel = made(driver.cuModuleGetFunction, made(driver.cuModuleLoadData, EMPTY_KERNEL), b"k")
assert driver.cuFuncSetBlockShape(kernel, 32, 1, 1) == 0
assert [driver.cuFuncSetSharedMemConfig(kernel, kind) for kind in (2, 9)] == [0, INVALID_VALUE]
assert [driver.cuCtxSetSharedMemConfig(kind) for kind in (1, 9)] == [0, INVALID_VALUE]
assert made(driver.cuCtxGetSharedMemConfig, kind=c.c_int).value == FOUR_BYTE_BANKS
print("PASS")
