"""What `profile`, `compare` and `check` make of library calls, and what Python starts with."""

import csv
import json
import sys
from pathlib import Path

import pytest
from harness import execute, report, warpglass

PROGRAMS = Path(__file__).parent / "programs"
SIZED = (sys.executable, PROGRAMS / "sized.py")


def test_a_call_has_the_same_estimate_in_the_profile_and_in_cupti(tmp_path):
    saved = tmp_path / "profile.json"
    result = warpglass("profile", "--json", saved, sys.executable, PROGRAMS / "activity.py")
    profile = json.loads(saved.read_text())
    [call] = profile["library_calls"]
    assert (call["function"], call["shape"]) == ("cublasSgemm", "f32 m=64 n=64 k=64")
    assert Path(call["python_file"]).name == "calls.py"
    assert profile["gpu_time_ns"] == call["time_ns"] > 2000
    assert [part["time_ns"] for part in profile["ranges"]] == [call["time_ns"]]
    assert profile["peak_memory"]["bytes"] >= 2 * 64 * 64 * 4
    name, nanoseconds = result.stdout.splitlines()[-1].split("\t")
    assert name == "cublasSgemm (estimated)"
    assert float(nanoseconds) == pytest.approx(call["time_ns"], rel=0.1)
    assert "Library call (estimated)" in warpglass("report", saved).stdout + result.stderr


def test_a_setting_moves_an_estimate():
    runs = report(
        "compare", "--set", "clock.mhz=1980,500", sys.executable, PROGRAMS / "activity.py"
    )["runs"]
    assert runs[1]["gpu_time_ns"] > 1.2 * runs[0]["gpu_time_ns"]


@pytest.mark.parametrize("script", ["solver.py", "sparse.py", "generators.py"])
def test_every_call_has_a_time(script):
    profile = report("profile", sys.executable, PROGRAMS / script)
    assert profile["not_simulated"] == {}
    assert min(call["time_ns"] for call in profile["library_calls"]) > 1e3
    assert max(call["time_ns"] for call in profile["library_calls"]) < 1e6


def test_a_loss_is_listed_as_not_timed():
    profile = report("profile", sys.executable, PROGRAMS / "networks.py", "ctc")
    assert "cudnnCTCLoss" in profile["not_simulated"]


def test_rough_estimates_count_the_textbooks_operations_and_say_that_they_are_rough():
    n = 256
    flops = {"getrf": 2 / 3 * n**3, "potrf": n**3 / 3, "geqrf": 4 / 3 * n**3, "trsm": 8 * n**2}
    flops |= {"spmv": 2 * 4 * n, "uniform": 0}
    calls = report("profile", *SIZED, *(f"{name}={n}" for name in flops))["library_calls"]
    assert [call["flops"] for call in calls] == pytest.approx(list(flops.values()), rel=0.02)
    assert all(call["shape"].endswith("(rough)") for call in calls)


def test_rough_estimates_follow_the_description():
    program = *SIZED, "spmv=400000", "uniform=2000000"
    fast, slow = report("compare", "--set", "dram.mhz=2619,262", *program)["runs"]
    for before, after in zip(fast["library_calls"], slow["library_calls"], strict=True):
        assert 3 < after["time_ns"] / before["time_ns"] < 10


def test_a_slower_or_a_new_call_fails_the_gate(tmp_path):
    saved = tmp_path / "baseline.json"
    warpglass("profile", "--json", saved, *SIZED, "gemm=64")
    gate = "profile", "--baseline", saved, "--fail-above", "5%", *SIZED
    assert report(*gate, "gemm=64")["regressions"] == []
    [slower] = report(*gate, "gemm=512", status=1)["regressions"]
    assert (slower["kernel"], slower["lines"][0]["text"]) == (
        "cublasSgemm",
        "f32 m=512 n=512 k=512",
    )
    assert "with the new cublasStrsm" in warpglass(*gate, "gemm=64", "trsm=64", status=1).stderr


@pytest.mark.parametrize("command", ["profile", "compare"])
def test_the_csv_has_a_row_for_each_call(command, tmp_path):
    table = tmp_path / "calls.csv"
    options = ["--set", "units=66"]
    document = report(command, *options, "--csv", table, *SIZED, "gemm=64", "gemm=32")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [(row["kernel"], row["shape"], row["grid"]) for row in rows] == [
        ("cublasSgemm", f"f32 m={n} n={n} k={n}", "") for n in (64, 32)
    ]
    [run] = document.get("runs", [document])
    assert sum(float(row["time_ns"]) for row in rows) == pytest.approx(run["gpu_time_ns"])


@pytest.mark.parametrize(
    ("mistake", "kind"), [("short_result", "oob"), ("unwritten_input", "uninit")]
)
def test_check_sees_what_a_library_touches(mistake, kind):
    [finding] = report("check", sys.executable, PROGRAMS / "mistakes.py", mistake, status=1)[
        "findings"
    ]
    assert finding["kind"] == kind


def test_a_missing_function_fails_with_its_name():
    result = warpglass(
        "run", sys.executable, PROGRAMS / "mistakes.py", "missing_function", status=2
    )
    assert "cudnnCreateLRNDescriptor is not implemented" in result.stderr


@pytest.mark.parametrize("script", ["versions.py", "conversions.py"])
def test_script_that_checks_its_own_answers(script):
    assert "failed" not in warpglass("run", sys.executable, PROGRAMS / script).stdout


def test_the_users_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'own'")
    script = "import sitecustomize; print(sitecustomize.mark)"
    assert (
        warpglass("run", sys.executable, "-c", script, env={"PYTHONPATH": tmp_path}).stdout
        == "own\n"
    )


@pytest.mark.parametrize(
    ("given", "seen"), [({}, "1"), ({"PYTORCH_NO_CUDA_MEMORY_CACHING": "0"}, "None")]
)
def test_check_turns_off_pytorchs_pool_unless_told_not_to(given, seen, tmp_path):
    (tmp_path / "torch.py").touch()
    script = "import os, torch; print(os.environ.get('PYTORCH_NO_CUDA_MEMORY_CACHING'))"
    result = warpglass("check", sys.executable, "-c", script, env=given, cwd=tmp_path, status=None)
    assert result.stdout == seen + "\n"


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ({}, "--xla_gpu_autotune_level=0"),
        ({"XLA_FLAGS": "--xla_dump_to=here"}, " --xla_gpu_autotune_level=0"),
        ({"XLA_FLAGS": "--xla_gpu_autotune_level=4"}, ""),
        ({"XLA_FLAGS": "flags.txt"}, ""),
    ],
)
def test_jax_does_not_tune_unless_told_to(given, added):
    seen = warpglass("run", "printenv", "XLA_FLAGS", env=given).stdout
    assert seen == given.get("XLA_FLAGS", "") + added + "\n"


def test_a_pytorch_with_no_ptx_is_told_which_build_to_install(tmp_path):
    source, library = tmp_path / "kernel.cu", tmp_path / "libtorch_cuda.so"
    source.write_text('__global__ void k() {}\nextern "C" void launch() { k<<<1, 1>>>(); }\n')
    target = "-gencode=arch=compute_90,code=sm_90"
    execute("nvcc", target, "-shared", "-Xcompiler=-fPIC", source, "-o", library)
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).launch()"
    result = warpglass("run", sys.executable, "-c", script, library, status=2)
    assert "-c conda-forge python=3.11 'pytorch=2.5.1=" in result.stderr
