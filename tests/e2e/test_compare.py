"""A sweep gives the same results however it is run, interrupted or resumed."""

import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import PROGRAMS, error_of, execute, nvcc, report, started, wait_until, warpglass
from slurm_cluster import slurm_cluster

SWEEP = [
    "--gpu",
    "h100",
    "--gpu",
    "a100",
    "--set",
    "units=2,4,6,8",
    "--set",
    "l2.size=1MiB,2MiB,4MiB",
]
# The thirteenth run to start says so, and then waits until it is killed.
STALLING = """for turn in $(seq 99); do mkdir turn$turn 2>/dev/null && break; done
if [ $turn = 13 ] && [ -e stall ]; then echo $SLURM_JOB_ID >id; mv id stalled; sleep 600; fi
exec "$0" 16"""


@pytest.fixture(scope="module")
def program():
    return ["sh", "-c", STALLING, nvcc(PROGRAMS / "scale.cu", "-cudart", "static")]


@pytest.fixture(scope="module")
def expected(program, tmp_path_factory):
    return warpglass(
        "compare", "--json", "-", *SWEEP, *program, cwd=tmp_path_factory.mktemp("serial")
    ).stdout


@pytest.fixture(scope="module")
def slurm():
    with tempfile.TemporaryDirectory() as folder, slurm_cluster(Path(folder)) as environment:
        yield environment


@contextmanager
def start_stalling(options, program, folder, environment=None):
    (folder / "stall").touch()
    command = ["compare", "--json", "-", *options, *SWEEP, *program]
    with started(*command, cwd=folder, env=environment) as process:
        wait_until(lambda: (folder / "stalled").exists() or process.poll() is not None)
        yield process


def test_every_combination_is_profiled():
    runs = report("compare", *SWEEP[:6], PROGRAMS / "scale.cu")["runs"]
    assert [(run["gpu"], run["set"]["units"]) for run in runs] == [
        (gpu, units) for gpu in ("h100", "a100") for units in "2468"
    ]
    assert runs[0]["launches"][0]["time_ns"] > runs[3]["launches"][0]["time_ns"]


def test_parallel_jobs(program, expected, tmp_path):
    assert (
        warpglass("compare", "--json", "-", "--jobs", "2", *SWEEP, *program, cwd=tmp_path).stdout
        == expected
    )


def test_killed_sweep_resumes(program, expected, tmp_path):
    with start_stalling([], program, tmp_path) as process:
        process.terminate()
    result = warpglass("compare", "--json", "-", *SWEEP, *program, cwd=tmp_path)
    assert "12 of 24 runs were finished" in result.stderr
    assert len(list(tmp_path.glob("turn*"))) == 25
    assert result.stdout == expected


def test_slurm_reruns_a_killed_task(program, expected, slurm, tmp_path):
    with start_stalling(["--slurm"], program, tmp_path, slurm) as process:
        job = (tmp_path / "stalled").read_text().strip()
        execute("scancel", "--signal=KILL", "--full", job, env=slurm)
        assert process.communicate(timeout=300)[0] == expected


def test_interrupt_cancels_slurm_jobs(program, slurm, tmp_path):
    with start_stalling(["--slurm"], program, tmp_path, slurm) as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT
    wait_until(lambda: execute("squeue", "--noheader", env=slurm).stdout == "")


def test_slurm_jobs_are_followed_by_id(slurm, tmp_path):
    hiding = {"SQUEUE_PARTITION": "other", "SQUEUE_NAMES": "other", "SQUEUE_STATES": "failed"}
    options = ["--slurm", "--slurm-flags", "--job-name mine", "--set", "units=2,4"]
    warpglass(
        "compare", *options, "sh", "-c", "sleep 2; echo >>runs", env=slurm | hiding, cwd=tmp_path
    )
    assert execute("squeue", "--noheader", env=slurm).stdout == ""
    assert (tmp_path / "runs").read_text() == "\n" * 2


def test_resuming_cancels_only_its_own_slurm_jobs(slurm, tmp_path):
    held = ["sbatch", "--parsable", "--hold", "--job-name=warpglass", "--wrap", "true"]
    other = execute(*held, env=slurm).stdout
    sweep = ["compare", "--slurm", "sh", "-c", "if mkdir first; then sleep 600; fi"]
    with started(*sweep, env=slurm, cwd=tmp_path):
        wait_until((tmp_path / "first").exists)
    warpglass(*sweep, env=slurm, cwd=tmp_path)
    wait_until(lambda: execute("squeue", "-ho", "%i", env=slurm).stdout == other)
    execute("scancel", other.strip(), env=slurm)


def test_one_failed_run_spoils_no_other(tmp_path):
    document = report(
        "compare",
        "--set",
        "limits.threads_per_block=128,1024",
        "sh",
        "-c",
        f"{nvcc(PROGRAMS / 'mistakes.cu', '-arch=sm_90')} none",
        status=1,
        cwd=tmp_path,
    )
    refused, finished = document["runs"]
    assert "was not launched" in refused["error"]
    assert (finished["outcome"], len(finished["launches"])) == ("ok", 1)


def test_too_many_runs_are_refused():
    values = "--set=units=" + ",".join(map(str, range(1, 101)))
    assert "at most 100000 runs" in error_of(warpglass("compare", *[values] * 3, "true", status=2))
