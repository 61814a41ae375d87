"""PyTorch and Triton from conda-forge. `make frameworks` installs them and runs this."""

import csv
import json
import os
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, ROOT, line_with, warpglass

FRAMEWORKS = Path(os.environ.get("WARPGLASS_FRAMEWORKS", BUILD / "frameworks"))
OLD = (FRAMEWORKS / "torch25/bin/python",)
NEW = ("--capability", "12.0", FRAMEWORKS / "torch210/bin/python")
PROGRAMS = Path(__file__).parent / "programs"
FEATURES, TRITON = PROGRAMS / "features.py", PROGRAMS / "triton_cases.py"
WORKLOADS = ROOT / "workloads/pytorch"
MODELS = ["gpt_forward", "resnet_forward", "mlp_step"]
KERNELS = ["product_large_tiles", "product_small_tiles", "softmax_rows"]

both_versions = pytest.mark.parametrize("python", [OLD, NEW], ids=["2.5", "2.10"])


@pytest.fixture
def reported(tmp_path):
    """A command's JSON, and what the program printed."""

    def run(command, *arguments, status=0):
        result = warpglass(command, "--json", tmp_path / "report.json", *arguments, status=status)
        return json.loads((tmp_path / "report.json").read_text()), result.stdout

    return run


@both_versions
@pytest.mark.parametrize(
    ("script", "case"), [*(("models.py", m) for m in MODELS), *(("kernels.py", k) for k in KERNELS)]
)
def test_workload(python, script, case):
    assert warpglass("run", *python, WORKLOADS / script, case).stdout == f"{case} PASS\n"


@pytest.mark.parametrize("model", MODELS)
def test_model_takes_as_long_as_on_an_h100(model, reported):
    with open(WORKLOADS / "launches.h100.csv") as file:
        real = sum(int(row["time_ns"]) for row in csv.DictReader(file) if row["case"] == model)
    profile, _ = reported(
        "profile", "--profile-from-start", "off", *OLD, WORKLOADS / "models.py", model
    )
    assert profile["gpu_time_ns"] == pytest.approx(real, rel=0.1)
    assert sum(part["time_ns"] for part in profile["ranges"]) == pytest.approx(
        profile["gpu_time_ns"]
    )


@both_versions
@pytest.mark.parametrize("feature", ["resnet18_step", "compiled", "extension", "generation"])
def test_feature(python, feature):
    assert warpglass("run", *python, FEATURES, feature).stdout.endswith(f"{feature} PASS\n")


@both_versions
def test_correct_models_give_no_finding(python):
    warpglass(
        "check",
        *python,
        FEATURES,
        "convolutions",
        "recurrent_networks",
        "transformer_step",
        "graph",
    )


@both_versions
def test_profile_names_ranges_operators_and_lines(python, reported):
    profile, _ = reported("profile", *python, FEATURES, "ranges")
    work = {
        (entry["operator"], entry["nvtx_ranges"], entry["python_line"])
        for entry in profile["launches"] + profile["library_calls"]
    }
    assert ("aten::linear", "forward", line_with(FEATURES, "the forward line")) in work
    assert ("AddmmBackward0", "backward", line_with(FEATURES, "the backward line")) in work
    assert {"add<f32>", "sum<f32>", "fill<f32>"} <= {
        launch["label"] for launch in profile["launches"]
    }
    assert profile["peak_memory"]["bytes"] >= 3 * 64 * 64 * 4


def test_pytorchs_own_profiler_shows_simulated_times(reported):
    profile, printed = reported("profile", *NEW, FEATURES, "profiler")
    microseconds = dict(line.split("\t") for line in printed.splitlines() if "\t" in line)
    assert 1e3 * float(microseconds["aten::mm"]) == pytest.approx(
        profile["library_time_ns"], rel=0.02
    )


@both_versions
@pytest.mark.parametrize("access", ["load", "store"])
def test_access_with_no_mask_is_found_on_its_line(python, access, reported):
    checked, _ = reported("check", *python, TRITON, f"unmasked_{access}", status=1)
    [finding] = checked["findings"]
    assert (finding["kind"], finding["line"]) == (
        "oob",
        line_with(TRITON, f"the {access} with no mask"),
    )
    assert finding["allocation"]["made"]["line"] == line_with(TRITON, "the source") + (
        access == "store"
    )


def test_masked_accesses_are_clean():
    warpglass("check", *OLD, TRITON, "masked")


def test_autotuning_goes_by_simulated_time_and_is_left_out(reported):
    profile, printed = reported("profile", *OLD, TRITON, "autotuned")
    block, milliseconds = printed.split()
    tuned, measured = (launch for launch in profile["launches"] if launch["kernel"] == "copy")
    assert (block, tuned["grid"]) == ("1024", [256, 1, 1])
    assert 1e6 * float(milliseconds) == pytest.approx(measured["time_ns"], rel=0.01)


def test_only_the_kernels_that_are_used_take_memory():
    *_, peak = warpglass("run", *OLD, PROGRAMS / "tiny_operators.py").stdout.split()
    assert int(peak) < 1.2e9


def test_operators_agree_with_the_cpu(tmp_path):
    results = tmp_path / "results"
    warpglass("run", *OLD, PROGRAMS / "opinfo.py", results)
    verdicts = Counter(line.split()[1] for line in results.read_text().splitlines())
    assert verdicts["WRONG"] == 0
    assert verdicts["agrees"] >= 0.95 * verdicts.total() > 600


def test_a_failed_assertion_leaves_the_process_running():
    script = (
        "import torch\n"
        "try:\n"
        "    torch.ones(4).cuda()[torch.tensor([9]).cuda()].cpu()\n"
        "except RuntimeError:\n"
        "    pass\n"
        "print('went on')\n"
    )
    assert "went on" in warpglass("check", *OLD, "-c", script, status=1).stdout


def test_a_finding_in_pytorchs_own_kernel_has_the_line_that_launched_it(tmp_path, reported):
    script = tmp_path / "empty.py"
    script.write_text("import torch\nx = torch.empty(64, device='cuda')\nprint((x + 1).cpu())\n")
    checked, _ = reported("check", *OLD, script, status=1)
    [finding] = checked["findings"]
    assert (finding["kind"], finding["file"], finding["line"]) == ("uninit", str(script), 3)
