"""Builds the wheel and the tarball, which need only glibc 2.28, into build/packages.

The compiler, an old C library and most other libraries come from conda-forge. The few that it lacks
are Debian's: headers, data, and one small library in plain C.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build/wheel"
TOOLS = WORK / "tools"
DEBIAN = WORK / "debian"
PACKAGES = ROOT / "build/packages"
PLATFORM = "manylinux_2_28_x86_64"
TRIPLE = "x86_64-conda-linux-gnu"

CONDA_PACKAGES = """gxx_linux-64=14 sysroot_linux-64=2.28 llvmdev=19 clangdev=19 cli11=2 embree=4
    fmt=10 libcapstone=5 lz4-c-static lz4-c nlohmann_json=3 ocl-icd openblas opencl-headers
    tomlplusplus=3 xxhash zlib zstd-static""".split()  # noqa: SIM905
DEBIAN_FILES = {
    "libclc-19": [],
    "libjs-chart.js": [],
    "libkissfft-dev": ["include/kissfft"],
    "libmodpbase64-dev": ["include/modp_b64.h", "lib/x86_64-linux-gnu/libmodpbase64.so*"],
    "libstb-dev": ["include/stb"],
    "libtinygltf-dev": ["include/tiny_gltf.h"],
}
# Those of conda-forge's packages of which some part ends up in the wheel.
SHIPPED = """clangdev cli11 embree fmt libcapstone libgcc libgfortran5 libstdcxx llvmdev
    lz4-c-static nlohmann_json ocl-icd openblas tbb tomlplusplus xxhash zlib zstd-static
    """.split()  # noqa: SIM905
LIBRARIES = "prefix/lib/warpglass"
EMBREE = "libembree4.so.4"


def run(*words: object, **environment: str) -> None:
    subprocess.run([str(word) for word in words], check=True, env=os.environ | environment)


def gather_debian_files() -> None:
    """They are set apart, so that nothing else of this machine's gets into the build."""
    shutil.rmtree(DEBIAN, ignore_errors=True)
    for patterns in DEBIAN_FILES.values():
        for file in (file for pattern in patterns for file in Path("/usr").glob(pattern)):
            link = DEBIAN / file.relative_to("/usr").parts[0] / file.name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)


def gather_licences() -> None:
    licences = WORK / "cmake/share/warpglass/licences"
    shutil.rmtree(licences, ignore_errors=True)
    records = [json.loads(file.read_text()) for file in TOOLS.glob("conda-meta/*.json")]
    folders = {record["name"]: Path(record["extracted_package_dir"]) for record in records}
    for name in SHIPPED:
        texts = folders[name] / "info/licenses"
        if not texts.exists():  # GCC's libraries install theirs.
            texts = folders[name] / "share/licenses"
        shutil.copytree(texts, licences / name)
    shutil.copytree("/usr/share/common-licenses", licences / "common-licenses")
    for name in DEBIAN_FILES:
        (licences / name).mkdir()
        shutil.copy(f"/usr/share/doc/{name}/copyright", licences / name)


def build(folder: Path) -> Path:
    settings = {
        "WARPGLASS_PORTABLE": "ON",
        "CMAKE_C_COMPILER": TOOLS / f"bin/{TRIPLE}-gcc",
        "CMAKE_CXX_COMPILER": TOOLS / f"bin/{TRIPLE}-g++",
        "CMAKE_PREFIX_PATH": f"{TOOLS};{DEBIAN}",
        "CMAKE_CXX_FLAGS": f"-isystem {TOOLS}/include -isystem {DEBIAN}/include"
        f" -isystem {DEBIAN}/include/stb -isystem {TOOLS}/include/nlohmann",
        "LLVM_CONFIG": TOOLS / "bin/llvm-config",
        "CLANG": TOOLS / "bin/clang++",
    }
    options = [f"--config-settings=cmake.define.{key}={value}" for key, value in settings.items()]
    options.append(f"--config-settings=build-dir={WORK}/cmake")
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--verbose"]
    run(*pip, *options, "--wheel-dir", folder, ROOT, LDFLAGS=f"-L{TOOLS}/lib")
    return next(folder.glob("*.whl"))


def repair(wheel: Path, folder: Path) -> Path:
    """Brings the libraries along inside the prefix, so that the tarball has them too.

    Returns the wheel's contents, unpacked.
    """
    options = ["--plat", PLATFORM, "--only-plat", "--lib-sdir", f"/{LIBRARIES}/third-party"]
    options += ["--exclude", EMBREE, "--wheel-dir", str(folder)]
    run(
        "auditwheel",
        "repair",
        *options,
        wheel,
        AUDITWHEEL_LD_LIBRARY_PATH=f"{TOOLS}/lib:{DEBIAN}/lib",
    )
    run("wheel", "unpack", "--dest", folder / "unpacked", *folder.glob("*.whl"))
    return next((folder / "unpacked").iterdir())


def add_embree(libraries: Path) -> None:
    """It needs a newer libstdc++ than old systems have, which auditwheel will not bring along.

    Only the command line loads it, so it meets no library of a program's.
    """
    for name in (EMBREE, "libtbb.so.12", "libstdc++.so.6"):
        run("strip", "-o", libraries / "third-party" / name, TOOLS / "lib" / name)
    run("patchelf", "--set-rpath", "$ORIGIN/third-party", libraries / "libwarpglass_embree.so")


def make_tarball(unpacked: Path, folder: Path) -> Path:
    prefix = (unpacked / "warpglass/prefix").rename(folder / "prefix")
    module = prefix / "share/warpglass/python"
    module.mkdir()
    for part in [unpacked / "warpglass", *unpacked.glob("*.dist-info")]:
        part.rename(module / part.name)
    name = f"{unpacked.name}-linux-x86_64"
    with tarfile.open(folder / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(prefix, name)
    return folder / f"{name}.tar.gz"


def main() -> None:
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run(sys.executable, ROOT / "scripts/conda_environment.py", TOOLS, *CONDA_PACKAGES)
    gather_debian_files()
    gather_licences()
    PACKAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        scratch = Path(name)
        unpacked = repair(build(scratch / "built"), scratch / "repaired")
        add_embree(unpacked / "warpglass" / LIBRARIES)
        run("wheel", "pack", "--dest-dir", scratch, unpacked)
        for package in (*scratch.glob("*.whl"), make_tarball(unpacked, scratch)):
            print(package.replace(PACKAGES / package.name))


if __name__ == "__main__":
    main()
