"""What an H100 lets pass, as programs/overruns/record.sh recorded it."""

import math
import re

import pytest
from harness import PROGRAMS, ROOT, line_with, nvcc, report, warpglass

RECORDED = ROOT / "tests/e2e/recorded/overruns"
HALO = ROOT / "tests/cases/behaviour/halo_overread.cu"
# Beyond this, what a card lets pass depends on what its driver happens to have put there.
SMALL_OVERRUN = 2048


def build(name):
    return nvcc(PROGRAMS / "overruns" / f"{name}.cu", "-arch=sm_90", "-lineinfo")


def recorded(name):
    lines = (RECORDED / f"{name}.h100.txt").read_text().splitlines()
    return dict(line.split(": ") for line in lines)


def first_fault(answer):
    """The status, and the distance or depth that gave it."""
    found = re.search(r"status (\d+) at (\d+)", answer)
    assert found or "no fault" in answer, answer
    return (int(found[1]), int(found[2])) if found else (0, math.inf)


@pytest.mark.parametrize("name", ["reach", "depth"])
def test_every_probe_is_recorded(name):
    assert set(warpglass("run", build(name)).stdout.splitlines()) == set(recorded(name))


@pytest.mark.parametrize("probe", recorded("reach"))
def test_an_overrun_faults_where_the_cards_does(probe):
    result = warpglass("run", build("reach"), *probe.split(), status=None)
    status, distance = first_fault(result.stdout)
    real_status, real_distance = first_fault(recorded("reach")[probe])
    if real_distance <= SMALL_OVERRUN and not probe.startswith("variable"):
        assert status == real_status
        # The card sometimes reports a store's fault only with the next launch.
        assert distance in (real_distance, real_distance - 16 * ("store" in probe))
    elif probe.startswith("variable") and "before" in probe:
        assert real_distance / 2 < distance < 2 * real_distance
    else:
        assert SMALL_OVERRUN <= distance <= real_distance
    if distance > 16:
        # That probe also loads what it has stored, on another line.
        lines = 2 if probe.startswith("local store") else 1
        assert result.stderr.count("A GPU would not notice") == lines, result.stderr


@pytest.mark.parametrize("probe", recorded("depth"))
def test_the_stack_overflows_no_sooner_than_the_cards_and_not_much_later(probe):
    result = warpglass("run", build("depth"), *probe.split(), status=None)
    status, depth = first_fault(result.stdout)
    real_status, real_depth = first_fault(recorded("depth")[probe])
    assert status == real_status
    # What ptxas spills across a call is not counted.
    assert real_depth <= depth <= 1.4 * real_depth + 1
    assert "cudaLimitStackSize" in result.stderr


@pytest.mark.parametrize(
    "command",
    ["run --engine interpreter", "run --engine native", "profile --gpu h100", "profile --gpu a770"],
)
def test_shared_memory_is_reused_as_on_the_card(command):
    result = warpglass(*command.split(), build("reuse_tile"))
    assert result.stdout == (RECORDED / "reuse_tile.h100.txt").read_text()


def test_check_still_names_those_races():
    findings = report("check", build("reuse_tile"), status=1)["findings"]
    named = {(finding["kind"], finding["kernel"]) for finding in findings}
    assert named == {("race", "transpose_several"), ("race", "sum_twice")}


@pytest.mark.parametrize("command", ["run", "profile"])
def test_an_overrun_is_one_warning_with_its_line_unless_strict(command):
    program = nvcc(HALO, "-arch=sm_90", "-lineinfo")
    place = f"halo_overread.cu:{line_with(HALO, '(y - 1) * width')}"
    lenient = warpglass(command, program)
    assert lenient.stdout.endswith("PASS\n")
    assert lenient.stderr.count("out-of-bounds") == 1
    assert place in lenient.stderr
    strict = warpglass(command, "--strict", program, status=1)
    assert strict.stdout.endswith("FAIL\n")
    assert place in strict.stderr


def test_check_is_strict_about_overruns():
    findings = report("check", nvcc(HALO, "-arch=sm_90", "-lineinfo"), status=1)["findings"]
    assert [finding["kind"] for finding in findings] == ["oob"]
