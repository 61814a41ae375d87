"""Predictions against what an H100 did, and the same programs on other GPUs."""

import csv
import itertools
import statistics

import pytest
from harness import PROGRAMS, ROOT, report, warpglass

REFERENCE = ROOT / "workloads/reference"

# What each program's first line names, or what a microbenchmark shows it to run into first.
LIMITERS = {
    "dram": "saxpy vecadd_float4 copy_stride2 copy_stride16 gather_random reduce_warp_shuffle"
    " transpose_padded softmax_rows",
    "dram l2": "stencil_7point layernorm_rows",
    "dram launch": "scan_add_offsets",
    "l2": "transpose_naive hash_local_table",
    "l2 latency": "bfs_level1 bfs_level2 bfs_level3 bfs_level4 bfs_level5 spmv_thread_per_row"
    " spmv_warp_per_row",
    "l1": "sgemm_naive",
    "shared": "sgemm_tiled transpose_tiled",
    "shared issue": "conv2d_constant",
    "shared matrix": "hgemm_wmma",
    "shared latency": "histogram_shared_atomics",
    "shared barrier": "reduce_shared_tree",
    "shared barrier launch": "scan_blocks",
    "atomics": "histogram_global_atomics",
    "fp32": "sgemm_register_tiled",
    "fp32 issue": "nbody_accelerations mandelbrot",
    "fp64": "horner_fp64",
    "integer": "hash_multiply64 hash_divide64",
    "issue": "reduce_interleaved",
    "issue special": "black_scholes",
    "latency": "chase_l1 chase_l2 chase_dram scan_totals",
}
VERSIONS = ("transpose_", "reduce_", "sgemm_", "spmv_")


def test_the_reference_programs_are_predicted_and_explained():
    with open(REFERENCE / "h100.csv") as file:
        rows = list(csv.DictReader(file))
    real = {row["kernel"]: row for row in rows}
    simulated = {
        launch["kernel"]: launch
        for program in dict.fromkeys(row["program"] for row in rows)
        for launch in report("profile", "--advice=estimated", REFERENCE / f"{program}.cu")[
            "launches"
        ]
    }

    def error(kernel, column):
        return abs(simulated[kernel][column] / float(real[kernel][column]) - 1)

    assert statistics.mean(error(kernel, "time_ns") for kernel in real) <= 0.08
    assert statistics.mean(error(kernel, "sass_warp_instructions") for kernel in real) <= 0.08
    for kernel, column in itertools.product(real, ["global_load_sectors", "global_store_sectors"]):
        assert simulated[kernel][column] == pytest.approx(float(real[kernel][column]), rel=0.02)

    allowed = {
        kernel: limiters.split()
        for limiters, kernels in LIMITERS.items()
        for kernel in kernels.split()
    }
    named = {kernel: launch["limiter"] for kernel, launch in simulated.items()}
    assert {kernel: name for kernel, name in named.items() if name not in allowed[kernel]} == {}

    for prefix in VERSIONS:
        versions = [kernel for kernel in real if kernel.startswith(prefix)]
        for slow, fast in itertools.permutations(versions, 2):
            if float(real[slow]["time_ns"]) > 1.1 * float(real[fast]["time_ns"]):
                assert simulated[slow]["time_ns"] > simulated[fast]["time_ns"], (slow, fast)


def test_every_gpu_runs_a_workload_or_names_its_limit():
    for gpu in report("gpus")["gpus"]:
        result = warpglass("profile", "--gpu", gpu["name"], REFERENCE / "pointer_chase.cu")
        assert result.stdout.endswith("PASS\n"), gpu["name"]
    refused = warpglass("profile", "--gpu", "hd6950", REFERENCE / "sgemm_tiled.cu", status=1)
    assert "invalid" in refused.stdout


@pytest.mark.parametrize(("blocks", "overlaps"), [(4, True), (1056, False)])
def test_kernels_on_two_streams_overlap_if_there_is_room(blocks, overlaps):
    first, second = report("profile", PROGRAMS / "two_streams.cu", blocks)["launches"]
    gap = second["start_ns"] - first["start_ns"]
    assert (gap < 0.9 * first["time_ns"]) == overlaps


def test_teaching_machines_take_the_lectures_passes():
    lesson = report("demo", "anatomy")
    assert [machine["passes"] for machine in lesson["machines"]] == [128, 64, 16, 1]
    assert list(lesson["two_core_power"].values()) == pytest.approx([0.18, 0.36], rel=0.01)
