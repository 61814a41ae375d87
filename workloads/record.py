#!/usr/bin/env python3
"""Record what a real NVIDIA GPU does with folders of programs: one CSV row per kernel launch.

usage: record.py OUT_FOLDER FOLDER...      (needs the GPU, nvcc and Nsight Compute)

Each folder's rows go to OUT_FOLDER/NAME.csv. time_ns and cycles are medians of five runs with the
caches flushed before each kernel and the clocks left alone; spread is (max - min) / median of those
times; warm_time_ns is one run without the flush. All the programs are loaded into one process, so
that Nsight Compute starts 7 times, not 7 times a program.
"""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from pathlib import Path

Launch = dict[str, str]
RUNS = 5
TIME, CYCLES = "gpu__time_duration.sum", "gpc__cycles_elapsed.max"
COUNTERS = {
    "registers": "launch__registers_per_thread",
    "sass_warp_instructions": "smsp__inst_executed.sum",
    "achieved_occupancy_pct": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global_store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "shared_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
    "shared_bank_conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    "l1_hit_pct": "l1tex__t_sector_hit_rate.pct",
    "l2_hit_pct": "lts__t_sector_hit_rate.pct",
    "dram_read_bytes": "dram__bytes_read.sum",
    "dram_write_bytes": "dram__bytes_write.sum",
}
NVCC = ["nvcc", "-O2", "-std=c++17", "-arch=sm_90"]
DRIVER = """
#include <dlfcn.h>
#include <cstdlib>
#include <cstring>
__global__ void next_program() {}
int main() {
  for (char* path = strtok(getenv("PROGRAMS"), ":"); path; path = strtok(nullptr, ":")) {
    next_program<<<1, 1>>>();
    if (reinterpret_cast<int (*)()>(dlsym(dlopen(path, RTLD_NOW), "main"))() != 0) return 1;
  }
}
"""


def build(source: Path, scratch: Path) -> Path | None:
    """The program as a shared library, if it compiles."""
    library = scratch / f"{source.parent.name}-{source.stem}.so"
    command = [*NVCC, "-shared", "-Xcompiler", "-fPIC", str(source), "-o", str(library)]
    if "hopper.h" in source.read_text():
        command[command.index("-arch=sm_90")] = "-arch=sm_90a"
    return library if subprocess.run(command, check=False).returncode == 0 else None


def build_driver(scratch: Path) -> Path:
    """An executable that runs the main of each library in $PROGRAMS after a marker launch."""
    source = scratch / "all.cu"
    source.write_text(DRIVER)
    subprocess.run([*NVCC, str(source), "-o", str(scratch / "all"), "-ldl"], check=True)
    return scratch / "all"


def passes(driver: Path, library: Path | None) -> bool:
    if library is None:
        return False
    environment = {**os.environ, "PROGRAMS": str(library)}
    return subprocess.run([driver], env=environment, check=False).returncode == 0


def profile(program: list[str], cache_control: str, metrics: list[str]) -> list[Launch]:
    command = ["ncu", "--clock-control", "none", "--cache-control", cache_control]
    command += ["--csv", "--page", "raw", "--print-units", "base", "--metrics", ",".join(metrics)]
    output = subprocess.run([*command, *program], capture_output=True, text=True, check=True).stdout
    # The first row holds the units.
    return list(csv.DictReader(line for line in output.splitlines() if line.startswith('"')))[1:]


def number(launch: Launch, metric: str) -> float:
    return float(launch[metric].replace(",", ""))


def row_of(counters: Launch, cold: list[Launch], warm: Launch) -> dict[str, object]:
    times = [number(launch, TIME) for launch in cold]
    return {
        "kernel": counters["Kernel Name"].split("(")[0].split("<")[0].split()[-1],
        "grid": counters["Grid Size"],
        "block": counters["Block Size"],
        "time_ns": round(statistics.median(times)),
        "spread": round((max(times) - min(times)) / statistics.median(times), 3),
        "cycles": round(statistics.median(number(launch, CYCLES) for launch in cold)),
        "warm_time_ns": round(number(warm, TIME)),
        **{name: f"{number(counters, metric):.12g}" for name, metric in COUNTERS.items()},
    }


def record(binary: Path, sources: list[Path]) -> dict[str, list[dict[str, object]]]:
    """Rows by the name of their program's folder."""
    program = [str(binary)]
    cold = [profile(program, "all", [TIME, CYCLES]) for _ in range(RUNS)]
    warm = profile(program, "none", [TIME])
    tables: dict[str, list[dict[str, object]]] = {}
    remaining = iter(sources)
    source, first = sources[0], 0
    for index, counters in enumerate(profile(program, "all", list(COUNTERS.values()))):
        if counters["Kernel Name"].startswith("next_program"):
            source, first = next(remaining), index + 1
            continue
        row = row_of(counters, [run[index] for run in cold], warm[index])
        place = {"program": source.stem, "launch": index - first}
        tables.setdefault(source.parent.name, []).append({**place, **row})
    return tables


def record_script(script: Path) -> list[dict[str, object]]:
    """Python starts slowly under Nsight Compute, so a script is run only once, with cold caches."""
    program = ["--profile-from-start", "off", sys.executable, str(script)]
    return [
        {"program": script.name, "launch": index, **row_of(launch, [launch], launch)}
        for index, launch in enumerate(profile(program, "all", [TIME, CYCLES, *COUNTERS.values()]))
    ]


def main(out: Path, folders: list[Path]) -> int:
    sources = [source for folder in folders for source in sorted(folder.resolve().glob("*.cu"))]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        driver = pool.submit(build_driver, Path(name))
        built = list(pool.map(lambda source: build(source, Path(name)), sources))
        passed = list(pool.map(lambda library: passes(driver.result(), library), built))
        os.environ["PROGRAMS"] = ":".join(str(library) for library in compress(built, passed))
        tables = record(driver.result(), list(compress(sources, passed)))
    for script in (
        script for folder in folders for script in sorted(folder.resolve().glob("*.py"))
    ):
        tables.setdefault(script.parent.name, []).extend(record_script(script))
    for folder, rows in tables.items():
        with (out / f"{folder}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), [Path(folder) for folder in sys.argv[2:]]))
