"""Advice against what mending a kernel gained on an H100, and what a launch says of its time."""

import csv
import shutil

from harness import PROGRAMS, ROOT, nvcc, report, warpglass

MENDS = ROOT / "workloads/mends"
BANKS = ROOT / "lessons/banks.cu"


def test_the_advice_names_each_mend_and_its_gain():
    """Each program also checks its results, which timing a launch again must leave as they are."""
    with open(MENDS / "h100.csv") as file:
        rows = list(csv.DictReader(file))
    launches = [
        launch
        for program in dict.fromkeys(row["program"] for row in rows)
        for launch in report("profile", MENDS / f"{program}.cu")["launches"]
    ]
    errors = []
    for slow, mended, launch in zip(rows[::2], rows[1::2], launches[::2], strict=True):
        gains = [
            advice["speedup"]
            for advice in launch["advice"]
            if slow["kernel"].startswith(f"slow_{advice['kind']}_")
        ]
        assert gains, slow["kernel"]
        errors.append(abs(gains[0] * float(mended["time_ns"]) / float(slow["time_ns"]) - 1))
    assert len(errors) == 14
    assert sum(error <= 0.3 for error in errors) >= 12


def test_timing_the_advice_changes_no_time():
    timed, estimated = (
        report("profile", "--advice", how, BANKS)["launches"] for how in ("timed", "estimated")
    )
    assert [launch["cycles"] for launch in timed] == [launch["cycles"] for launch in estimated]
    assert timed[0]["advice"][0]["timed"]
    assert not estimated[0]["advice"][0]["timed"]


def test_the_listing_charges_conflicts_to_the_load():
    text = warpglass("profile", "--listing", BANKS).stderr
    assert any("LDS" in line for line in text.splitlines())
    assert report("profile", BANKS)["launches"][0]["code"] == "listing"


def test_without_the_tools_the_code_is_estimated_and_less_certain(tmp_path):
    program = nvcc(BANKS, "-arch=sm_90")
    (tmp_path / "nvdisasm").symlink_to(shutil.which("false"))
    listed = report("profile", program)["launches"][0]
    hide = ["sh", "-c", f'PATH={tmp_path}:$PATH exec "$0"']
    guessed = report("profile", *hide, program)["launches"][0]
    assert guessed["code"] == "estimated"
    assert "nvdisasm" in " ".join(guessed["notes"])
    assert guessed["expected_error"] > listed["expected_error"]
    assert report("profile", "--gpu", "rx6900xt", BANKS)["launches"][0]["code"] == "estimated"


def test_managed_memory_moves_once_and_sooner_if_it_is_prefetched():
    def moves(*arguments):
        transfers = report("profile", PROGRAMS / "managed_moves.cu", *arguments)["transfers"]
        assert [(one["direction"], one["bytes"]) for one in transfers] == [
            ("managed_to_device", 4 << 20)
        ]
        return transfers[0]["time_ns"]

    assert moves() > 3 * moves("prefetch")
