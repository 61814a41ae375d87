"""No command reports success for work that was refused, cut short or lost."""

import json
import signal

import pytest
from harness import PROGRAMS, line_with, nvcc, report, warpglass

SOURCE = PROGRAMS / "refusals.cu"


def built(optimisation="-O2"):
    return nvcc(SOURCE, "-arch=sm_90", "-g", "-lineinfo", optimisation, "-lcuda", "-lOpenCL")


def sarif_of(*arguments, status):
    return json.loads(warpglass("check", "--sarif", "-", *arguments, status=status).stdout)["runs"][
        0
    ]


def is_successful(run):
    return run["invocations"][0]["executionSuccessful"]


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    baseline = tmp_path_factory.mktemp("gate") / "baseline.json"
    warpglass("profile", "--json", baseline, built(), "large blocks")
    return ["profile", "--baseline", baseline, "--fail-above", "5%"]


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("what", ["launch", "copy", "driver", "opencl", "overwritten"])
def test_an_unread_error_spoils_the_run(what, optimisation):
    assert report("run", built(optimisation), what)["outcome"] == "incomplete"
    (finding,) = report("check", built(optimisation), what, status=1)["findings"]
    assert finding["kind"] == "api"
    assert finding["file"] == str(SOURCE)


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("what", ["launch", "copy", "copy later", "driver", "opencl"])
def test_an_error_that_is_read_is_fine(what, optimisation):
    result = warpglass("check", "--json", "-", built(optimisation), f"read {what}")
    assert "refused\n" in result.stderr
    assert json.loads(result.stdout)["outcome"] == "ok"


def test_a_launch_with_no_code_for_the_gpu_spoils_the_run():
    document = report("run", "--gpu", "t4", built(), "none")
    assert document["outcome"] == "incomplete"
    assert "cudaErrorNoKernelImageForDevice" in document["problems"][-1]["message"]


def test_a_profile_says_which_ptx_ran():
    mixed = ["-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_75,code=compute_75"]
    for flags, expected in [(["-arch=sm_90"], (90, False)), (mixed, (75, True))]:
        document = report("profile", nvcc(PROGRAMS / "mistakes.cu", *flags), "none")
        (launch,) = document["launches"]
        assert (launch["ptx_target"], launch["other_target"]) == expected
        assert len(document["warnings"]) == launch["other_target"]


def test_an_unread_error_names_its_line_and_can_be_suppressed(tmp_path):
    line = line_with(SOURCE, "// Ignored.")
    assert f"refusals.cu:{line}: error" in warpglass("check", built(), "launch", status=1).stderr
    (tmp_path / "known").write_text(f"api * refusals.cu:{line}")
    assert (
        report("check", "--suppressions", tmp_path / "known", built(), "launch")["outcome"] == "ok"
    )


@pytest.mark.parametrize(("what", "words"), [("assertion", "assert("), ("trap", "__trap")])
def test_a_fault_is_a_finding(what, words):
    document = report("check", "--error-exitcode", "9", built(), what, status=9)
    (finding,) = document["findings"]
    assert (document["outcome"], finding["kind"]) == ("fault", "fault")
    assert finding["line"] == line_with(SOURCE, words)


SPOILERS = {
    "unread error": ('"$0" launch', 1),
    "assertion": ('"$0" assertion', 1),
    "unfinished work": ('"$0" abandon', 1),
    "interrupt": ('trap "exit 0" TERM; "$0" none; kill $PPID; while :; do sleep 0.1; done', 1),
    "kill": ('"$0" none; kill -KILL $$', -signal.SIGKILL),
    "vanished folder": ('"$0" none; rm -r "$WARPGLASS_SESSION"; "$0" none', 2),
    "full disk": ('"$0" none; trap "" XFSZ; ulimit -f 0; "$0" "read launch"', 2),
    "torn record": ('"$0" "read launch"; truncate -s -3 "$WARPGLASS_SESSION/journal"', 2),
    "emptied journal": ('"$0" "read launch"; : >"$WARPGLASS_SESSION/journal"', 2),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_every_verdict_is_spoilt(spoiler, gate, tmp_path):
    script, status = SPOILERS[spoiler]
    program = ["sh", "-c", script, built()]
    assert report("run", *program, status=None)["outcome"] != "ok"
    assert not is_successful(sarif_of(*program, status=status))
    warpglass(*gate, *program, status=status)
    assert report("compare", *program, status=1, cwd=tmp_path)["outcome"] == "failed"


def test_a_whole_run_passes_every_verdict(gate):
    assert is_successful(sarif_of(built(), "large blocks", status=0))
    warpglass(*gate, built(), "large blocks")


SMALL_BLOCKS = "limits.threads_per_block=128"


def test_gpus_that_ran_different_launches_are_not_compared():
    result = warpglass(
        "compare", "--set", f"{SMALL_BLOCKS},1024", built(), "large blocks", status=1
    )
    assert "need_positive ran 0 times, not 1" in result.stdout
    assert result.stdout.count("x ") == 1


def test_a_gate_is_not_passed_by_a_kernel_that_was_refused(gate):
    result = warpglass(*gate, "--set", SMALL_BLOCKS, built(), "large blocks", status=1)
    assert "need_positive did not run" in result.stderr


def test_sarif_says_what_cut_a_run_short():
    run = sarif_of("--max-instructions", "1", built(), "none", status=124)
    (notification,) = run["invocations"][0]["toolExecutionNotifications"]
    assert not is_successful(run)
    assert "--max-instructions" in notification["message"]["text"]


def test_sarif_points_at_the_program_when_there_are_no_lines():
    program = nvcc(PROGRAMS / "mistakes.cu", "-arch=sm_90")
    (result,) = sarif_of("sh", "-c", f"{program} overrun", status=1)["results"]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"].endswith("/mistakes")
    assert place["region"]["startLine"] == 1
