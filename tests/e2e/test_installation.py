"""The Debian package and `make install` work anywhere, for an ordinary user."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT, execute, opencl_host, warpglass

NOBODY = 65534


def from_deb(folder):
    execute("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", folder / "made")
    (package,) = folder.glob("made/*.deb")
    assert "libfmt" in execute("dpkg-deb", "--field", package, "Depends").stdout
    execute("dpkg-deb", "--extract", package, folder)
    return folder / "usr"


def from_prefix(folder):
    execute("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.mark.parametrize("install", [from_deb, from_prefix])
def test_installed_program_works(install):
    with tempfile.TemporaryDirectory(prefix="with space ") as name:
        folder = Path(name)
        prefix = install(folder)
        folder.chmod(0o777)
        for binary in [prefix / "bin/warpglass", *prefix.glob("lib/warpglass/*.so*")]:
            assert str(BUILD) not in execute("readelf", "--dynamic", binary).stdout
        assert "\\-\\-timeout" in (prefix / "share/man/man1/warpglass.1").read_text()
        completion = prefix / "share/bash-completion/completions/warpglass"
        complete = """source "$0"; COMP_WORDS=(warpglass run --timeo); COMP_CWORD=2
            _warpglass; echo $COMPREPLY"""
        assert execute("bash", "-c", complete, completion).stdout == "--timeout\n"

        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        options = {
            "cwd": folder,
            "env": {"HOME": folder, "WARPGLASS_CACHE": folder / "cache"},
            **user,
        }
        shutil.copy(ROOT / "lessons/banks.cu", folder / "my banks.cu")
        for command in (["run"], ["check"], ["profile", "--html", "my report.html"]):
            assert (
                "back as it was"
                in execute(prefix / "bin/warpglass", *command, "my banks.cu", **options).stdout
            )
        assert (folder / "my report.html").stat().st_size > 0

        shutil.copy(opencl_host(), folder / "my host")
        shutil.copy(ROOT / "tests/check/twins/opencl.cl", folder / "my kernels.cl")
        for command, status, words in (
            ("run", 0, ""),
            ("check", 1, "race"),
            ("profile", 0, "Limiter"),
        ):
            program = ["./my host", "my kernels.cl", "missing_barrier", "bug"]
            result = execute(prefix / "bin/warpglass", command, *program, status=status, **options)
            assert words in result.stderr


def test_the_cmake_package_adds_tests(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(user NONE)
        find_package(Warpglass REQUIRED)
        enable_testing()
        warpglass_add_test(NAME racy COMMAND {ROOT}/tests/e2e/released/race.cu)
        warpglass_add_test(NAME same BASELINE "old times.json" COMMAND {ROOT}/lessons/banks.cu)
        warpglass_add_test(NAME words MODE run COMMAND sh -c "true; exit $#" "[" "")
        warpglass_add_test(NAME slower BASELINE "old times.json" OPTIONS --set units=2
                           COMMAND {ROOT}/lessons/banks.cu)""")
    warpglass("profile", "--json", tmp_path / "old times.json", ROOT / "lessons/banks.cu")
    execute("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={BUILD}")
    said = execute("ctest", "--test-dir", tmp_path / "build", status=8).stdout
    assert re.findall(r"(\w+) \(Failed\)", said) == ["racy", "words", "slower"]


def test_without_apt_the_build_names_what_is_missing(tmp_path):
    for program in ("bash", "dirname", "g++", "cmake", "python3", "llvm-config-19", "clang++-19"):
        (tmp_path / program).symlink_to(shutil.which(program))
    said = execute(ROOT / "scripts/setup.sh", "build", env={"PATH": tmp_path}, status=1).stderr
    assert said.splitlines()[1:] == ["  ninja, which Debian has in ninja-build"]
