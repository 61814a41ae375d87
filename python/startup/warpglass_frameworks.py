"""What Warpglass changes in PyTorch, Triton, JAX and CuPy. docs/pytorch.md says why."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from typing import Any

NO_CACHING = "PYTORCH_NO_CUDA_MEMORY_CACHING"
CUPY_POOL = "WARPGLASS_CUPY_POOL"
TUNERS = ("autotuner.py", "triton_heuristics.py", "select_algorithm.py", "autotune_process.py")


def say_once(subject: str, message: str) -> None:
    """Once in all the processes of a run."""
    with contextlib.suppress(OSError, KeyError):
        open(os.path.join(os.environ["WARPGLASS_SESSION"], f".said_{subject}"), "x").close()
        print(f"warpglass: {message}", file=sys.stderr)


def let_graphs_allocate(capturer: Any, begin_name: str, end_name: str) -> None:
    """Without its pool, a framework calls cudaMalloc and cudaFree during a capture."""
    begin, end = getattr(capturer, begin_name), getattr(capturer, end_name)

    def capture_begin(*arguments: Any, **keywords: Any) -> None:
        begin(*arguments, **keywords)
        ctypes.CDLL("libwarpglass.so").warpglass_stand_in_for_pool(True)

    def capture_end(self: Any) -> Any:
        ctypes.CDLL("libwarpglass.so").warpglass_stand_in_for_pool(False)
        return end(self)

    setattr(capturer, begin_name, capture_begin)
    setattr(capturer, end_name, capture_end)


def adjust_torch(torch: Any) -> None:
    # PyTorch takes any value for a yes.
    if os.environ.get(NO_CACHING) in ("", "0"):
        del os.environ[NO_CACHING]
    elif NO_CACHING in os.environ:
        say_once("caching", f"each tensor has its own allocation; {NO_CACHING}=0 undoes that")
        ctypes.CDLL("libwarpglass.so").warpglass_forgive_frees()
        with contextlib.suppress(AttributeError):
            let_graphs_allocate(torch.cuda.CUDAGraph, "capture_begin", "capture_end")


def adjust_cupy(cupy: Any) -> None:
    if os.environ.get(CUPY_POOL) != "0":
        return
    say_once("cupy", f"each of CuPy's arrays has its own allocation; {CUPY_POOL}=1 undoes that")
    ctypes.CDLL("libwarpglass.so").warpglass_forgive_frees()
    cupy.cuda.set_allocator(None)
    let_graphs_allocate(cupy.cuda.Stream, "begin_capture", "end_capture")


@contextlib.contextmanager
def trial() -> Iterator[None]:
    """Its launches are timed whatever `profile` was told to select."""
    is_tuning = any(
        frame.f_code.co_filename.endswith(TUNERS) for frame, _ in traceback.walk_stack(None)
    )
    simulator = ctypes.CDLL("libwarpglass.so")
    simulator.warpglass_set_trial(2 if is_tuning else 1)
    try:
        yield
    finally:
        simulator.warpglass_set_trial(0)


def time_once(
    fn: Callable[[], object],
    grad_to_none: Sequence[Any] | None,
    quantiles: Sequence[float] | None,
    return_mode: str,
) -> float | list[float]:
    import torch

    say_once(
        "do_bench", "Triton's do_bench takes one measurement, and autotuning's are not reported"
    )
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # Only `profile` keeps the time of compiling off the events' clock.
    if not ctypes.CDLL("libwarpglass.so").warpglass_is_timed():
        fn()
    for tensor in grad_to_none or ():
        tensor.grad = None
    with trial():
        start.record()
        fn()
        end.record()
    torch.cuda.synchronize()
    time = float(start.elapsed_time(end))
    if quantiles is not None:
        return [time] * len(quantiles) if len(quantiles) > 1 else time
    return [time] if return_mode == "all" else time


def adjust_triton(testing: Any) -> None:
    import functools
    import inspect

    # conda-forge's brings no ptxas: 3.1 may find one that is too new, and 3.6 none for sm_120.
    own_assembler = os.path.join(sys.prefix, "bin/ptxas")
    bundled = os.path.join(os.path.dirname(testing.__file__), "backends/nvidia/bin")
    if os.path.exists(own_assembler):
        for name in ("ptxas", "ptxas-blackwell"):
            if not os.path.exists(os.path.join(bundled, name)):
                os.environ.setdefault(
                    f"TRITON_{name.upper().replace('-', '_')}_PATH", own_assembler
                )

    def measuring_once(original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def measure(*arguments: Any, **keywords: Any) -> Any:
            given = inspect.signature(original).bind(*arguments, **keywords).arguments
            return time_once(
                given["fn"],
                given.get("grad_to_none"),
                given.get("quantiles"),
                given.get("return_mode", "mean"),
            )

        return measure

    for name in ("do_bench", "do_bench_cudagraph"):
        if hasattr(testing, name):
            setattr(testing, name, measuring_once(getattr(testing, name)))


def adjust_jax(hardware: Any) -> None:
    # It would look for /dev/nvidia0.
    hardware.has_visible_nvidia_gpu = lambda: True


def adjust_when_loaded(spec: ModuleSpec) -> None:
    ways = {"torch": adjust_torch, "triton": adjust_triton, "jax": adjust_jax, "cupy": adjust_cupy}
    adjust = ways[spec.name.split(".")[0]]
    loader: Any = spec.loader
    if not hasattr(loader, "get_filename"):
        return
    execute = loader.exec_module

    def execute_and_adjust(module: Any) -> None:
        execute(module)
        if module.__name__ == spec.name:
            adjust(module)

    loader.exec_module = execute_and_adjust
