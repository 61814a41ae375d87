"""Every file that an earlier release wrote or read still opens, and loses nothing."""

import csv
import json
import re

import pytest
from harness import ROOT, report, warpglass

FOLDER = ROOT / "tests/e2e/released"


def saved(name):
    return json.loads((FOLDER / name).read_text())


def assert_holds(new, old, path=""):
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key], f"{path}/{key}")
    elif isinstance(old, list):
        for index, (one, other) in enumerate(zip(new, old, strict=True)):
            assert_holds(one, other, f"{path}/{index}")
    else:
        assert new == old, path


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("profile.json", "transpose<32><<<32x32, 32x8>>>  7.55 us"),
        ("check.json", "race.cu:11: error: data race [race]"),
        ("compare.json", "1.00x"),
        ("probe.json", "MHz"),
    ],
)
def test_a_report_reaches_the_page_whole(name, words):
    assert words in warpglass("report", FOLDER / name).stdout
    page = warpglass("report", FOLDER / name, "--html", "-").stdout
    (data,) = json.loads(re.search('id="documents"[^>]*>(.*?)</script>', page, re.DOTALL)[1])
    assert_holds(data, saved(name))


def test_a_profile_gives_its_rows():
    rows = csv.DictReader(
        warpglass("report", FOLDER / "profile.json", "--csv", "-").stdout.splitlines()
    )
    for row, launch in zip(rows, saved("profile.json")["launches"], strict=True):
        plain = {key: value for key, value in launch.items() if type(value) in (int, float)}
        assert {key: float(row[key]) for key in plain} == plain


def test_a_profile_is_a_baseline():
    options = ["--baseline", FOLDER / "profile.json", "--set", "clock.mhz=500"]
    (slower,) = report("profile", *options, ROOT / "lessons/banks.cu")["regressions"]
    assert slower["baseline_ns"] == pytest.approx(saved("profile.json")["kernel_time_ns"])


def test_a_check_gives_sarif():
    log = json.loads(warpglass("report", FOLDER / "check.json", "--sarif", "-").stdout)
    (result,) = log["runs"][0]["results"]
    assert result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == 12


def test_a_probe_calibrates(tmp_path):
    output = tmp_path / "fitted.toml"
    warpglass(
        "calibrate", FOLDER / "probe.json", "--base", saved("probe.json")["gpu"], "-o", output
    )
    assert "Calibrated" in warpglass("gpus", output).stdout


@pytest.mark.parametrize("name", ["whole.toml", "derived.toml"])
def test_a_description_runs_programs(name):
    units = int(re.search(r"^units = (\d+)", (FOLDER / name).read_text(), re.MULTILINE)[1])
    document = report("profile", "--gpu", FOLDER / name, FOLDER / "race.cu")
    assert (document["device"]["units"], len(document["launches"])) == (units, 1)


def test_suppressions_still_match():
    document = report("check", "--suppressions", FOLDER / "suppressions.txt", FOLDER / "race.cu")
    assert document["suppressed"] == 1


def test_masks_give_the_picture_that_fresh_ones_do(tmp_path):
    pictures = [tmp_path / "saved.png", tmp_path / "plain.png"]
    scene = ["trace", "--builtin", "tree", "--size", "16", "--png"]
    warpglass(*scene, pictures[0], "--masks", FOLDER / "tree.masks")
    warpglass(*scene, pictures[1], "--opacity", "none")
    assert pictures[0].read_bytes() == pictures[1].read_bytes()
