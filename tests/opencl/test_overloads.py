"""Every built-in function that clang's own header declares for OpenCL C 1.2 has a definition."""

import re
from pathlib import Path

from harness import BUILD, execute, warpglass

CLANG = ["clang-19", "-x", "cl", "-cl-std=CL1.2", "--target=nvptx64-nvidia-nvcl", "-nogpulib"]
DECLARATION = re.compile(r"^[^()#;]+? (\w+) ?\(([^()]*)\);$")
PARAMETER_NAME = re.compile(
    r"(?<=[ *])(?!\w+_t$|(half|float|double|u?(char|short|int|long))\d*$)\w+$"
)


def declarations(extensions: str) -> list[tuple[str, list[str]]]:
    header = execute(
        *CLANG,
        "-Xclang",
        extensions,
        "-cl-no-stdinc",
        "-include",
        "opencl-c.h",
        "-E",
        "-P",
        "-",
        input="",
    ).stdout
    found = []
    for line in header.splitlines():
        if "overloadable" not in line:
            continue
        plain = " ".join(re.sub(r"__attribute__\(\(\w+\)\)", " ", line).split())
        name, parameters = DECLARATION.match(plain).groups()
        found.append((name, [] if parameters in ("", "void") else parameters.split(",")))
    return found


def caller(number: int, name: str, parameters: list[str]) -> str:
    """A function that passes its own arguments on. The header names only some parameters."""
    types = [PARAMETER_NAME.sub("", parameter.strip()) for parameter in parameters]
    own = ", ".join(f"{type_} a{i}" for i, type_ in enumerate(types))
    passed = ", ".join(f"a{i}" for i in range(len(types)))
    return f"void call{number}({own or 'void'}) {{ (void){name}({passed}); }}\n"


def test_every_overload_links(tmp_path):
    listing = warpglass("run", "clinfo", "--raw", "--prop", "CL_DEVICE_EXTENSIONS").stdout
    offered = sorted(set(re.findall(r"\bcl_khr_\w+", listing)))
    assert "cl_khr_fp64" in offered
    extensions = "-cl-ext=-all," + ",".join("+" + name for name in offered)
    overloads = declarations(extensions)
    assert len(overloads) > 10_000
    source = "".join(f"#pragma OPENCL EXTENSION {name} : enable\n" for name in offered)
    source += "".join(caller(number, *overload) for number, overload in enumerate(overloads))
    program = tmp_path / "program.bc"
    execute(
        *CLANG,
        "-Xclang",
        extensions,
        "-w",
        "-O0",
        "-c",
        "-emit-llvm",
        "-o",
        program,
        "-",
        input=source,
    )

    # In the order in which the driver links them.
    libclc = re.search(
        r"^LIBCLC:FILEPATH=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE
    )[1]
    libraries = [BUILD / "lib/warpglass/opencl-builtins.bc", Path(libclc)]
    linked = tmp_path / "linked.bc"
    execute(
        "llvm-link-19", "--only-needed", "--suppress-warnings", program, *libraries, "-o", linked
    )
    undefined = execute("llvm-nm-19", "--undefined-only", "--demangle", "-j", linked).stdout
    assert undefined.splitlines() == []
