"""Every binding is called by a program whose answers a test checks."""

import re
import sys

import pytest
from api_programs import build_api_program, recorded_topics
from harness import BUILD, PROGRAMS, ROOT, execute, nvcc, warpglass

SCRIPTS = ["older_forms.py", "management.py"]
LIBRARY_PROGRAMS = sorted((ROOT / "tests/libraries/programs").glob("*.py"))
PRIVATE_TABLE = (
    sys.executable,
    "-c",
    "import ctypes; ctypes.CDLL('libcuda.so.1').cuGetExportTable(0, 0)",
)


@pytest.mark.parametrize("script", SCRIPTS)
def test_script_that_checks_its_own_answers(script):
    assert warpglass("run", sys.executable, PROGRAMS / script).stdout == "PASS\n"


def test_the_drivers_private_tables_are_refused():
    assert "CUDA runtime linked in" in warpglass("run", *PRIVATE_TABLE, status=2).stderr


def test_every_bound_name_is_exported(tmp_path):
    """No program could call one that is misspelt, or missing from src/api/stand_in/names."""
    log = tmp_path / "calls"
    warpglass("run", *PRIVATE_TABLE, status=2, env={"WARPGLASS_CALL_LOG": log})
    named = set(re.findall(r"^named (\w+)", log.read_text(), re.MULTILINE))
    stand_ins = (BUILD / "lib/warpglass").glob("*.so.*")
    symbols = execute("nm", "--dynamic", "--defined-only", *stand_ins).stdout
    assert len(named) > 1000
    assert sorted(named - set(re.findall(r"\w+", symbols))) == []


def test_every_binding_of_cuda_and_its_libraries_is_called(tmp_path):
    log = tmp_path / "calls"
    commands = [(build_api_program(program), topic) for program, topic in recorded_topics()]
    commands += [
        *((sys.executable, PROGRAMS / script) for script in SCRIPTS),
        *((sys.executable, program) for program in LIBRARY_PROGRAMS),
        PRIVATE_TABLE,
        (nvcc(PROGRAMS / "blas_cases.cu", "-arch=sm_90", "-lcublas", "-lcublasLt"),),
        (nvcc(PROGRAMS / "round_trips.cu", "-arch=sm_90"),),
    ]
    several = nvcc(PROGRAMS / "devices/several.cu", "-arch=sm_90", "-lcuda")
    commands.append(("--devices", 2, several, "imported_pool"))
    for topic in ("collectives", "communicators"):
        commands.append(("--devices", 2, sys.executable, PROGRAMS / "devices/ranks.py", topic))
    for command in commands:
        warpglass("run", *command, status=None, env={"WARPGLASS_CALL_LOG": log})
    bound, called = (
        set(re.findall(rf"^{kind} (.+)$", log.read_text(), re.MULTILINE))
        for kind in ("bound", "called")
    )
    assert len(bound) > 300
    assert sorted(bound - called) == []


def test_every_function_of_opencl_is_called():
    """Each topic is straight-line code, and its answers are compared with the card's."""
    sources = "".join(file.read_text() for file in (ROOT / "src/api/opencl").glob("*.cpp"))
    bound = set(re.findall(r"\btable\.(cl\w+?)(?:KHR)? =", sources))
    programs = (PROGRAMS / "api/opencl.cu").read_text()
    # NVIDIA's driver has no sub-groups, so these are held to the specification through PyOpenCL.
    assert "get_sub_group_info" in (ROOT / "tests/opencl/inside/features.py").read_text()
    assert len(bound) > 80
    assert bound - set(re.findall(r"\bcl[A-Z]\w+", programs)) == {"clGetKernelSubGroupInfo"}
