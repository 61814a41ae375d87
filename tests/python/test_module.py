"""The module `warpglass`, and the example notebook."""

import csv
import json
import sys
from pathlib import Path

import harness
import pytest
import warpglass
from harness import ROOT
from IPython.core.interactiveshell import InteractiveShell

BANKS = ROOT / "lessons/banks.cu"
RELEASED = ROOT / "tests/e2e/released"


def test_blocks_time_and_check_what_is_launched_inside(environment):
    script = Path(__file__).parent / "programs/blocks.py"
    told = json.loads(harness.warpglass("run", sys.executable, script, env=environment).stdout)
    short, long = told["outer"]
    assert told["inner"] == [long]
    assert long > 1.5 * short
    assert told["total"] == pytest.approx(short + long)
    assert told["again"] == short
    assert told["clean"] == [True, 1]
    assert told["races"] == [["race"], ["race"]]
    assert "both timed and checked" in told["refusal"]


def test_every_python_under_a_command_has_the_module_and_its_own_path(tmp_path):
    (tmp_path / "own.py").touch()
    script = "import own, warpglass, warpglass_frameworks; print(warpglass.is_simulated())"
    ran = harness.warpglass("run", sys.executable, "-c", script, env={"PYTHONPATH": tmp_path})
    assert ran.stdout == "True\n"


def test_a_block_says_how_to_get_a_gpu():
    with pytest.raises(warpglass.WarpglassError, match="warpglass run"), warpglass.profile():
        pass


def test_a_profile_is_the_commands_json(tmp_path):
    profile = warpglass.profile(BANKS, gpu="a100", set={"units": 8})
    expected = harness.report("profile", "--gpu", "a100", "--set", "units=8", BANKS)
    assert profile.launches == expected["launches"]
    assert "back as it was" in profile.stdout
    row = profile.rows()[0]
    assert row["stalls.issued"] == profile.launches[0].stalls.issued
    assert not any(isinstance(value, (dict, list)) for value in row.values())

    profile.save(tmp_path / "-saved.json")
    loaded = warpglass.load(tmp_path / "-saved.json")
    assert isinstance(loaded, warpglass.Profile)
    assert loaded.launches == profile.launches
    assert "Limiter" in loaded.text


def test_a_regression_is_not_ok(tmp_path):
    saved, race = tmp_path / "baseline", ROOT / "lessons/race.cu"
    assert warpglass.profile(race, json=saved).ok
    assert warpglass.profile(race, baseline=saved, fail_above="5%").ok
    assert not warpglass.profile(race, baseline=saved, fail_above="5%", set={"clock.mhz": 500}).ok


def test_rows_add_up_to_the_gpus_time(tmp_path):
    program = sys.executable, ROOT / "tests/libraries/programs/sized.py", "gemm=32"
    runs = warpglass.compare(*program, set={"units": [8, 16]}).rows()
    assert [row["set.units"] for row in runs] == ["8", "16"]
    for profile in (warpglass.profile(*program), warpglass.load(RELEASED / "profile.json")):
        rows = profile.rows()
        assert sum(row["time_ns"] for row in rows) == pytest.approx(profile.gpu_time_ns)
        assert profile.gpu_time_ns > 0
        profile.save(tmp_path / "rows.csv")
        with open(tmp_path / "rows.csv") as table:
            assert [row["kernel"] for row in csv.DictReader(table)] == [r["kernel"] for r in rows]


def test_a_saved_probe_shows_itself():
    probe = warpglass.load(RELEASED / "probe.json")
    assert probe.curves
    assert "warpglass" in repr(probe)
    assert probe._repr_html_().startswith("<iframe")


def test_a_failure_is_a_result_and_bad_usage_an_error():
    failed = warpglass.run("sh", "-c", "echo said; exit 3")
    assert (failed.ok, failed.exit_status, failed.stdout) == (False, 3, "said\n")
    with pytest.raises(warpglass.WarpglassError, match="no option --gpv"):
        warpglass.run(BANKS, gpv="a100")
    with pytest.raises(warpglass.WarpglassError, match="missing.json"):
        warpglass.load("missing.json")


@pytest.mark.parametrize(
    ("name", "kind"),
    [("profile", warpglass.Profile), ("check", warpglass.Check), ("compare", warpglass.Comparison)],
)
def test_released_files_load_as_people_save_them(name, kind, tmp_path):
    text = (RELEASED / f"{name}.json").read_text()
    (tmp_path / "saved.json").write_text("\ufeff" + text.replace('"outcome"', '"Outcome"'))
    result = warpglass.load(tmp_path / "saved.json")
    assert type(result) is kind
    assert result.outcome == json.loads(text)["outcome"]
    assert result.rows()


def test_the_notebook_runs(capsys):
    shell = InteractiveShell()
    cells = json.loads((ROOT / "examples/first_kernels.ipynb").read_text())["cells"]
    sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    ran = [shell.run_cell(source, store_history=True) for source in sources]
    assert all(cell.success for cell in ran)
    (finding,) = ran[1].result.findings
    lines = sources[1].splitlines()
    assert finding.kind == "race"
    assert "tile[" in lines[finding.line - 1]
    assert ran[2].result.launches[0].limiter == "shared"
    assert ran[2].result._repr_html_().count("<") == 2, "the page is text inside its frame"
    assert "bank conflicts" in capsys.readouterr().out

    assert not shell.run_cell("%%warpglass run\nint main() { oops; }").success
    assert 'cell.cu(2): error: identifier "oops"' in capsys.readouterr().err
