import sys
from pathlib import Path

import document
from compare import host_paths
from harness import warpglass

COMPARE = Path(__file__).with_name("compare.py")


def test_every_case_matches_the_h100_on_every_vector_path():
    result = warpglass("run", "--engine", "interpreter", sys.executable, COMPARE)
    assert result.stdout.count("cases agree") == len(host_paths())


def test_native_code_matches_the_h100():
    """Compiling every case takes minutes, and is left to `make conformance`."""
    options = ("--native", "--every", "17")
    result = warpglass("run", "--engine", "native", sys.executable, COMPARE, *options)
    assert result.stdout.count("cases agree") == len(host_paths()) - 1


def test_each_form_reads_and_writes_what_its_row_of_the_table_says():
    """See src/exec/audit.h."""
    result = warpglass("run", sys.executable, COMPARE, "--widest", env={"WARPGLASS_AUDIT": 1})
    assert "cases agree" in result.stdout


def test_the_manual_lists_what_is_supported():
    assert document.PAGE.read_text() == document.page(), "run tests/exec/conformance/document.py"
