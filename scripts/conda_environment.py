"""Installs packages of conda-forge into a folder, unless they are there.

Usage: conda_environment.py FOLDER SPEC...
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(folder: Path, specs: list[str]) -> None:
    stamp = folder / "specs.txt"
    if stamp.exists() and stamp.read_text().splitlines() == specs:
        return
    print(f"Installing {', '.join(specs)} into {folder}", flush=True)
    machine = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, target_prefix=folder, show_progress=False)
    stamp.write_text("\n".join(specs))


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).absolute(), sys.argv[2:]))
    # rattler's threads may still call into Python, which crashes if that is shutting down.
    os._exit(0)
