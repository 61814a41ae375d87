"""Checks that Warpglass answers every case as an H100 did, on each of this host's vector paths.

    warpglass run python3 compare.py [FAMILY...]

Options of `warpglass run` apply as they would to any program. With `--engine native`, give this
script `--native`, which leaves out the portable path.
"""

import argparse
import multiprocessing
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

import answers
import values
from case import Case, module_text
from driver import DriverError, Gpu
from forms import FAMILIES, candidates

# With the flag of a processor that has it.
VECTOR_PATHS = {"portable": None, "avx2": "avx2", "avx512": "avx512vl"}
CASES_PER_MODULE = 100
# PTX's bounds on the error of tanh.approx: relative for f32, and absolute for the halves.
TANH_BOUNDS = {"f32": 2**-11, "f16": 2**-10.987, "bf16": 2**-8}
LEVEL_BOUND = 2 / 256


def numbers(kind: str, answer: bytes) -> list[float]:
    if kind == "bf16":
        answer = b"".join(b"\0\0" + answer[i : i + 2] for i in range(0, len(answer), 2))
    return [number for (number,) in struct.iter_unpack("<e" if kind == "f16" else "<f", answer)]


def is_within_bounds(case: Case, answer: bytes, expected: bytes) -> bool:
    kind, _ = values.unpack(case.outputs[0])
    for ours, theirs in zip(numbers(kind, answer), numbers(kind, expected), strict=True):
        bound = (
            LEVEL_BOUND if case.image else TANH_BOUNDS[kind] * (abs(theirs) if kind == "f32" else 1)
        )
        if str(ours) != str(theirs) and not abs(ours - theirs) <= bound:
            return False
    return True


def recorded_cases(family: str) -> list[Case]:
    """Fails if the H100 answered a case that the generator no longer makes."""
    by_name = {case.name: case for case in candidates(family)}
    return [by_name[name] for name in answers.committed(family)]


def failures(gpu: Gpu, family: str, cases: list[Case]) -> Iterator[str]:
    expected = answers.committed(family)
    for start in range(0, len(cases), CASES_PER_MODULE):
        group = cases[start : start + CASES_PER_MODULE]
        module = gpu.load(module_text(group).encode())
        for index, case in enumerate(group):
            try:
                answer = gpu.run(module, index, case)
            except DriverError as error:
                yield f"{case.name}: {error}"
                continue
            if family in answers.APPROXIMATE_FAMILIES:
                is_right = is_within_bounds(case, answer, expected[case.name])
            else:
                is_right = answers.digest(answer) == expected[case.name]
            if not is_right:
                yield f"{case.name}: differs from the H100"


def check_path(path: str, cases: dict[str, list[Case]]) -> None:
    os.environ["WARPGLASS_VECTOR_PATH"] = path
    gpu = Gpu()
    found = [failure for family in cases for failure in failures(gpu, family, cases[family])]
    total = sum(map(len, cases.values()))
    print(*found, f"{path}: {total - len(found)} of {total} cases agree", sep="\n")
    sys.exit(1 if found else 0)


def host_paths() -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    return [path for path, flag in VECTOR_PATHS.items() if flag is None or flag in flags]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--native", action="store_true", help="leave out the portable path")
    parser.add_argument("--every", type=int, default=1, help="check only every Nth case")
    parser.add_argument("--widest", action="store_true", help="take only the widest path")
    options = parser.parse_args()
    cases = {family: recorded_cases(family)[:: options.every] for family in options.families}
    for family in cases.values():
        for case in family:
            case.input_bytes()  # Cached, so that the forks below share the work.
    # A process keeps to one vector path.
    fork = multiprocessing.get_context("fork")
    statuses = []
    for path in host_paths()[-1 if options.widest else int(options.native) :]:
        process = fork.Process(target=check_path, args=(path, cases))
        process.start()
        process.join()
        statuses.append(process.exitcode)
    sys.exit(1 if any(statuses) else 0)


if __name__ == "__main__":
    main()
