"""NVML describes an H100 as its data sheet does, agrees with CUDA, and has the right statuses."""

import ctypes as c

nvml = c.CDLL("libnvidia-ml.so.1")
runtime = c.CDLL("libcudart.so.13")
UNINITIALISED, INVALID, NOT_SUPPORTED, NOT_FOUND, TOO_SMALL, WRONG_VERSION = 1, 2, 3, 6, 7, 25
MIB = 1 << 20

device, found = c.c_void_p(), c.c_void_p()
assert nvml.nvmlInit_v2() == 0
assert nvml.nvmlDeviceGetHandleByIndex_v2(0, c.byref(device)) == 0


def ask(name, *arguments):
    """The answer, or the negated status."""
    value = c.c_uint()
    status = getattr(nvml, "nvmlDeviceGet" + name)(device, *arguments, c.byref(value))
    return -status if status else value.value


assert ask("NumGpuCores") == 16896
assert ask("MemoryBusWidth") == 5120
assert (ask("MaxPcieLinkGeneration"), ask("MaxPcieLinkWidth")) == (5, 16)
assert ask("PowerManagementLimit") == 700_000
assert [ask("MaxClockInfo", kind) for kind in (0, 2, 4)] == [1980, 2619, -INVALID]
assert ask("ComputeRunningProcesses_v3") == 0
major = c.c_int()
assert (ask("CudaComputeCapability", c.byref(major)), major.value) == (0, 9)
assert ask("PowerUsage") == ask("PerformanceState") == ask("NvLinkState", 0) == -NOT_SUPPORTED

text = c.create_string_buffer(96)
assert nvml.nvmlDeviceGetName(device, text, 4) == TOO_SMALL
assert (nvml.nvmlDeviceGetName(device, text, 96), text.value) == (0, b"NVIDIA H100 80GB HBM3")
assert nvml.nvmlDeviceGetUUID(device, text, 96) == 0
assert (nvml.nvmlDeviceGetHandleByUUID(text, c.byref(found)), found.value) == (0, device.value)

pci = c.create_string_buffer(68)
assert nvml.nvmlDeviceGetPciInfo_v3(device, pci) == runtime.cudaDeviceGetPCIBusId(text, 96, 0) == 0
assert pci.value == text.value
assert nvml.nvmlDeviceGetHandleByUUID(text, c.byref(found)) == NOT_FOUND
for bus_id, status in [(text.value, 0), (b"0:fe:1f.0", NOT_FOUND), (b"nonsense", INVALID)]:
    assert nvml.nvmlDeviceGetHandleByPciBusId_v2(bus_id, c.byref(found)) == status

free, total, pointer = c.c_size_t(), c.c_size_t(), c.c_void_p()
assert runtime.cudaMalloc(c.byref(pointer), c.c_size_t(100 * MIB)) == 0
assert runtime.cudaMemGetInfo(c.byref(free), c.byref(total)) == 0
memory = (c.c_uint64 * 5)()
assert nvml.nvmlDeviceGetMemoryInfo(device, memory) == 0
assert memory[:3] == [81559 * MIB, free.value, 81559 * MIB - free.value]
assert nvml.nvmlDeviceGetMemoryInfo_v2(device, memory) == WRONG_VERSION
memory[0] = 2 << 24 | c.sizeof(memory)
assert nvml.nvmlDeviceGetMemoryInfo_v2(device, memory) == 0
assert memory[2:] == [81559 * MIB - total.value, free.value, total.value - free.value]

nvml.nvmlErrorString.restype = c.c_char_p
assert nvml.nvmlErrorString(NOT_SUPPORTED) == b"Not Supported"
assert [nvml.nvmlShutdown(), nvml.nvmlShutdown()] == [0, UNINITIALISED]
print("PASS")
