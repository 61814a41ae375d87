"""A .cu file is built again whenever that could give another program, and only then."""

import shutil

import pytest
from harness import error_of, execute, processes_in, warpglass

MAIN = """#include <cstdio>
#include "value.h"
#if __has_include("extra.h")
#include "extra.h"
#endif
#ifndef EXTRA
#define EXTRA 0
#endif
int linked();
int main() { std::printf("%d %d %d", VALUE, EXTRA, linked()); }
"""


class Project:
    """Its nvcc counts the builds, and runs the file `during` at the end of each."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {"WARPGLASS_CACHE": folder / "cache", "WARPGLASS_NVCC": folder / "nvcc"}
        self.flags = "-Inear -Ifar -Lnear -Lfar -llinked"
        self.write("main.cu", MAIN)
        self.write("far/value.h", "#define VALUE 1")
        self.write_library("far", 1)
        self.write("during", "")
        script = f'{shutil.which("nvcc")} "$@" || exit; [ $# = 1 ] || (echo >>builds; . ./during)'
        self.write("nvcc", f"#!/bin/sh\n{script}").chmod(0o755)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text + "\n")
        return path

    def write_library(self, folder, value):
        self.write(f"{folder}/linked.cpp", f"int linked() {{ return {value}; }}")
        execute(
            "sh", "-c", "g++ -c linked.cpp && ar rc liblinked.a linked.o", cwd=self.folder / folder
        )

    def run(self, *options, **more):
        command = ["run", *options, "--nvcc-flags", self.flags, "main.cu"]
        return warpglass(*command, cwd=self.folder, env=self.environment, **more)

    def builds(self):
        return len((self.folder / "builds").read_text())


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "with space"
    folder.mkdir()
    return Project(folder)


def test_every_input_is_followed(project):
    assert project.run().stdout == "1 0 1"
    project.write("report.json", "what is no input")
    assert (project.run().stdout, project.builds()) == ("1 0 1", 1)
    project.write("near/value.h", "#define VALUE 2")
    assert project.run().stdout == "2 0 1", "a header in a new folder hides another"
    project.write("far/extra.h", "#define EXTRA 3")
    assert project.run().stdout == "2 3 1", "a header that was only asked about appears"
    project.write_library("far", 4)
    assert project.run().stdout == "2 3 4", "a library changes"
    project.write_library("near", 5)
    assert project.run().stdout == "2 3 5", "a library hides another"


def test_the_compilers_variables_are_followed(project):
    for value in (1, 2):
        project.write(f"{value}/extra.h", f"#define EXTRA {value}")
        project.environment["CPLUS_INCLUDE_PATH"] = project.folder / str(value)
        assert project.run().stdout == f"1 {value} 1"


def test_a_file_saved_during_the_build_is_built_next_time(project):
    project.write("during", "grep -q 2 far/value.h || echo '#define VALUE 2' >far/value.h")
    assert [project.run().stdout for _ in range(2)] == ["1 0 1", "2 0 1"]


def test_a_damaged_entry_is_built_again(project):
    project.run()
    for builds, name in enumerate(["main", ".inputs"], start=2):
        (file,) = project.folder.glob(f"cache/programs-*/*/{name}")
        file.write_bytes(file.read_bytes()[:1000])
        assert (project.run().stdout, project.builds()) == ("1 0 1", builds)


def test_the_cache_is_bounded(project):
    project.environment["WARPGLASS_CACHE_SIZE"] = "1KiB"
    for extra in (1, 2):
        project.flags += f" -DUNUSED{extra}"
        project.run()
    assert len(list(project.folder.glob("cache/programs-*/*"))) == 1


@pytest.mark.parametrize("bound", [("--timeout", "1"), ("--max-memory", "5MiB")])
def test_bounds_cover_the_build(project, bound):
    project.write("main.cu", "#if __INCLUDE_LEVEL__ < 30\n" + "#include __FILE__\n" * 2 + "#endif")
    message = error_of(project.run(*bound, "--json", "report.json", status=124))
    assert f"stopped by {bound[0]}" in message
    assert "while compiling" in message
    assert '"outcome": "limit"' in (project.folder / "report.json").read_text()
    assert processes_in(project.folder) == []


@pytest.mark.parametrize("value", ["", "relative"])
def test_an_unusable_xdg_cache_home_counts_as_unset(value, tmp_path):
    home, work = tmp_path / "home", tmp_path / "work"
    work.mkdir()
    environment = {"WARPGLASS_CACHE": "", "XDG_CACHE_HOME": value, "HOME": home}
    warpglass("compare", "true", env=environment, cwd=work)
    assert list(work.iterdir()) == []
    assert (home / ".cache/warpglass").is_dir()
