"""Runs the built `warpglass` as a user would, for the end-to-end tests."""

import fcntl
import hashlib
import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("WARPGLASS_TEST_BUILD", "build")
WARPGLASS = BUILD / "bin/warpglass"
PROGRAMS = ROOT / "tests/e2e/programs"
TIMEOUT_SECONDS = int(os.environ.get("WARPGLASS_TEST_TIMEOUT", "600"))


def find_toolkit() -> Path:
    """The toolkit that Warpglass was built with."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    return Path(cache.split("WARPGLASS_NVCC:FILEPATH=")[1].splitlines()[0]).resolve().parent.parent


TOOLKIT = find_toolkit()
os.environ["PATH"] = os.pathsep.join([str(TOOLKIT / "bin"), os.environ["PATH"]])
os.environ.setdefault("WARPGLASS_CACHE", str(BUILD / "test-cache"))
# A shell starts a background job with these ignored, and every process below would inherit that.
for ignored in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(ignored) == signal.SIG_IGN:
        signal.signal(ignored, lambda *_: None)


def execute(*command, status=0, env=None, **options) -> subprocess.CompletedProcess:
    """Runs a command and asserts its exit status, unless `status` is None."""
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        check=False,
        **options,
    )
    assert status in (None, result.returncode), (
        f"status {result.returncode}\n{result.stdout}\n{result.stderr}"
    )
    return result


def warpglass(*arguments, **options) -> subprocess.CompletedProcess:
    return execute(WARPGLASS, *arguments, **options)


@contextmanager
def started(*arguments, env=None, **options):
    """Warpglass in the background, with its output in pipes. It does not outlive the block."""
    with subprocess.Popen(
        [WARPGLASS, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def processes_in(folder: Path) -> list[str]:
    """The ids of the processes whose working folder it is."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == folder:
                found.append(process.name)
    return found


def report(command, *arguments, **options) -> dict:
    """The JSON document of a command."""
    return json.loads(warpglass(command, "--json", "-", *arguments, **options).stdout)


def nvcc(source: Path, *flags: str) -> Path:
    """Builds a program with plain nvcc, outside Warpglass, or finds it built before."""
    inputs = [source, *sorted(source.parent.glob("*.h"))]
    key = hashlib.sha256(repr(([file.read_bytes() for file in inputs], flags)).encode())
    output = Path(os.environ["WARPGLASS_CACHE"]) / "nvcc" / key.hexdigest()[:16] / source.stem
    output.parent.mkdir(parents=True, exist_ok=True)
    with open(output.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            stand_ins = f"-L{BUILD}/lib/warpglass"
            execute("nvcc", source, "-o", f"{output}.draft", stand_ins, *flags)
            shutil.move(f"{output}.draft", output)
    return output


def opencl_host() -> Path:
    """A program that runs one kernel of tests/check/twins/opencl.cl."""
    return nvcc(PROGRAMS / "opencl_host.cpp", "-g", "-cudart=none", "-lOpenCL")


def error_of(result: subprocess.CompletedProcess) -> str:
    """The one message that Warpglass gave."""
    assert result.stderr.count("warpglass: ") == 1, result.stderr
    return result.stderr[result.stderr.index("warpglass: ") :]


def line_with(source: Path, words: str) -> int:
    lines = enumerate(source.read_text().splitlines(), start=1)
    return next(number for number, line in lines if words in line)
