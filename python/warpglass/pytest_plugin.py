"""`pytest --warpglass=run` or `=check`: the tests run on the simulated GPU."""

from __future__ import annotations

import argparse
import shlex
import sys
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from urllib.parse import quote

import pytest

from warpglass import baselines
from warpglass.excerpts import Excerpt, recover
from warpglass.launcher import WarpglassError, become, is_simulated
from warpglass.results import Profile, Result

Wrapper = Generator[None, None, None]
#: Starts pytest with the first entry of its path as it was, however it was started before.
RESTART = "import sys; sys.path[0] = sys.argv.pop(1); import pytest; sys.exit(pytest.main())"
OBJECTION = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warpglass", "a simulated GPU")
    group.addoption(
        "--warpglass",
        choices=["run", "check"],
        help="Run the tests on a simulated GPU. With check, a finding fails its test",
    )
    group.addoption(
        "--warpglass-options",
        default="",
        metavar="OPTIONS",
        help='For the warpglass command, as in --warpglass-options="--gpu a100"',
    )
    group.addoption(
        "--warpglass-update", action="store_true", help="Store each gpu_baseline's times anew"
    )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Wrapper:
    """This comes before any output is captured, and before a conftest.py can look for a GPU."""
    options = early_config.known_args_namespace
    if options.warpglass and not is_simulated():
        program = [sys.executable, "-c", RESTART, sys.path[0], *early_config.invocation_params.args]
        become([options.warpglass, *shlex.split(options.warpglass_options), "--", *program])
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "warpglass_allow(*kinds): kinds of finding, or outcomes, that the test provokes"
    )


def pytest_report_header(config: pytest.Config) -> str | None:
    command = config.getoption("warpglass")
    return command and f"warpglass: {command}, on a simulated GPU"


def suppressions_of(config: pytest.Config) -> list[str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--suppressions", action="append", default=[])
    known, _ = parser.parse_known_args(shlex.split(config.getoption("warpglass_options")))
    return [f"--suppressions={config.invocation_params.dir / path}" for path in known.suppressions]


def objection_to(excerpt: Excerpt, item: pytest.Item) -> str:
    """Empty if the test did nothing wrong, or only what it may."""
    if excerpt.is_empty():
        return ""
    ended = excerpt.read(suppressions_of(item.config))
    result = Result()._take(ended.stdout, ended)
    # A refusal whose error was read has the outcome "failed", and is the test's own business.
    problems = [problem for problem in result.problems if problem.outcome != "failed"]
    kinds = {problem.outcome for problem in problems}
    kinds |= {finding.kind for finding in result.document.get("findings", [])}
    allowed = {kind for marker in item.iter_markers("warpglass_allow") for kind in marker.args}
    if kinds <= allowed:
        return ""
    return "\n".join([*(problem.message for problem in problems), result.text]).strip()


def watch(item: pytest.Item) -> Wrapper:
    command = item.config.getoption("warpglass")
    if not command:
        return (yield)
    excerpt = Excerpt(command, answers_for_problems=True)
    has_failed = False
    try:
        return (yield)
    except (Exception, KeyboardInterrupt, pytest.fail.Exception):
        has_failed = True
        raise
    finally:
        excerpt.end()
        objection = objection_to(excerpt, item)
        excerpt.close()
        recover()
        item.stash[OBJECTION] = objection
        if objection and not has_failed:
            pytest.fail(objection, pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Wrapper:
    return (yield from watch(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Wrapper:
    return (yield from watch(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Wrapper:
    return (yield from watch(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """The test's own failure may have taken the objection's place, and so may unittest's skip."""
    report = yield
    objection = item.stash.get(OBJECTION, "")
    item.stash[OBJECTION] = ""
    if not objection or (call.excinfo and str(call.excinfo.value) == objection):
        return report
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", objection
    else:
        report.sections.append((f"Captured warpglass {call.when}", objection))
    return report


@pytest.fixture
def gpu_baseline(request: pytest.FixtureRequest) -> Callable[..., AbstractContextManager[None]]:
    """`with gpu_baseline(tolerance=0.05):` fails if the block's kernels have become slower."""
    if not is_simulated():
        pytest.skip("a baseline needs simulated time: add --warpglass=run")
    config = request.config
    blocks = 0

    @contextmanager
    def hold(tolerance: float = 0.05) -> Iterator[None]:
        nonlocal blocks
        blocks += 1
        if config.getoption("warpglass") == "check":
            warnings.warn("gpu_baseline times nothing under --warpglass=check", stacklevel=3)
            yield
            return
        test = quote(request.node.nodeid.partition("::")[2].replace("::", "."), safe="[]")
        name = f"{test}.json" if blocks == 1 else f"{test} {blocks}.json"
        path = request.path.parent / "gpu_baselines" / request.path.stem / name
        with Profile() as profile:
            yield
        try:
            if config.getoption("warpglass_update"):
                baselines.store(profile, path)
            slower = baselines.regressions(profile, path, tolerance)
        except WarpglassError as error:
            slower = [str(error)]
        if slower:
            pytest.fail("\n".join(slower), pytrace=False)

    return hold
