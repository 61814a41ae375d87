"""Real builds and test harnesses: what they ask of a GPU, and how they treat a preload."""

import subprocess
import sys

import pytest
from harness import PROGRAMS, TOOLKIT, error_of, nvcc, report, warpglass

SCALE = PROGRAMS / "scale.cu"


@pytest.mark.parametrize("architectures", ["native", "90-real"])
def test_cmake_project(architectures, tmp_path):
    build = tmp_path / "build"
    warpglass(
        "run",
        "cmake",
        "-G",
        "Ninja",
        "-S",
        PROGRAMS / "project",
        "-B",
        build,
        f"-DCMAKE_CUDA_ARCHITECTURES={architectures}",
    )
    warpglass("run", "cmake", "--build", build)
    # With an empty cache, the PTX and its line information must be in the binaries themselves.
    document = report(
        "profile",
        "ctest",
        "-j3",
        "--output-on-failure",
        cwd=build,
        env={"WARPGLASS_CACHE": tmp_path / "empty"},
    )
    files = {launch["lines"][0]["file"].split("/")[-1] for launch in document["launches"]}
    assert files == {"kernel_test.cu", "plugin.cu"}


LOAD_CUBIN = """
import ctypes, sys
cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(ctypes.byref(handle), 0, 0) == 0
assert cuda.cuModuleLoad(ctypes.byref(handle), sys.argv[1].encode()) == 0
assert cuda.cuModuleGetFunction(ctypes.byref(handle), handle, b"_Z5clearPf") == 0
# PyCUDA links the first of these, and calls the second before each launch.
assert cuda.cuProfilerInitialize(None, None, 0) == 801
assert cuda.cuFuncSetBlockShape(handle, 1, 1, 1) == 0
"""


def test_cubin_from_an_earlier_run_is_found_again(tmp_path):
    cubin = tmp_path / "scale.cubin"
    warpglass("run", "nvcc", "-cubin", "-arch=sm_90", SCALE, "-o", cubin)
    warpglass("run", sys.executable, "-c", LOAD_CUBIN, cubin)


def test_nvidia_smi():
    query = ["--query-gpu=name,compute_cap,clocks.max.sm", "--format=csv"]
    assert warpglass("run", "nvidia-smi", *query).stdout.splitlines() == [
        "name, compute_cap, clocks.max.sm [MHz]",
        "NVIDIA H100 80GB HBM3, 9.0, 1980 MHz",
    ]
    warpglass("run", "nvidia-smi", "--query-gpu=colour", "--format=csv", status=2)


QUERY_NVML = """
import pynvml
pynvml.nvmlInit()
device = pynvml.nvmlDeviceGetHandleByIndex(pynvml.nvmlDeviceGetCount() - 1)
print(pynvml.nvmlDeviceGetName(device), pynvml.nvmlDeviceGetCudaComputeCapability(device))
print(pynvml.nvmlDeviceGetMemoryInfo(device).free >> 30, pynvml.nvmlDeviceGetPciInfo(device).bus)
"""


def test_nvml():
    result = warpglass("run", "--set", "dram.size=8GiB", sys.executable, "-c", QUERY_NVML)
    # Firmware takes its share of the memory.
    assert result.stdout == "NVIDIA H100 80GB HBM3 (9, 0)\n7 1\n"


def test_under_address_sanitizer():
    warpglass("run", nvcc(SCALE, "-Xcompiler", "-fsanitize=address"))


def test_under_gdb():
    result = warpglass(
        "run",
        "gdb",
        "-batch",
        "-ex",
        "break main",
        "-ex",
        "run",
        "-ex",
        "continue",
        nvcc(SCALE, "-cudart", "static"),
    )
    assert "Breakpoint 1" in result.stdout
    assert "exited normally" in result.stdout


def test_nvidias_own_runtime_is_taken_over():
    program = nvcc(
        SCALE, "-cudart", "shared", "-Xlinker", f"--disable-new-dtags,-rpath,{TOOLKIT}/lib64"
    )
    assert len(report("profile", program)["launches"]) == 3


def test_closed_library_is_named(tmp_path):
    """NVIDIA's libraries start by asking the driver for its private tables."""
    (tmp_path / "npp.c").write_text("""#include <dlfcn.h>
        int start(void) {
          int (*ask)(void*, void*) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetExportTable");
          void* table;
          char id[16] = {0};
          return ask(&table, id) != 0;
        }""")
    library = tmp_path / "libnppc.so.13"
    subprocess.run(["gcc", "-shared", "-fPIC", tmp_path / "npp.c", "-o", library], check=True)
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).start()"
    result = warpglass("run", sys.executable, "-c", script, library, status=2)
    assert "libnppc.so.13 is a closed library" in error_of(result)
