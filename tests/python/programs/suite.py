"""A user's tests, which test_plugin.py runs."""

import os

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


def test_clean():
    data = numbers()
    launch("reverse", data, 1)
    assert data.get().tolist() == list(range(63, -1, -1))


def test_time(gpu_baseline):
    data = numbers()
    with gpu_baseline():
        launch("spin", data, int(os.environ.get("TURNS", "100")))
