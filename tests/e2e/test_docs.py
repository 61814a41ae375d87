"""The manual's commands work and print what it says, and its links lead somewhere.

In a `console` block, a line that starts with "$ " is run, and must fail if it ends in "# fails".
The lines after it must appear in its output, with "..." standing for anything.
"""

import os
import re

import pytest
from harness import ROOT, WARPGLASS, execute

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
