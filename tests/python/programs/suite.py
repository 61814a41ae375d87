"""A user's tests, which test_plugin.py runs."""

import os
import unittest
from unittest import mock

import cupy
import pytest
from kernels import launch, numbers


def test_race():
    launch("reverse", numbers(), 0)


def test_same_race_again():
    launch("reverse", numbers(), 0)


def test_wild_store():
    launch("store", numbers(), 1 << 40)


def test_trap_that_is_swallowed():
    with pytest.raises(cupy.cuda.runtime.CUDARuntimeError):
        launch("give_up")


@pytest.mark.warpglass_allow("fault")
def test_trap_that_is_allowed():
    test_trap_that_is_swallowed()


def test_small_overrun():
    launch("store", cupy.empty(100, cupy.int32), 100)


@pytest.fixture
def mocks():
    with mock.patch.dict(os.environ, clear=True), mock.patch("subprocess.Popen"):
        yield


def test_race_among_mocks(mocks):
    test_race()


class Older(unittest.TestCase):
    def test_race_before_a_skip(self):
        test_race()
        self.skipTest("for later")


def test_capture_that_allocates():
    data = numbers()
    doubled = data + data
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        doubled = (data + data) + data
        stream.end_capture().launch()
        assert doubled.get()[5] == 15


def test_clean():
    data = numbers()
    launch("reverse", data, 1)
    assert data.get().tolist() == list(range(63, -1, -1))


def test_time(gpu_baseline):
    data = numbers()
    with gpu_baseline():
        launch("spin", data, int(os.environ.get("TURNS", "100")))
