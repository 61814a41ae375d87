"""Runs every legal case on a real GPU, and saves all that it wrote in one archive a family.

    python3 record.py FOLDER [FAMILY...]

It needs ptxas and a GPU of compute capability 9.0. `answers.py FOLDER` then makes the test data.
"""

import multiprocessing
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from answers import write_archive
from case import Case, module_text
from driver import DriverError, Gpu
from forms import FAMILIES, candidates

Assembled = list[tuple[Case, bytes]]


def assemble(case: Case) -> bytes | None:
    """The cubin, or None if the case is not legal PTX.

    Each is assembled alone because, after one error, ptxas also rejects some legal instructions.
    """
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "case.ptx"), Path(folder, "case.cubin")
        source.write_text(module_text([case]))
        command = ["ptxas", "-arch=sm_90a", str(source), "-o", str(cubin)]
        result = subprocess.run(command, capture_output=True, check=False)
        return cubin.read_bytes() if result.returncode == 0 else None


def run_until_fault(cases: Assembled) -> list[bytes | None]:
    """A fault ruins the process's context, so the caller goes on in a new process."""
    gpu = Gpu()
    answers: list[bytes | None] = []
    for case, cubin in cases:
        try:
            answers.append(gpu.run(gpu.load(cubin), 0, case))
        except DriverError as error:
            print(f"{case.name}: {error}", flush=True)
            answers.append(None)
            if gpu.has_faulted():
                break
    return answers


def record(cases: Assembled, archive: Path) -> None:
    answers: list[bytes | None] = []
    while len(answers) < len(cases):
        with multiprocessing.Pool(1) as fresh:
            answers += fresh.apply(run_until_fault, (cases[len(answers) :],))
    written = {
        case.name: answer for (case, _), answer in zip(cases, answers, strict=True) if answer
    }
    write_archive(archive, written)
    print(f"{archive.stem}: {len(written)} of {len(cases)} cases", flush=True)


def legal_cases(family: str) -> Assembled:
    cases = candidates(family)
    with ThreadPoolExecutor() as pool:
        cubins = list(pool.map(assemble, cases))
    return [(case, cubin) for case, cubin in zip(cases, cubins, strict=True) if cubin]


def main(folder: Path, families: list[str]) -> None:
    with ProcessPoolExecutor() as pool:
        recordings = [
            pool.submit(record, legal_cases(family), folder / f"{family}.xz")
            for family in families or FAMILIES
        ]
        for recording in recordings:
            recording.result()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
