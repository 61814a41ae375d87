"""What `profile` reports, and how its options choose launches and clocks."""

import csv
import json

import pytest
from harness import PROGRAMS, line_with, report, warpglass

SCALE = PROGRAMS / "scale.cu"


def test_report_counts_what_the_kernel_does():
    document = report("profile", SCALE)
    first = document["launches"][0]
    assert (document["schema"], document["gpu"], document["outcome"]) == (1, "h100", "ok")
    assert first["global_load_sectors"] == first["global_store_sectors"] == 512 * 256 * 4 // 32
    assert sum(first["stalls"].values()) == pytest.approx(1)
    assert first["lines"][0]["line"] == line_with(SCALE, "*= 2")
    assert [(copy["direction"], copy["bytes"]) for copy in document["transfers"]] == [
        ("device_to_host", 4)
    ]


def test_text_fits_a_screen():
    lines = warpglass("profile", SCALE).stderr.splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100
    assert any("scale<<<512, 256>>>" in line for line in lines)


def test_csv_has_a_row_for_each_launch():
    rows = list(csv.DictReader(warpglass("profile", "--csv", "-", SCALE).stdout.splitlines()))
    assert [(row["kernel"], row["grid"]) for row in rows] == [("scale", "512")] * 2 + [
        ("clear", "1")
    ]


@pytest.mark.parametrize(
    ("options", "kernels"),
    [
        (["--kernel", "^cl"], ["clear"]),
        (["--launch-skip", "1"], ["scale", "clear"]),
        (["--kernel", "scale", "--launch-count", "1"], ["scale"]),
    ],
)
def test_launches_are_chosen(options, kernels):
    assert [
        launch["kernel"] for launch in report("profile", *options, SCALE)["launches"]
    ] == kernels


def test_timing_does_not_depend_on_threads():
    one, four = (report("profile", "--threads", count, SCALE)["launches"] for count in (1, 4))
    assert [launch["cycles"] for launch in one] == [launch["cycles"] for launch in four]


def test_events_and_virtual_clocks_show_simulated_time(tmp_path):
    saved = tmp_path / "report.json"
    result = warpglass(
        "profile", "--virtual-time", "--set", "clock.mhz=1", "--json", saved, SCALE, "4096"
    )
    simulated = sum(launch["time_ns"] for launch in json.loads(saved.read_text())["launches"][:2])
    events, host = map(float, result.stdout.split())
    assert events == pytest.approx(simulated, rel=1e-5)
    assert host == pytest.approx(simulated, rel=0.5)


def test_gpus_and_occupancy():
    h100 = next(gpu for gpu in report("gpus")["gpus"] if gpu["name"] == "h100")
    assert (h100["units"], h100["fp32_lanes"]) == (132, 16896)
    occupancy = report("occupancy", "--registers", "64", "--block", "256")
    assert (occupancy["blocks_per_unit"], occupancy["limiter"]) == (4, "registers")


@pytest.mark.parametrize(
    ("options", "grids"),
    [
        ([], [1, 2, 3, 4]),
        (["--profile-from-start", "off"], [3, 4]),
        (["--nvtx-include", "step/"], [2, 3]),
        (["--nvtx-include", "step/solve"], [3]),
        (["--nvtx-include", "late"], [4]),
    ],
)
def test_the_program_marks_what_to_time(options, grids):
    launches = report("profile", *options, PROGRAMS / "marked.cu")["launches"]
    assert [launch["grid"][0] for launch in launches] == grids
    ranges = {1: "", 2: "step", 3: "step/solve", 4: "late"}
    assert [launch["nvtx_ranges"] for launch in launches] == [ranges[grid] for grid in grids]


def test_timing_is_reused_only_while_data_does_not_change_it():
    result = warpglass("profile", "--json", "-", PROGRAMS / "repeated.cu")
    reusing = json.loads(result.stdout)
    exact = report("profile", "--sample", "off", PROGRAMS / "repeated.cu")
    reused = {
        kernel: [launch["reused"] for launch in reusing["launches"] if launch["kernel"] == kernel]
        for kernel in ("steady", "growing")
    }
    assert reused["steady"] == [False] * 9 + [True] * 16
    # Its loop grows at the 15th launch.
    assert reused["growing"] == [False] * 9 + [True] * 5 + [False] * 9 + [True] * 2
    assert reusing["kernel_time_ns"] == pytest.approx(exact["kernel_time_ns"], rel=0.01)
    assert "reused an earlier timing" in result.stderr


def test_counters_also_have_nsight_computes_names():
    launch = report("profile", SCALE)["launches"][0]
    assert launch["dram__bytes_read.sum"] == launch["dram_read_bytes"] > 0
    assert launch["gpu__time_duration.sum"] == launch["time_ns"]
    assert launch["stalls"]["shared"] == 0
