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


@pytest.mark.parametrize("name", [gpu["name"] for gpu in report("gpus")["gpus"]])
def test_the_probe_finds_the_caches_that_are_described(name):
    (gpu,) = report("gpus", name)["gpus"]
    structure, caches = gpu["structure"], gpu["structure"]["caches"]
    found = report("probe", "--gpu", name, "--only", "caches")

    sizes = {level: caches[level]["bytes"] for level in ("l1", "cluster", "l2", "l3")}
    sizes["l1"] /= structure["shared"]["ports"]  # A wave reaches only the one of its own half.
    if structure["shared"]["carved_from_l1"]:  # Shared memory always keeps half a step of it.
        sizes["l1"] -= structure["shared"]["carve_step"] // 2
    partitions = caches["l2_partitions"]
    wanted = [(level, sizes[level]) for level in ("l1", "cluster") if sizes[level]]
    wanted += [("l2", sizes["l2"] / partitions)] if sizes["l2"] else []
    # A cache behind a larger one holds nothing that the larger does not, so no chase can see it.
    if partitions > 1 or sizes["l3"] > sizes["l2"]:
        wanted.append((f"level{max(len(wanted) + 1, 3)}", max(sizes["l2"], sizes["l3"])))
    assert [(cache["name"], cache["bytes"]) for cache in found["caches"]] == [
        (level, pytest.approx(size, rel=0.15)) for level, size in wanted
    ]
    if wanted:
        first = wanted[0][0]
        assert found["caches"][0]["line"] == caches[first]["line"]
        assert found["line_bytes"] == (
            caches["l1"]["sector"] if first == "l1" else caches["l2_fetch"]
        )
    if caches["scalar_loads"]:
        scalar = found["scalar_cache"]
        assert scalar["bytes"] == pytest.approx(caches["constant"]["bytes"], rel=0.15)
        assert scalar["line"] == caches["constant"]["line"]
    # One lane has no other to conflict with.
    assert found["banks"] == (structure["shared"]["banks"] if gpu["wave_width"] > 1 else None)


def test_the_hd6950_has_its_clock_and_quicker_textures():
    found = report("probe", "--gpu", "hd6950", "--only", "latency")
    assert (found["units"], found["clock"]["one_unit"]) == (22, pytest.approx(800, rel=0.005))
    assert found["latency"]["texture"] < found["latency"]["vector"]


def test_clpeak_fills_the_slots_of_a_real_cayman(tmp_path):
    # One engine of an HD 6970's 24, and one launch: all of clpeak would take a minute to time.
    card = ["--gpu=hd6950", "--set=units=1", "--set=clock.mhz=880", "--advice=estimated"]
    only = ["--kernel=compute_sp_v4", "--launch-count=1"]
    warpglass("profile", *card, *only, "--json", tmp_path / "out.json", "clpeak", "--compute-sp")
    (launch,) = json.loads((tmp_path / "out.json").read_text())["launches"]
    assert 24 * launch["flops"] / launch["time_ns"] == pytest.approx(2601, rel=0.1)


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
