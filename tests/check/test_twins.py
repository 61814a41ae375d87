"""Each buggy program is reported with the right kind and line, and its fixed twin not at all."""

import csv
from collections import Counter

import pytest
from harness import ROOT, nvcc, report, warpglass
from twin_cases import ALL, FOLDER, program_of

each_case = pytest.mark.parametrize("case", ALL, ids=lambda case: case.name)


@each_case
def test_bug_is_found(case):
    document = report("check", program_of(case.source), case.name, "bug", status=1)
    assert case.is_among(document["findings"]), document["findings"]
    assert not case.lines or all(case.lines_of(finding) for finding in document["findings"])


@each_case
def test_fixed_twin_is_clean(case):
    document = report("check", program_of(case.source), case.name, "fixed")
    assert document["findings"] == []
    assert document["launches_checked"] > 0


def test_the_manuals_table_follows_the_recording():
    recorded = list(csv.DictReader((FOLDER.parent / "sanitizer_h100.csv").open()))
    kinds = {case.name: case.kind for case in ALL}
    assert all(kinds[row["case"]] == row["kind"] for row in recorded)
    page = (ROOT / "docs/checking.md").read_text()
    assert f"holds {len(ALL)} buggy programs" in page
    for kind, count in Counter(row["kind"] for row in recorded).items():
        reported = sum(row["kind"] == kind and "reported" in row.values() for row in recorded)
        assert f"| `{kind}` | {count} | {count} | {reported} |" in page


def test_an_early_return_is_no_finding_without_line_information():
    program = nvcc(FOLDER / "waiting.cu")
    assert report("check", program, "some_lanes_skip_it", "fixed")["findings"] == []
    notes = report("check", program, "some_warps_skip_it", "bug")["notes"]
    assert [note["kind"] for note in notes] == ["barrier"]


def test_watching_a_page_of_the_heap_does_not_upset_address_sanitizer():
    program = nvcc(FOLDER / "host_bytes.cu", "-arch=sm_90", "-Xcompiler=-fsanitize=address")
    arguments = "check", program, "small_registered_result_read_early", "fixed"
    warpglass(*arguments, env={"ASAN_OPTIONS": "detect_leaks=0"})


def test_a_racing_system_call_is_found_in_a_program_that_has_no_linkage_table():
    program = nvcc(FOLDER / "host_bytes.cu", "-arch=sm_90", "-Xcompiler=-fno-plt")
    findings = report("check", program, "reader_thread_starts_early", "bug", status=1)["findings"]
    assert [finding["kind"] for finding in findings] == ["race"]


@pytest.mark.parametrize("command", ["run", "profile"])
def test_children_behave_alike_without_check(command):
    program = program_of(FOLDER / "children.cu")

    def outcome(name, twin):
        return report(command, "--timeout", "60", program, name, twin)["outcome"]

    assert outcome("parent_waits_for_a_tail_launch", "fixed") == "ok"
    assert outcome("too_many_pending_launches", "fixed") == "ok"
    assert outcome("too_many_pending_launches", "bug") == "incomplete"
