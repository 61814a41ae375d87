"""Triton's kernels on PyTorch's tensors. usage: triton_cases.py NAME"""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def copy(x, y, count, MASKS_LOAD: tl.constexpr, MASKS_STORE: tl.constexpr, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if MASKS_LOAD:  # noqa: SIM108
        values = tl.load(x + places, places < count)
    else:
        values = tl.load(x + places)  # the load with no mask
    if MASKS_STORE:
        tl.store(y + places, values, places < count)
    else:
        tl.store(y + places, values)  # the store with no mask


def launch(masks_load, masks_store):
    x = torch.ones(1000, device="cuda")  # the source
    y = torch.empty_like(x)
    copy[4,](x, y, 1000, masks_load, masks_store, 256)
    assert y.sum() == 1000


def masked():
    launch(True, True)


def unmasked_load():
    launch(False, True)


def unmasked_store():
    launch(True, False)


def autotuned():
    tuned = triton.autotune(
        [triton.Config({"BLOCK": block}) for block in (32, 1024, 65536)], key=["count"]
    )(copy)
    x = torch.ones(1 << 18, device="cuda")

    def work():
        tuned[lambda meta: (len(x) // meta["BLOCK"],)](x, torch.empty_like(x), len(x), True, True)

    work()
    print(tuned.best_config.kwargs["BLOCK"], triton.testing.do_bench(work))


globals()[sys.argv[1]]()
