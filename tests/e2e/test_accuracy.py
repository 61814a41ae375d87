"""Predictions against what an H100 did, and the same programs on other GPUs."""

import csv
import itertools
import statistics

import pytest
from harness import PROGRAMS, ROOT, report, warpglass

REFERENCE = ROOT / "workloads/reference"

# What each program's first line names, or what a microbenchmark shows it to run into first.
LIMITERS = {
    "l2": "bfs_level1 bfs_level2 bfs_level3 bfs_level4 hash_local_table layernorm_rows"
    " spmv_warp_per_row stencil_7point transpose_naive",
    "latency": "bfs_level5 histogram_shared_atomics chase_l1 chase_l2 chase_dram scan_totals"
    " spmv_thread_per_row",
    "issue": "black_scholes mandelbrot nbody_accelerations reduce_interleaved",
    "shared": "conv2d_constant hgemm_wmma reduce_shared_tree sgemm_tiled transpose_tiled",
    "dram": "copy_stride2 copy_stride16 gather_random reduce_warp_shuffle saxpy softmax_rows"
    " transpose_padded vecadd_float4",
    "atomics": "histogram_global_atomics",
    "integer": "hash_multiply64 hash_divide64",
    "fp64": "horner_fp64",
    "launch": "scan_blocks scan_add_offsets",
    "l1": "sgemm_naive",
    "fp32": "sgemm_register_tiled",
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

    assert statistics.mean(error(kernel, "time_ns") for kernel in real) <= 0.072
    assert statistics.mean(error(kernel, "sass_warp_instructions") for kernel in real) <= 0.02
    for kernel, column in itertools.product(real, ["global_load_sectors", "global_store_sectors"]):
        assert simulated[kernel][column] == pytest.approx(float(real[kernel][column]), rel=0.02)

    expected = {kernel: name for name, kernels in LIMITERS.items() for kernel in kernels.split()}
    assert {kernel: launch["limiter"] for kernel, launch in simulated.items()} == expected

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
