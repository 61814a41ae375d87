#!/usr/bin/env python3
"""Compare Warpglass's predictions with what a real GPU did, launch by launch.

Each suite is a folder of programs beside this script, with a recording named GPU.csv.
"""

import argparse
import csv
import json
import math
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
# Hues are spread evenly over the suites.
COLOUR = "hsl({:.0f},65%,40%)"


@dataclass
class Launch:
    suite: str
    real: dict[str, str]
    simulated: dict[str, Any]
    measured_ns: float

    @property
    def error(self) -> float:
        return float(self.simulated["time_ns"]) / self.measured_ns - 1

    def total(self, *counters: str) -> float:
        return sum(float(self.real[name]) for name in counters)

    def counter_error(self, *counters: str) -> float:
        real, simulated = self.total(*counters), sum(self.simulated[name] for name in counters)
        return simulated / real - 1 if real else float(simulated != 0)

    @property
    def warps(self) -> float:
        blocks, threads = (math.prod(self.simulated[size]) for size in ("grid", "block"))
        return float(blocks * math.ceil(threads / 32))


def profile_suite(suite: str, options: argparse.Namespace) -> list[Launch]:
    with (HERE / suite / f"{options.gpu}.csv").open() as file:
        rows = list(csv.DictReader(file))
    column = "warm_time_ns" if options.against == "warm" else "time_ns"
    launches = []
    for name in dict.fromkeys(row["program"] for row in rows):
        if options.only and name not in options.only:
            continue
        if name.endswith(".py") and not options.python:
            continue
        program = (
            ["--profile-from-start", "off", options.python, str(HERE / suite / name)]
            if name.endswith(".py")
            else [str(HERE / suite / f"{name}.cu")]
        )
        command = [str(BUILD / "bin/warpglass"), "profile", "--gpu", options.gpu, "--json", "-"]
        command += ["--advice", "estimated"]
        run = subprocess.run(
            [*command, *options.passed, *program], capture_output=True, text=True, check=False
        )
        if run.returncode != 0:
            sys.exit(f"{name} failed with status {run.returncode}:\n{run.stderr}")
        recorded = [row for row in rows if row["program"] == name]
        for real, simulated in zip(recorded, json.loads(run.stdout)["launches"], strict=True):
            launches.append(Launch(suite, real, simulated, float(real[column])))
            print(line_of(launches[-1]), flush=True)
    return launches


DRAM = ("dram_read_bytes", "dram_write_bytes")
HEADER = (
    f"{'kernel':26} {'real us':>8} {'sim us':>8} {'error':>6} {'limiter':8}"
    f" {'instr':>6} {'loads':>6} {'shared':>6} {'dram':>6} {'L1 hit':>6} {'waves':>6}"
)


def has_dram_traffic(launch: Launch) -> bool:
    return launch.total(*DRAM) > 1e6


def uses_shared_memory(launch: Launch) -> bool:
    return launch.total("shared_wavefronts") > 20 * launch.warps


def line_of(launch: Launch) -> str:
    def cell(is_shown: bool, *counters: str) -> str:
        return f"{launch.counter_error(*counters):+6.0%}" if is_shown else " " * 6

    def points(counter: str) -> str:
        return f"{launch.simulated[counter] - launch.total(counter):+6.0f}"

    return (
        f"{launch.real['kernel'][:26]:26} {launch.measured_ns / 1e3:8.1f}"
        f" {launch.simulated['time_ns'] / 1e3:8.1f} {launch.error:+6.0%}"
        f" {launch.simulated['limiter']:8} {cell(True, 'sass_warp_instructions')}"
        f" {cell(True, 'global_load_sectors')}"
        f" {cell(uses_shared_memory(launch), 'shared_wavefronts')}"
        f" {cell(has_dram_traffic(launch), *DRAM)}"
        f" {points('l1_hit_pct')} {points('achieved_occupancy_pct')}"
        f"{' sampled' * launch.simulated['sampled']}"
    ).rstrip()


SUMMARY_HEADER = """
| Suite | Launches | Error of time | Within 25% | Instructions | DRAM bytes | L1 hits | L2 hits |
|---|--:|--:|--:|--:|--:|--:|--:|"""


def summary_of(suite: str, launches: list[Launch]) -> str:
    """A row of the table in docs/accuracy.md."""

    def mean_error(counts: Callable[[Launch], bool], *counters: str) -> str:
        errors = [abs(each.counter_error(*counters)) for each in launches if counts(each)]
        return f"{statistics.mean(errors):.1%}" if errors else "-"

    def mean_points(rate: str) -> str:
        points = [abs(each.simulated[rate] - each.total(rate)) for each in launches]
        return f"{statistics.mean(points):.1f}"

    errors = [abs(launch.error) for launch in launches]
    return (
        f"| {suite} | {len(launches)} | {statistics.mean(errors):.1%}"
        f" | {statistics.mean(error <= 0.25 for error in errors):.0%}"
        f" | {mean_error(lambda _: True, 'sass_warp_instructions')}"
        f" | {mean_error(has_dram_traffic, *DRAM)}"
        f" | {mean_points('l1_hit_pct')} | {mean_points('l2_hit_pct')} |"
    )


def plot(suites: dict[str, list[Launch]]) -> str:
    """Predicted against measured time on logarithmic axes, from 1 to 1000 microseconds."""
    margin, size = 60, 420

    def x_of(ns: float) -> float:
        return margin + size * math.log10(ns / 1e3) / 3

    def y_of(ns: float) -> float:
        return margin + size + 20 - x_of(ns)

    def line(x0: float, y0: float, x1: float, y1: float, colour: str) -> str:
        points = f"{x_of(x0):.1f},{y_of(y0):.1f} {x_of(x1):.1f},{y_of(y1):.1f}"
        return f'<polyline points="{points}" stroke="{colour}"/>'

    def text(x: float, y: float, words: str, more: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="middle" {more}>{words}</text>'

    parts = ['<rect width="500" height="490" fill="white"/>']
    for tick in (1e3, 1e4, 1e5, 1e6):
        parts += [line(tick, 1e3, tick, 1e6, "#eee"), line(1e3, tick, 1e6, tick, "#eee")]
        label = f"{tick / 1e3:.0f}"
        parts += [text(x_of(tick), 458, label), text(40, y_of(tick) + 4, label)]
    parts += [line(1e3, 1e3, 1e6, 1e6, "#444")]
    parts += [line(1e3, 1.25e3, 8e5, 1e6, "#bbb"), line(1e3 / 0.75, 1e3, 1e6, 7.5e5, "#bbb")]
    parts += [text(270, 480, "measured (µs); the grey lines are 25% off")]
    parts += [text(-230, 16, "predicted (µs)", 'transform="rotate(-90)"')]
    for row, (suite, launches) in enumerate(suites.items()):
        colour = COLOUR.format(360 * row / len(suites))
        parts.append(text(120, 40 + 18 * row, suite, f'fill="{colour}"'))
        for launch in launches:
            x, y = x_of(launch.measured_ns), y_of(launch.simulated["time_ns"])
            parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}" opacity=".7"/>')
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 500 490" font-size="13"'
    return "\n".join([head + ' font-family="sans-serif">', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `profile`.")
    parser.add_argument("--suites", nargs="+", help="default: all but micro")
    parser.add_argument("--only", nargs="+", metavar="PROGRAM")
    parser.add_argument("--gpu", default="h100")
    parser.add_argument("--python", help="one with PyTorch and Triton, for the programs in Python")
    parser.add_argument("--against", choices=["cold", "warm"], default="cold")
    parser.add_argument("--plot", type=Path, default=BUILD / "accuracy.svg")
    options, passed = parser.parse_known_args()
    options.passed = passed
    recorded = sorted(path.parent.name for path in HERE.glob(f"*/{options.gpu}.csv"))
    names = options.suites or [name for name in recorded if name != "micro"]
    if not names or not set(names) <= set(recorded):
        sys.exit(f"the suites recorded on {options.gpu} are: {', '.join(recorded) or 'none'}")
    print(HEADER)
    suites = {name: launches for name in names if (launches := profile_suite(name, options))}
    print(SUMMARY_HEADER)
    for name, launches in suites.items():
        print(summary_of(f"`{name}`", launches))
    print(summary_of("All", [launch for launches in suites.values() for launch in launches]))
    everything = [launch.simulated for launches in suites.values() for launch in launches]
    listed = statistics.mean(launch["code"] == "listing" for launch in everything)
    print(f"\n{listed:.0%} were timed from a listing.")
    options.plot.write_text(plot(suites))


if __name__ == "__main__":
    main()
