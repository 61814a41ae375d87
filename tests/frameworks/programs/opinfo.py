"""Compares each of PyTorch's OpInfo operators, in f32, with the CPU.

usage: opinfo.py RESULTS [NAME...]

RESULTS gets a line for each operator: "agrees", "refused" with the error, or "WRONG". Those that it
already has are passed over, so a run that a fault has ended can be taken up again.
"""

import os
import sys
import warnings
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_map

SAMPLES = 3
FAULTED = 3
# Their results are random, undefined, or unique only up to signs and order.
OPEN = (
    "rand",
    "empty",
    "dropout",
    "bernoulli",
    "multinomial",
    "normal",
    "uniform",
    "cauchy",
    "exponential",
    "geometric",
    "rrelu",
    "fractional_max",
    "resize",
    "lowrank",
    "scaled_dot_product_attention",
    "multi_head_attention",
)
BY_MAGNITUDE = ("svd", "linalg.svd", "linalg.eig", "linalg.eigh")


def to_gpu(value):
    if isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_conj():
        whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).cuda()
        return whole.as_strided(value.shape, value.stride(), value.storage_offset())
    if isinstance(value, torch.Tensor):
        return value.cuda()
    return "cuda" if isinstance(value, str | torch.device) and str(value) == "cpu" else value


def to_cpu(value):
    return value.cpu() if isinstance(value, torch.Tensor) else value


def comparable(op, result):
    """What is not open to the implementation."""
    if op.name != "batch_norm" and "batch_norm" in op.name:
        return result[0] if isinstance(result, tuple) else result
    if any(word in op.name for word in OPEN) and op.name != "nn.functional.normalize":
        return tree_map(
            lambda v: torch.zeros(v.shape) if isinstance(v, torch.Tensor) else v, result
        )
    if op.name in BY_MAGNITUDE:
        values = result[1 if "svd" in op.name else 0]
        return values.abs().sort().values
    return result[0] if op.name in ("topk", "sort", "mode", "kthvalue", "linalg.lstsq") else result


def judge(op):
    torch.manual_seed(1)
    every = list(op.sample_inputs("cpu", torch.float32))
    for sample in every[:: max(len(every) // SAMPLES, 1)][-SAMPLES:]:
        given = sample.input, sample.args, sample.kwargs
        first, rest, keywords = tree_map(to_gpu, given)
        if op.name == "tensor_split":
            rest = sample.args
        try:
            wanted = op(given[0], *given[1], **given[2])
        except RuntimeError:
            continue
        got = tree_map(to_cpu, op(first, *rest, **keywords))
        try:
            torch.testing.assert_close(
                comparable(op, got),
                comparable(op, wanted),
                rtol=1e-3,
                atol=1e-3,
                equal_nan=True,
                check_device=False,
            )
        except AssertionError as error:
            return "WRONG " + " ".join(str(error).split())[:200]
    return "agrees"


def main(results, *names):
    warnings.simplefilter("ignore")
    Path(results).touch()
    done = {line.split()[0] for line in Path(results).read_text().splitlines()}
    for op in op_db:
        name = ".".join(filter(None, [op.name, op.variant_test_name])).replace(" ", "_")
        is_in_both = all(torch.float32 in op.supported_dtypes(side) for side in ("cpu", "cuda"))
        if (
            name in done
            or not is_in_both
            or op.name.startswith("jiterator")
            or (names and name not in names)
        ):
            continue
        done.add(name)
        with open(results, "a", buffering=1) as file:
            print(name, end=" ", file=file, flush=True)
            try:
                print(judge(op), file=file)
            except Exception as error:
                print("refused", " ".join(str(error).split())[:200], file=file)
        try:
            torch.zeros(1, device="cuda").item()
        except RuntimeError:
            os._exit(FAULTED)


with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
    main(*sys.argv[1:])
