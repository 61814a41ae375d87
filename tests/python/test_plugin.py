"""`pytest --warpglass` on a user's tests."""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import execute


@pytest.fixture
def failures(tmp_path, environment):
    """Runs the suite, and gives what was said of each test that failed."""
    shutil.copytree(Path(__file__).parent / "programs", tmp_path, dirs_exist_ok=True)

    def run(*options, status, **variables):
        command = [sys.executable, "-m", "pytest", "suite.py", "--junitxml=out.xml", *options]
        command += ["-o", "junit_logging=all"]
        run.ended = execute(*command, cwd=tmp_path, env=environment | variables, status=status)
        cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
        return {
            case.get("name"): failure.text
            for case in cases
            for failure in [*case.iter("failure"), *case.iter("error")]
        }

    return run


@pytest.mark.parametrize("workers", [0, 2])
def test_a_finding_fails_its_own_test_and_no_other(failures, workers):
    failed = failures("--warpglass=check", f"--numprocesses={workers}", status=1)
    assert failed.keys() == {
        "test_race",
        "test_same_race_again",
        "test_wild_store",
        "test_trap_that_is_swallowed",
        "test_small_overrun",
        "test_race_among_mocks",
        "test_race_before_a_skip",
    }
    assert "400-byte allocation" in failed["test_small_overrun"]
    assert "data race" in failed["test_race_among_mocks"]
    assert "data race" in failed["test_race_before_a_skip"]
    assert "race" in failed["test_same_race_again"]
    assert "tile[63 - threadIdx.x]" in failed["test_race"] or "reverse" in failed["test_race"]
    assert "trap" in failed["test_trap_that_is_swallowed"]


def test_a_fault_under_run_does_not_spoil_the_next_test(failures):
    failed = failures("--warpglass=run", "-k", "not time", status=1)
    assert failed.keys() == {"test_wild_store", "test_trap_that_is_swallowed"}
    assert "Captured warpglass call" in failures.ended.stdout


def test_suppressed_and_allowed_findings_leave_the_status_0(failures, tmp_path):
    (tmp_path / "known races.txt").write_text("race reverse\n")
    options = "--warpglass-options=--suppressions 'known races.txt'"
    assert failures("--warpglass=check", options, "-k", "race or is_allowed", status=0) == {}


def test_a_time_is_held_to_its_baseline(failures):
    options = ["--warpglass=run", "-k", "time"]
    assert "--warpglass-update" in failures(*options, status=1)["test_time"]
    assert failures(*options, "--warpglass-update", status=0) == {}
    assert failures(*options, status=0, TURNS=101) == {}
    assert "spin takes" in failures(*options, status=1, TURNS=2000)["test_time"]
