"""The stand-in for NCCL. devices/ranks.py holds its results to NumPy's."""

import sys

import pytest
from harness import PROGRAMS, report, warpglass

LAYOUTS = ["together", "apart"]


def ranks(topic, layout, count=2):
    return "--devices", count, sys.executable, PROGRAMS / "devices/ranks.py", topic, layout, count


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("command", "topic", "count"),
    [
        ("run", "reductions", 3),
        ("check", "collectives", 3),
        ("run", "communicators", 3),
        ("profile", "graph", 2),
    ],
)
def test_results(command, topic, count, layout):
    warpglass(command, *ranks(topic, layout, count))


@pytest.mark.parametrize(
    ("topic", "layout", "words"),
    [
        ("mismatch", "together", "which called ncclAllReduce ("),
        ("mismatch", "apart", "which called ncclAllReduce ("),
        ("killed", "apart", "for rank 1, whose process has ended"),
        ("faulted", "apart", "for rank 1, which has failed"),
        ("both_receive", "together", "every rank that could end the wait was waiting too"),
        ("both_receive", "apart", "every rank that could end the wait was waiting too"),
    ],
)
def test_a_wait_that_cannot_end_says_who_waited_for_what(topic, layout, words):
    assert words in warpglass("run", "--timeout", 120, *ranks(topic, layout), status=1).stderr


def test_two_callers_with_one_rank_are_both_refused():
    assert warpglass("run", "--timeout", 120, *ranks("same_rank", "together")).stdout == "5 5\n"


def test_a_rank_that_never_comes_is_given_up():
    result = warpglass(
        "run", *ranks("never_joins", "together"), env={"WARPGLASS_NCCL_TIMEOUT": 0.2}
    )
    assert result.stdout == "6\n"
    assert "in the making of a communicator for rank 1, and gave up" in result.stderr


@pytest.mark.parametrize("layout", LAYOUTS)
def test_check_finds_a_missing_wait(layout):
    findings = report("check", *ranks("missing_wait", layout), status=1)["findings"]
    assert {finding["kind"] for finding in findings} == {"race"}
    assert "ncclAllReduce" in str(findings)


@pytest.mark.parametrize(
    ("topic", "words"),
    [("open_at_destroy", "at ncclCommDestroy"), ("open_at_exit", "when the program ended")],
)
def test_check_finds_a_group_that_never_ends(topic, words):
    (finding,) = report("check", *ranks(topic, "together"), status=1)["findings"]
    assert finding["kind"] == "api"
    assert f"still open {words}" in finding["message"]


def test_a_wait_inside_a_group_gets_a_warning():
    result = warpglass("run", *ranks("ended_after_wait", "together"))
    assert "does not wait for the NCCL calls of an open group" in result.stderr


def test_ranks_start_together_and_their_profile_repeats():
    first, second = (report("profile", *ranks("late", "apart", 3)) for _ in range(2))
    assert first == second
    calls = first["library_calls"]
    assert [(call["process"], call["device"]) for call in calls] == [(0, 0), (1, 1), (2, 2)]
    assert len({call["start_ns"] for call in calls}) == 1
    assert [call["wait_ns"] > 1e5 for call in calls] == [True, True, False]


def test_all_reduce_tends_to_the_published_bus_bandwidth():
    """The manual cites the figure. The fixed cost, which large sizes hide, is taken off."""
    small, large = (
        report("profile", *ranks(topic, "together", 8))["library_calls"][0]["time_ns"]
        for topic in ("late", "large")
    )
    assert 4 * ((1 << 21) - 1024) / (large - small) * 2 * 7 / 8 == pytest.approx(480, rel=0.02)
