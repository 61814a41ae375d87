"""Lists the functions and statuses of NVIDIA's libraries, for the build to include.

Usage: list_api_names.py TOOLKIT_HEADERS API_SOURCES OUTPUT_FOLDER

A library exports every function that its header declares, so that any program links. Those that
only an older toolkit declares are known from the bindings, which give their names as strings.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

PER_THREAD_SUFFIX = r"(\w+)\s+__CUDA(?:RT)?_API_PT(SZ|DS)\((\w+)\)"
INTERNAL_RUNTIME_NAMES = {"__cudaLaunchKernel_ptsz", "__cudaRegisterHostVar"}


def write(path: Path, lines: Iterable[str]) -> None:
    """Leaves an unchanged file alone, so that nothing is rebuilt for it."""
    text = "".join(line + "\n" for line in lines)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def write_names(path: Path, names: Iterable[str]) -> None:
    write(path, (f"WARPGLASS_NAME({name})" for name in sorted(set(names))))


def per_thread_names(header: str) -> set[str]:
    return {f"{name}_pt{kind.lower()}" for _, kind, name in re.findall(PER_THREAD_SUFFIX, header)}


def driver_revisions(typedefs: str) -> list[tuple[str, int, str]]:
    """Each function, the version that revised it, and the symbol of that revision."""
    versions = defaultdict(set)
    for function, version in re.findall(r"PFN_(cu\w+?)_v(\d{4,5})\)", typedefs):
        versions[function].add(int(version))
    return [
        (function, version, function + (f"_v{number}" if number > 1 else ""))
        for function in sorted(versions)
        for number, version in enumerate(sorted(versions[function]), start=1)
    ]


def main(headers: Path, sources: Path, output: Path) -> None:
    def header(name: str) -> str:
        return (headers / name).read_text(errors="replace")

    bindings = "".join(path.read_text() for path in sources.rglob("*.cpp"))

    def bound(prefix: str) -> set[str]:
        return set(re.findall(rf'"({prefix}[A-Z]\w+)(?:@\d+)?"[,)]', bindings))

    output.mkdir(parents=True, exist_ok=True)
    driver = header("cuda.h")
    profiler = "PFN_cuProfilerStart_v4000) PFN_cuProfilerStop_v4000)"
    revisions = driver_revisions(header("cudaTypedefs.h") + profiler)
    write(
        output / "driver_revisions.inc",
        ("WARPGLASS_REVISION(%s, %d, %s)" % r for r in revisions),
    )
    write_names(
        output / "driver_names.inc",
        {symbol for _, _, symbol in revisions}
        | set(re.findall(r"CUresult\s+CUDAAPI\s+(cu\w+)\s*\(", driver))
        | per_thread_names(driver)
        | bound("cu"),
    )
    write_names(
        output / "driver_statuses.inc",
        re.findall(r"\b(CUDA_(?:SUCCESS|ERROR_\w+))\s+=", driver),
    )

    runtime = header("cuda_runtime_api.h")
    older = bound("(?:__)?cuda") - {"cudaError"}
    write_names(
        output / "runtime_names.inc",
        set(re.findall(r"CUDARTAPI\s+(cuda\w+)\s*\(", runtime))
        | per_thread_names(runtime)
        | older
        | {name + "_ptsz" for name in older if re.fullmatch(r"cuda(Stream|Mem).*_v\d", name)}
        | INTERNAL_RUNTIME_NAMES,
    )
    write_names(
        output / "runtime_statuses.inc",
        re.findall(r"\b(cuda(?:Success|Error\w+))\s+=\s+\d", header("driver_types.h")),
    )

    blas_function = r"CUBLASWINAPI\s+(cublas\w+)\s*\("
    write_names(output / "blas_names.inc", re.findall(blas_function, header("cublas_api.h")))
    write_names(output / "blas_lt_names.inc", re.findall(blas_function, header("cublasLt.h")))
    # A toolkit may lack these libraries' headers.
    for names in (sources / "stand_in/names").glob("*.txt"):
        write_names(output / f"{names.stem}_names.inc", names.read_text().split())
    write_names(output / "management_names.inc", bound("nvml"))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
