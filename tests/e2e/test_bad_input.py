"""Each kind of bad input gets one message that names the cause, and no crash."""

import random
import shutil
import signal
import sys

import pytest
from harness import PROGRAMS, ROOT, error_of, execute, line_with, nvcc, report, warpglass

MISTAKES = PROGRAMS / "mistakes.cu"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["prfile", MISTAKES], "Did you mean profile?"),
        (["run", "--treads", "1", MISTAKES], "Did you mean --threads?"),
        (["run", "--gpu", "h1000", MISTAKES], "h100"),
        (["run", "--set", "l2.sise=1MiB", MISTAKES], "l2.size"),
        (["run", "--threads", "many", MISTAKES], '--threads: "many" is not a whole number'),
        (["run", "--timeout", "-1", MISTAKES], "--timeout"),
        (["profile", "--kernel", "(", MISTAKES], "not a regular expression"),
        (["profile", "--json", "/no/such/folder/x.json", MISTAKES], "cannot write /no/such/folder"),
        (["run"], "name a program"),
        (["run", "absent.cu"], "absent.cu"),
        (["run", "absent-program"], "found no program or file called absent-program"),
        (["run", PROGRAMS], "is a folder"),
        (["run", ROOT / "tests/check/twins/opencl.cl"], "name the host program"),
        (["profile", "--json", "-", "--csv", "-", "true"], "--json already writes to -"),
        (["profile", "--json", "a.out", "--csv", "./a.out", "true"], "--json already writes to"),
        (["compare", "--slurm", "--slurm-flags", "--array=1-2", "true"], "could not follow"),
        (["occupancy", "--registers", "300"], "at most 255"),
        (["demo", "bank"], "Did you mean banks?"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_usage(arguments, words):
    assert words in error_of(warpglass(*arguments, status=2))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--error-exitcode 77 absent.cu", "absent.cu"),
        ("--error-exitcode 77 --thread 2 true", "no option --thread"),
        ("--thread 2 --error-exitcode=77 true", "no option --thread"),
        ("--threads many --error-exitcode 77 true", "--threads"),
        ("--error-exitcode 77 --threads", "--threads"),
    ],
)
def test_error_exitcode_replaces_status_2(words, cause):
    assert cause in error_of(warpglass("run", *words.split(), status=77))


def test_error_exitcode_of_the_program_is_left_to_it():
    warpglass("run", "--threads", "many", "--", "true", "--error-exitcode=77", status=2)


@pytest.mark.parametrize("program", [MISTAKES, shutil.which("true")], ids=["source", "executable"])
def test_a_report_never_replaces_a_program(program, tmp_path):
    copy = shutil.copy(program, tmp_path)
    assert "overwritten" in error_of(warpglass("profile", "--html", copy, "true", status=2))


@pytest.mark.parametrize(
    "text",
    [
        "a." * 200_000 + "a = 1",
        "[" + "a." * 200_000 + "a]",
        "a = " + "[" * 200_000,
        "a = " + "{a=" * 200_000,
    ],
    ids=["key", "table", "array", "inline table"],
)
def test_a_deeply_nested_description_is_refused(text, tmp_path):
    (tmp_path / "deep.toml").write_text(text)
    assert "nest" in error_of(warpglass("gpus", tmp_path / "deep.toml", status=2))


EXTREMES = ["0", "1", "3", "1e-300", "16777216", "4GiB", "1e18"]


@pytest.mark.parametrize("gpu", ["h100", "rx6900xt", "hd6950", "b580"])
def test_no_value_of_a_key_breaks_the_model(gpu):
    program = nvcc(PROGRAMS / "every_part.cu", "-arch=compute_75")
    keys = list(report("gpus", gpu)["gpus"][0]["figures"])
    settings = [f"{key}={value}" for key in keys for value in EXTREMES]
    for setting in ["l2.size=0", "l1.size=0", *random.Random(1).sample(settings, 150)]:
        options = ["--gpu", gpu, "--set", setting, "--timeout", "60", "--max-memory", "2GiB"]
        result = warpglass("profile", "--json", "-", *options, program, status=None)
        if result.returncode == 0:
            assert ": null" not in result.stdout, setting
        else:
            reasons = (f"--set {setting}: ", "was not launched", "does not fit")
            assert any(reason in result.stderr for reason in reasons), (setting, result.stderr)


def test_a_gpu_with_no_l2_reads_everything_from_dram():
    program = nvcc(PROGRAMS / "every_part.cu", "-arch=compute_75")
    usual, bare = (
        report("profile", *more, program)["launches"][0] for more in ([], ["--set=l2.size=0"])
    )
    assert bare["dram_bytes"] > usual["dram_bytes"]


def test_option_after_the_source_file_is_pointed_out():
    assert "--gpu goes to" in error_of(warpglass("run", MISTAKES, "none", "--gpu=t4"))
    assert warpglass("run", "--", MISTAKES, "none", "--gpu=t4").stderr == ""


LOAD_PTX = """
import ctypes, sys
cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(ctypes.byref(handle), 0, 0) == 0
print(cuda.cuModuleLoadData(ctypes.byref(handle), sys.stdin.buffer.read()))
"""


def test_malformed_ptx():
    text = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {\n frob.s32;\n}"
    result = warpglass("run", sys.executable, "-c", LOAD_PTX, input=text)
    assert "line 5, column 2: 'frob.s32'" in error_of(result)
    assert result.stdout == "218\n"  # CUDA_ERROR_INVALID_PTX


def test_source_that_does_not_compile(tmp_path):
    source = tmp_path / "broken.cu"
    source.write_text("int main() { return undeclared; }")
    assert 'identifier "undeclared" is undefined' in error_of(warpglass("run", source, status=2))


def test_binary_without_ptx(tmp_path):
    program = nvcc(MISTAKES, "-gencode", "arch=compute_90,code=sm_90")
    result = warpglass("run", program, "none", status=2, env={"WARPGLASS_CACHE": tmp_path})
    assert "code=compute_90" in error_of(result)


def test_stripped_static_binary(tmp_path):
    program = shutil.copy(nvcc(MISTAKES, "-arch=sm_90"), tmp_path)
    execute("strip", program)
    assert "-cudart shared" in error_of(warpglass("run", program, "none", status=2))


def test_unsupported_instruction_stops_only_its_kernel():
    message = error_of(warpglass("run", MISTAKES, "instruction", status=2))
    assert "istypep.texref" in message
    assert f"mistakes.cu:{line_with(MISTAKES, 'istypep')}" in message
    assert report("run", MISTAKES, "none")["outcome"] == "ok"


def test_unimplemented_call():
    document = report("run", MISTAKES, "call", status=2)
    assert document["outcome"] == "unsupported"
    assert "cudaDestroyExternalMemory is not implemented" in document["problems"][0]["message"]


def test_bad_launch_configuration():
    assert "(2048, 1, 1)" in error_of(warpglass("run", MISTAKES, "block", status=1))


@pytest.mark.parametrize("command", ["run", "profile"])
def test_out_of_bounds_access(command):
    document = report(command, "--strict", MISTAKES, "overrun", status=1)
    assert document["outcome"] == "fault"
    (problem,) = document["problems"]
    for words in (
        "kernel fill",
        "thread (256, 0, 0)",
        f"mistakes.cu:{line_with(MISTAKES, 'overruns')}",
    ):
        assert words in problem["message"]


def test_host_dereference_of_a_device_pointer():
    message = error_of(warpglass("run", MISTAKES, "dereference", status=-signal.SIGSEGV))
    assert "12 bytes into a 1024-byte allocation" in message
    assert f"mistakes.cu:{line_with(MISTAKES, 'return values[3]')}" in message


def test_full_disk_is_reported():
    assert "No space left" in error_of(warpglass("gpus", "--json", "/dev/full", status=2))
