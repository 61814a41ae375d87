"""`probe` on simulated GPUs, against a real H100's results, and `calibrate` on what it finds."""

import json
from functools import reduce
from pathlib import Path

import pytest
import tomllib
from harness import error_of, report, warpglass

REAL_H100 = json.loads(Path(__file__).with_name("h100.json").read_text())
# docs/probing.md explains these. They may not grow.
KNOWN_MISSES = {"fp16_fma": 0.17, "int16_add": 0.06, "int64_add": 0.07, 256 * 1024: 0.52}


def disagreements(ours: dict, real: dict, tolerance: float) -> dict:
    return {
        name: (ours[name], figure)
        for name, figure in real.items()
        if ours[name] != pytest.approx(figure, rel=KNOWN_MISSES.get(name, tolerance))
    }


def test_the_simulated_h100_measures_like_the_real_one():
    ours = report("probe", "--gpu", "h100")
    assert ours["units"] == REAL_H100["units"]
    assert (ours["banks"], ours["line_bytes"]) == (REAL_H100["banks"], REAL_H100["line_bytes"])
    curves = [dict(each["curves"]["latency_vector"]["points"]) for each in (ours, REAL_H100)]
    assert not {
        **disagreements(ours["rate"], REAL_H100["rate"], 0.05),
        **disagreements(ours["latency"], REAL_H100["latency"], 0.10),
        **disagreements(ours["bandwidth"], REAL_H100["bandwidth"], 0.10),
        **disagreements(*curves, 0.10),
    }


# A small machine, since calibrating probes it up to three times.
BASE = """
schema = 1
base = "t4"
units = 6
l2.size = "1 MiB"
dram = { size = "256 MiB", bandwidth = 60 }
"""
CHANGES = {
    "units": 9,
    "clock.mhz": 1300,
    "l2.size": "2 MiB",
    "dram.bandwidth": 40,
    "shared.latency": 33,
    "l1.latency": 45,
    "l2.latency": 280,
    "dram.latency": "200 ns",
}


def number_of(value) -> float:
    number, _, unit = str(value).partition(" ")
    return float(number) * {"KiB": 2**10, "MiB": 2**20}.get(unit, 1)


def test_calibration_finds_what_was_changed(tmp_path):
    base, results, fitted = (tmp_path / name for name in ("base.toml", "probe.json", "fit.toml"))
    base.write_text(BASE)
    settings = [f"--set={key}={value}" for key, value in CHANGES.items()]
    warpglass("probe", "--gpu", base, *settings, "--only", "latency,bandwidth", "--json", results)
    warpglass("calibrate", results, "--base", base, "-o", fitted)
    found = tomllib.loads(fitted.read_text())
    for key, value in CHANGES.items():
        fit = reduce(dict.__getitem__, key.split("."), found)
        assert number_of(fit) == pytest.approx(number_of(value), rel=0.05), key
    assert report("gpus", fitted)["gpus"][0]["units"] == CHANGES["units"]


def test_a_wrong_device_number_lists_the_devices():
    message = error_of(warpglass("probe", "--device", "99", status=2))
    assert "no OpenCL device" in message


def test_a_partial_probe_gives_a_stated_partial_fit(tmp_path):
    results, fitted = tmp_path / "probe.json", tmp_path / "fitted.toml"
    warpglass("probe", "--gpu", "t4", "--set", "units=6", "--only", "clock", "--json", results)
    said = warpglass("calibrate", results, "--base", "t4", "-o", fitted).stdout
    assert "partial fit" in said
    assert tomllib.loads(fitted.read_text())["units"] == 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"schema": 1, "rate": {"fp32', "probe.json"),
        ('{"schema": 1}', "none of a probe's figures"),
        ('{"schema": 1, "units": -3}', "units is -3"),
        ('{"schema": 1, "units": 3, "caches": [{}]}', "cache 1 lacks"),
    ],
)
def test_a_damaged_probe_is_refused(tmp_path, text, cause):
    (tmp_path / "probe.json").write_text(text)
    fitted = tmp_path / "fitted.toml"
    result = warpglass("calibrate", tmp_path / "probe.json", "--base", "t4", "-o", fitted, status=2)
    assert cause in error_of(result)
    assert not fitted.exists()
