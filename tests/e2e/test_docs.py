"""The manual's commands work and print what it says, and its links lead somewhere.

In a `console` block, a line that starts with "$ " is run, and must fail if it ends in "# fails".
The lines after it must appear in its output, with "..." standing for anything.
"""

import os
import re

import pytest
from harness import ROOT, WARPGLASS, error_of, execute, report, warpglass

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OWN_PAGES = [
    "README",
    "checking",
    "commands",
    "comparisons",
    "installing",
    "recipes",
    "reports",
    "tutorial",
]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.stem in OWN_PAGES], ids=lambda page: page.stem
)
def test_commands(page, tmp_path):
    (tmp_path / "lessons").symlink_to(ROOT / "lessons")
    environment = {"PATH": f"{WARPGLASS.parent}:{os.environ['PATH']}"}
    blocks = re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL)
    assert blocks
    for step in ("\n" + "".join(blocks)).split("\n$ ")[1:]:
        command, *shown = step.strip().splitlines()
        status = 1 if command.endswith("# fails") else 0
        result = execute("sh", "-c", command, cwd=tmp_path, env=environment, status=status)
        for line in shown:
            pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
            assert re.search(pattern, result.stdout + result.stderr), (command, line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target


def missing_from_tables(page: str, names: list[str]) -> list[str]:
    rows = re.findall(r"^\|.*", (ROOT / "docs" / page).read_text(), re.MULTILINE)
    assert names
    return [name for name in names if not any(re.search(f"`{name}[` ]", row) for row in rows)]


def test_every_command_is_listed():
    commands = warpglass("--help").stdout.split("Commands:")[1].split("Examples:")[0]
    assert missing_from_tables("commands.md", re.findall(r"^  (\w+)", commands, re.MULTILINE)) == []


def test_every_lesson_is_listed():
    lessons = error_of(warpglass("demo", "?", status=2)).split("The lessons are:")[1]
    assert missing_from_tables("lessons.md", re.findall(r"^(\w+)", lessons, re.MULTILINE)) == []


def test_every_gpu_is_listed_and_counted():
    names = [gpu["name"] for gpu in report("gpus")["gpus"]]
    assert missing_from_tables("gpus.md", names) == []
    readme = (ROOT / "README.md").read_text()
    assert f"{len(names) - 1} other GPUs" in readme
    assert f"The {len(names)} machines" in readme
