"""Programs written for an H100 run as they are."""

import json

import pytest
from api_programs import build_api_program
from harness import ROOT, warpglass

WORKLOADS = sorted((ROOT / "workloads/hopper").glob("*.cu"))


@pytest.mark.parametrize("source", WORKLOADS, ids=lambda path: path.stem)
def test_passes_from_source(source):
    assert warpglass("run", source).stdout.endswith("PASS\n")


@pytest.mark.parametrize("name", ["tma_transpose", "wgmma_f16"])
def test_passes_as_native_code(name):
    source = ROOT / f"workloads/hopper/{name}.cu"
    assert warpglass("run", "--engine", "native", source).stdout.endswith("PASS\n")


def test_profile_lists_children_as_launches_after_their_parents(tmp_path):
    output = tmp_path / "profile.json"
    warpglass("profile", "--json", output, build_api_program("children"), "nesting")
    launches = json.loads(output.read_text())["launches"]
    assert len(launches) == 1 + 1 + 2 + 4 + 8 + 16
    first_end = launches[0]["start_ns"] + launches[0]["time_ns"]
    assert all(launch["start_ns"] >= first_end for launch in launches[1:])


@pytest.mark.parametrize(
    ("program", "topic"),
    [("children", topic) for topic in ("nesting", "order", "in_a_graph", "memory", "questions")]
    + [("clusters", topic) for topic in ("early_exits", "dependent_launches", "replaced_address")],
)
def test_check_knows_the_order_of_children_and_dependent_launches(program, topic):
    warpglass("check", build_api_program(program), topic)
