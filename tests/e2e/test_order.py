"""Work that waits for other work ends, in every mode."""

import pytest
from api_programs import build_api_program
from harness import BUILD, report, warpglass


def test_random_programs_in_order_have_no_race():
    document = report("check", BUILD / "tests/api_test", "--gtest_brief=1")
    assert (document["outcome"], document["findings"]) == ("ok", [])


@pytest.mark.parametrize(
    "command", ["check", "profile --launch-count 2", "profile --kernel absent"]
)
def test_kernels_wait_for_each_other(command):
    program = build_api_program("streams")
    result = warpglass(*command.split(), program, "kernels_that_wait_for_each_other")
    assert result.stdout == "word_at(ball) = 4\n"
