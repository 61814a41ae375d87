"""What `check` says, and the options that shape it."""

import json

from harness import error_of, nvcc, report, warpglass
from twin_cases import FOLDER, program_of


def twin(file, name, version="bug"):
    return program_of(FOLDER / f"{file}.cu"), name, version


def test_a_finding_reads_like_a_compiler_error():
    text = warpglass("check", *twin("bounds", "global_one_past"), status=1).stderr
    assert "bounds.cu:6: error: out of bounds [oob]" in text
    assert "data[i] = i;" in text
    assert "4-byte write is just past the end of a 4000-byte allocation (cudaMalloc)" in text
    assert "in kernel scale, block (3, 0, 0), thread (232, 0, 0)" in text
    assert "the allocation was made at" in text
    assert "cudaMalloc(&data, count * sizeof(T));" in text
    assert text.endswith("warpglass: 1 finding in 1 launch\n")


def test_repeats_are_folded_across_threads_and_processes():
    once = " ".join(map(str, twin("bounds", "dynamic_shared_counted_in_elements")))
    (finding,) = report("check", "sh", "-c", f"{once}; {once}", status=1)["findings"]
    assert finding["count"] == 2 * 48


def test_a_deadlock_says_who_waits_where():
    (finding,) = report("check", *twin("waiting", "flag_is_set_behind_a_barrier"), status=1)[
        "findings"
    ]
    assert "1 looping at" in finding["message"]
    assert "63 waiting at" in finding["message"]


def test_without_line_information_it_names_the_flag():
    program = nvcc(FOLDER / "waiting.cu", "-arch=sm_90")
    text = warpglass("check", program, "some_warps_skip_it", "bug").stderr
    assert "PTX line " in text
    assert "-lineinfo" in text


def test_storing_the_same_value_is_a_note():
    document = report("check", *twin("races", "different_values_to_one_place", "fixed"))
    assert document["outcome"] == "ok"
    assert "the same value" in document["notes"][0]["message"]


def test_a_half_warp_runs_in_step_on_a_gpu_that_says_so():
    document = report("check", "--gpu", "8800gtx", *twin("races", "inside_a_warp"))
    assert "in step" in document["notes"][0]["message"]
    report("check", "--gpu", "8800gtx", *twin("races", "syncwarp_of_too_few_lanes"), status=1)


def test_leaks_are_reported_only_when_asked_for():
    document = report("check", "--leaks", *twin("bounds", "global_one_past", "fixed"), status=1)
    assert [finding["kind"] for finding in document["findings"]] == ["leak"]
    assert document["findings"][0]["file"].endswith("twins.h")
    assert report("check", "--leaks", *twin("bounds", "double_free", "fixed"))["findings"] == []


def test_no_kernel_is_no_clean_bill():
    assert "no kernel ran" in warpglass("check", "true").stderr


def test_exit_status_is_the_programs_or_the_chosen_one():
    warpglass("check", "sh", "-c", "exit 7", status=7)
    warpglass("check", "--error-exitcode", "9", *twin("bounds", "global_one_past"), status=9)


def test_suppressions_hide_only_what_they_match(tmp_path):
    listed = tmp_path / "known.txt"
    program = twin("bounds", "global_one_past")
    listed.write_bytes(b"\xef\xbb\xbf# known\r\nversion 1\r\n  OOB  sca*  bounds.cu:6 \r\n")
    assert report("check", "--suppressions", listed, *program)["suppressed"] == 1
    listed.write_text("race\noob other\n* * bounds.cu:7\n")
    report("check", "--suppressions", listed, *program, status=1)
    listed.write_text("\nracy\n")
    assert "known.txt:2: 'racy'" in error_of(
        warpglass("check", "--suppressions", listed, *program, status=2)
    )


def test_sarif_holds_both_sides_of_a_race():
    log = json.loads(
        warpglass("check", "--sarif", "-", *twin("races", "inside_a_warp"), status=1).stdout
    )
    (result,) = log["runs"][0]["results"]
    places = [result["locations"][0], result["relatedLocations"][0]]
    assert (log["version"], result["ruleId"], result["level"]) == ("2.1.0", "race", "error")
    assert len({place["physicalLocation"]["region"]["startLine"] for place in places}) == 2
