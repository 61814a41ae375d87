"""The applications and the microbenchmarks against what an H100 did.

A bound may grow only if the others shrink by more.
test_accuracy.py holds the reference programs.
"""

import csv
import statistics

import pytest
from harness import ROOT, report

WORKLOADS = ROOT / "workloads"
SECTORS = ("global_load_sectors", "global_store_sectors")

# The mean absolute error of time that each may have.
SUITES = {
    "algebra": 0.069,
    "cryptography": 0.076,
    "graphs": 0.051,
    "hopper": 0.067,
    "learning": 0.054,
    "media": 0.085,
    "searching": 0.099,
    "simulation": 0.077,
    "sorting": 0.084,
}
# Those of the memory system take too long for every run; `accuracy.py --suites micro` has them.
MICROBENCHMARKS = {
    "arithmetic": 0.07,
    "control": 0.08,
    "host_memory": 0.26,
    "issue": 0.41,
    "launch": 0.04,
    "unit_memory": 0.045,
}

# The error that a single launch may have, unless docs/accuracy.md explains its kernel.
LAUNCH_BOUND = 0.3
KNOWN_MISSES = {"copy_words": 0.45, "indexed_constants": 1.9, "move_particles": 0.33, "vote": 0.35}
# A block that looks back at the others polls, so its loads depend on timing.
LOOKS_BACK = "select::DeviceSelectSweepKernel"


def recorded(suite: str) -> dict[str, list[dict[str, str]]]:
    programs: dict[str, list[dict[str, str]]] = {}
    with open(WORKLOADS / suite / "h100.csv") as file:
        for row in csv.DictReader(file):
            programs.setdefault(row["program"], []).append(row)
    return programs


def errors_of(suite: str, program: str) -> list[float]:
    """Also holds each launch to its bound, and its sectors to the card's."""
    launches = report("profile", "--advice=estimated", WORKLOADS / suite / f"{program}.cu")[
        "launches"
    ]
    errors = []
    for real, simulated in zip(recorded(suite)[program], launches, strict=True):
        place = (program, real["launch"], real["kernel"])
        errors.append(abs(simulated["time_ns"] / float(real["time_ns"]) - 1))
        assert errors[-1] <= KNOWN_MISSES.get(real["kernel"], LAUNCH_BOUND), place
        tolerance = 0.06 if real["kernel"] == LOOKS_BACK else 0.02
        for column in SECTORS:
            assert simulated[column] == pytest.approx(float(real[column]), rel=tolerance), place
    return errors


@pytest.mark.parametrize("suite", SUITES)
def test_applications(suite):
    errors = [error for program in recorded(suite) for error in errors_of(suite, program)]
    assert statistics.mean(errors) <= SUITES[suite]


@pytest.mark.parametrize("program", MICROBENCHMARKS)
def test_microbenchmarks(program):
    assert statistics.mean(errors_of("micro", program)) <= MICROBENCHMARKS[program]
