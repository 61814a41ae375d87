"""Streams, statuses, signals, bounds and child processes."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    WARPGLASS,
    error_of,
    execute,
    line_with,
    nvcc,
    processes_in,
    report,
    started,
    wait_until,
    warpglass,
)

MISTAKES = PROGRAMS / "mistakes.cu"
SCALE = PROGRAMS / "scale.cu"
ENDLESS_LINE = f"mistakes.cu:{line_with(MISTAKES, 'while (*flag')}"


def is_running(pid):
    return Path(f"/proc/{int(pid)}").exists()


def test_passes_on_streams_and_status():
    result = warpglass("run", "sh", "-c", "cat; echo problem >&2; exit 5", input="text", status=5)
    assert (result.stdout, result.stderr) == ("text", "problem\n")


def test_passes_on_death_by_signal():
    warpglass("run", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_children_are_merged(runtime):
    program = nvcc(SCALE, "-cudart", runtime)
    launches = report("profile", "sh", "-c", f"{program} 8 & {program} 8; wait")["launches"]
    assert sorted(launch["kernel"] for launch in launches) == ["clear"] * 2 + ["scale"] * 4


@pytest.mark.parametrize("command", ["run", "profile"])
def test_timeout_names_the_line_and_leaves_nothing(command):
    warpglass("run", MISTAKES, "none")
    result = warpglass(command, "--timeout", "2", MISTAKES, "spin", status=124)
    pid, printed = result.stdout.split()
    assert ENDLESS_LINE in error_of(result)
    assert printed == "spinning"
    assert not is_running(pid)


def test_timeout_reaches_grandchildren():
    result = warpglass(
        "run", "--timeout", "1", "sh", "-c", "setsid sleep 99 & echo $!; sleep 99", status=124
    )
    assert not is_running(result.stdout)


def test_instruction_limit_repeats_exactly():
    first, second = (
        report("run", "--max-instructions", "1e5", MISTAKES, "spin", status=124) for _ in range(2)
    )
    assert first["outcome"] == "limit"
    assert ENDLESS_LINE in first["problems"][0]["message"]
    assert first["problems"] == second["problems"]


def test_memory_limit():
    warpglass("run", SCALE, "8")
    result = warpglass("run", "--max-memory", "100MiB", SCALE, "4000000", status=124)
    assert "--max-memory" in error_of(result)


def test_shared_pages_count_once():
    script = "import os, time; data = b'x' * (60 << 20); os.fork(); os.fork(); time.sleep(0.5)"
    warpglass("run", "--max-memory", "150MiB", sys.executable, "-c", script)


def test_a_bound_reaches_what_the_program_leaves_behind(tmp_path):
    warpglass("run", "--timeout", "60", "sh", "-c", "setsid sleep 99 &", cwd=tmp_path)
    assert processes_in(tmp_path) == []


def catches_interrupts(pid):
    """A process does so only while a kernel runs."""
    mask = Path(f"/proc/{int(pid)}/status").read_text().split("SigCgt:")[1].split()[0]
    return int(mask, 16) >> (signal.SIGINT - 1) & 1


@pytest.mark.parametrize("command", ["run", "profile", "check"])
@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to warpglass", "from a terminal"])
@pytest.mark.parametrize("script", ['exec "$0" spin', '"$0" spin; true'], ids=["child", "deeper"])
def test_interrupt_names_the_line_and_leaves_nothing(command, send, script):
    program = ["sh", "-c", script, nvcc(MISTAKES, "-arch=sm_90", "-lineinfo")]
    with started(command, *program, process_group=0) as process:
        pid = process.stdout.readline()
        wait_until(lambda: catches_interrupts(pid))
        send(process.pid, signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT
        line = int(re.search(r"mistakes.cu:(\d+)", process.stderr.read())[1])
    # Under `profile` the signal may come while the kernel is being assembled, before its loop.
    loop = line_with(MISTAKES, "while (*flag")
    assert (line_with(MISTAKES, "void spin") if command == "profile" else loop) <= line <= loop
    assert not is_running(pid)


PYTHON_WAITS = """
import ctypes, signal
cuda, module, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuCtxCreate_v2(ctypes.byref(module), 0, 0)
text = b".version 8.0\\n.target sm_90\\n.address_size 64\\n.entry k() {\\nagain: bra again;\\n}"
cuda.cuModuleLoadData(ctypes.byref(module), text)
cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"k")
signal.signal(signal.SIGINT, lambda *_: print("handled"))
print("ready", flush=True)
cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
cuda.cuCtxSynchronize()
"""


def test_a_program_that_handles_an_interrupt_gets_to_do_so(tmp_path):
    with started("run", "--json", tmp_path / "json", sys.executable, "-c", PYTHON_WAITS) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 0
        assert process.stdout.read() == "handled\n"
        assert "PTX line 5" in process.stderr.read()
    assert '"outcome": "incomplete"' in (tmp_path / "json").read_text()


def test_the_program_inherits_no_descriptor_of_warpglass():
    show = ["sh", "-c", "ls /proc/$$/fd"]
    assert warpglass("run", *show).stdout == execute(*show).stdout


@pytest.mark.parametrize("command", ["run", "compare"])
@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["alone", "with its group"])
def test_being_killed_leaves_nothing(command, send, tmp_path):
    work, temporary = tmp_path / "work", tmp_path / "temporary"
    work.mkdir()
    temporary.mkdir()
    program = ["sh", "-c", "(setsid env -i sleep 99 &); sleep 99 & touch started; wait"]
    with started(
        command, *program, cwd=work, env={"TMPDIR": temporary}, process_group=0
    ) as process:
        wait_until((work / "started").exists)
        send(process.pid, signal.SIGKILL)
    wait_until(lambda: processes_in(work) == [], seconds=20)
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize("printed", [[], ["--csv", "-"]], ids=["text", "report"])
def test_files_are_written_when_nobody_reads_the_output(printed, tmp_path):
    options = [*printed, "--json", "out.json", "--html", "out.html"]
    with started("profile", *options, SCALE, "8", cwd=tmp_path) as process:
        process.stdout.close()
        process.stderr.close()
        process.wait(timeout=60)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.html", "out.json"]


def test_the_program_inherits_how_signals_are_handled():
    show = ["grep", "^Sig[BI]", "/proc/self/status"]
    for setting in (":", "trap '' INT PIPE"):
        shell = ["sh", "-c", f'{setting}; exec "$@"', "-"]
        assert execute(*shell, WARPGLASS, "run", *show).stdout == execute(*shell, *show).stdout
