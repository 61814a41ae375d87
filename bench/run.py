"""Measures Warpglass beside its peers in one run: `make bench`. Only the ratios mean anything."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

import peers
from peers import Contender, Seconds

WORKLOADS = peers.ROOT / "workloads/reference"
SUITES = """reference algebra cryptography graphs learning media searching simulation
    sorting""".split()  # noqa: SIM905
THRUST = peers.ROOT / "tests/e2e/programs/algorithms.cu"
LOAD_MODULE = peers.ROOT / "bench/load_module.py"
ROUNDS = 2


def row(label: str, cells: list[str]) -> None:
    print(f"  {label:<34}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def show(label: str, values: Seconds, scale: float = 1, digits: int = 2) -> None:
    numbers = [*values.values(), geometric_mean(values.values())]
    row(label, [f"{number * scale:.{digits}f}" for number in numbers])


def show_ratio(label: str, over: Seconds, under: Seconds) -> None:
    show(label, {kernel: over[kernel] / under[kernel] for kernel in over})


def race(contenders: list[Contender], *arguments: str, rounds: int = ROUNDS) -> dict[str, Seconds]:
    """Takes turns, so that a noisy spell hits all alike, and keeps each kernel's best."""
    best: dict[str, Seconds] = {}
    for _ in range(rounds):
        for contender in contenders:
            times = contender.time_kernels(*arguments)
            earlier = best.get(contender.name, times)
            best[contender.name] = {kernel: min(times[kernel], earlier[kernel]) for kernel in times}
    row("ms a launch", [*best[contenders[0].name], "geomean"])
    for name, times in best.items():
        show(name, times, 1e3, 1)
    return best


def running() -> None:
    """`run` on the speed set"""
    others = [peer for peer in (peers.pocl(), peers.intel()) if peer]
    ours = [
        peers.warpglass("Warpglass", "run"),
        peers.warpglass("Warpglass, OpenCL", "run", program=peers.opencl_program()),
    ]
    times = race([*ours, *others])
    for other in others:
        show_ratio(f"Warpglass / {other.name}", times["Warpglass"], times[other.name])


def scaling() -> None:
    """One thread against two, and what Amdahl's law projects from that"""
    kernels = ("matmul_naive", "matmul_tiled", "mandelbrot", "nbody")
    modes = {
        "run": (["run"], []),
        "profile": (["profile", "--sample", "off"], ["--small", "--reps", "3"]),
        "check": (["check"], ["--small", "--reps", "3"]),
    }
    for name, (options, arguments) in modes.items():
        one, two = race(
            [peers.warpglass(f"{name}, {n} threads", *options, "--threads", n) for n in "12"],
            *arguments,
            *kernels,
        ).values()
        show_ratio("speed-up", one, two)
        gain = geometric_mean(one[kernel] / two[kernel] for kernel in one)
        serial = min(max(2 / gain - 1, 0), 1)
        projected = (f"{1 / (serial + (1 - serial) / cores):.1f}" for cores in (8, 64))
        row("serial share; 8 and 64 cores", [f"{serial:.0%}", *projected])


def process_seconds(*arguments: str) -> float:
    """From start to end, with nothing in the cache."""
    with tempfile.TemporaryDirectory() as cache:
        contender = Contender("", [peers.WARPGLASS], {"WARPGLASS_CACHE": cache})
        start = time.perf_counter()
        contender.run(*arguments)
        return time.perf_counter() - start


def against_interpreter(suites: list[str], label: str, *options: str) -> None:
    row("ms", ["interpreter", label, "ratio"])
    ratios = []
    for suite in suites:
        for source in sorted((WORKLOADS.parent / suite).glob("*.cu")):
            program = peers.build(source, "-arch=sm_90")
            rounds = [
                (
                    process_seconds("run", "--engine", "interpreter", program),
                    process_seconds(*options, program),
                )
                for _ in range(ROUNDS)
            ]
            base, own = map(min, zip(*rounds, strict=True))
            ratios.append(own / base)
            row(source.stem, [f"{base * 1e3:.0f}", f"{own * 1e3:.0f}", f"{ratios[-1]:.2f}"])
    row("geomean", ["", "", f"{geometric_mean(ratios):.2f}"])
    row("greatest", ["", "", f"{max(ratios):.2f}"])


def first_run() -> None:
    """Whole processes with an empty cache: the default engine against the interpreter"""
    against_interpreter(SUITES, "default", "run")


def checked_workloads() -> None:
    """Whole processes: `check` against the interpreter"""
    against_interpreter(["reference"], "check", "check")


def products() -> None:
    """Products on tensor cores against OpenBLAS, on one core"""
    program = peers.build(
        peers.ROOT / "bench/products.cu", "-gencode=arch=compute_90a,code=compute_90a", "-lcublas"
    )
    command = [peers.WARPGLASS, "run", "--threads", "1", program]
    print(Contender("", command, {"OPENBLAS_NUM_THREADS": "1"}).run(), end="")


def kernel_seconds(program: str, engine: str) -> float:
    """Without the time to compile, as in the speed set, where a first launch warms up."""
    report = subprocess.run(
        [peers.WARPGLASS, "run", "--engine", engine, "--json", "-", program],
        capture_output=True,
        check=True,
    ).stdout
    return sum(process["host_kernel_time_ns"] for process in json.loads(report)["processes"]) / 1e9


def engines() -> None:
    """The workloads' kernel time on each engine"""
    row("ms", ["interpreter", "native", "speed-up"])
    gains = []
    for source in sorted(WORKLOADS.glob("*.cu")):
        program = peers.build(source, "-arch=sm_90")
        interpreted, native = (
            kernel_seconds(program, engine) for engine in ("interpreter", "native")
        )
        gains.append(interpreted / native)
        row(source.stem, [f"{interpreted * 1e3:.1f}", f"{native * 1e3:.1f}", f"{gains[-1]:.2f}"])
    row("geomean", ["", "", f"{geometric_mean(gains):.2f}"])


def overheads() -> None:
    """Fixed costs"""
    program = peers.build(peers.ROOT / "bench/empty_launch.cpp", "-lOpenCL")
    times = race([peers.warpglass("Warpglass", "run", program=program), peers.pocl(program)])
    show_ratio("Warpglass / PoCL", times["Warpglass"], times["PoCL"])
    trivial = peers.warpglass("", "run", program=peers.build(peers.ROOT / "bench/trivial.cu"))
    durations = []
    for _ in range(5):
        start = time.perf_counter()
        trivial.run()
        durations.append(time.perf_counter() - start)
    row("a trivial CUDA program, ms", [f"{min(durations) * 1e3:.0f}"])


def loading() -> None:
    """Loading a Thrust program's module, and one of ten times its size"""
    peers.WORK.mkdir(parents=True, exist_ok=True)
    original = peers.WORK / "thrust.ptx"
    if not original.exists():
        subprocess.run([peers.nvcc(), "-ptx", "-arch=sm_90", THRUST, "-o", original], check=True)
    head, separator, body = original.read_text().partition(".address_size 64")
    row("copies", ["MB of PTX", "ms", "MB"])
    for copies in (1, 10):
        file = peers.WORK / f"thrust-{copies}.ptx"
        renamed = (re.sub(r"_Z|\$str", rf"\g<0>{copy}_", body) for copy in range(copies))
        file.write_text(head + separator + "".join(renamed))
        loader = peers.warpglass("", "run", program=sys.executable)
        seconds, size = map(float, loader.run(str(LOAD_MODULE), str(file)).split())
        figures = (file.stat().st_size / 1e6, seconds * 1e3, size / 1e6)
        row(str(copies), [f"{figure:.1f}" for figure in figures])


def profiling() -> None:
    """`profile` against the plain runs of Oclgrind (small set) and PoCL (full set)"""
    times = race(
        [peers.warpglass("profile --sample off", "profile", "--sample", "off"), peers.oclgrind()],
        "--small",
        "--reps",
        "0",
        rounds=1,
    )
    show_ratio("Oclgrind / Warpglass", times["Oclgrind"], times["profile --sample off"])
    times = race([peers.warpglass("profile", "profile"), peers.pocl()], "--reps", "1", rounds=1)
    show_ratio("Warpglass / PoCL", times["profile"], times["PoCL"])


def sampling() -> None:
    """Sampled against unsampled cycles on the speed set"""
    cycles = []
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "profile.json"
        for mode in ("auto", "off"):
            peers.warpglass("", "profile", "--sample", mode, "--json", str(report)).run(
                "--reps", "0"
            )
            launches = json.loads(report.read_text())["launches"]
            cycles.append({launch["kernel"]: launch["cycles"] for launch in launches})
    sampled, whole = cycles
    row("", list(whole))
    row("difference", [f"{sampled[kernel] / whole[kernel] - 1:+.1%}" for kernel in whole])


def checking() -> None:
    """`check` against Oclgrind's checkers on the small set"""
    times = race(
        [peers.warpglass("check", "check"), peers.oclgrind("--data-races", "--uninitialized")],
        "--small",
        "--reps",
        "0",
        rounds=1,
    )
    show_ratio("Oclgrind / Warpglass", times["Oclgrind"], times["check"])


PARTS: dict[str, Callable[[], None]] = {
    part.__name__: part
    for part in (
        running,
        first_run,
        products,
        scaling,
        engines,
        overheads,
        loading,
        profiling,
        sampling,
        checking,
        checked_workloads,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}")
    for name in parser.parse_args().parts or PARTS:
        if name not in PARTS:
            parser.error(f"{name} is none of {', '.join(PARTS)}")
        print(f"\n{PARTS[name].__doc__}", flush=True)
        PARTS[name]()


if __name__ == "__main__":
    main()
