"""Times calls of cuBLAS, cuDNN and cuFFT on a real GPU, through PyTorch, with cold caches.

usage: record.py ncu|cupti OUT.jsonl [SECONDS]

Each line of the output has a call and the name and time of each of its kernels. Nsight Compute
measures as for the other workloads; CUPTI is far quicker, and leaves out part of each launch.
"""

import csv
import json
import math
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Call = dict[str, Any]
CALLS = 2400
POOL_ELEMENTS = 1 << 27
MOST_MULTIPLY_ADDS = {"f64": 2e10, "f32": 3e10, "tf32": 1e11, "f16": 2e11, "bf16": 2e11}


def side(rng: random.Random) -> int:
    """Mostly the sizes that models use."""
    draw = rng.random()
    if draw < 0.65:
        return rng.choice([1, 1, 1, 3, 5]) * 2 ** rng.randint(5, 12)
    size = round(2 ** rng.uniform(0, 13.5))
    return (size + 7) // 8 * 8 if draw < 0.88 else size


def draw_product(rng: random.Random) -> Call | None:
    kind = rng.choice(["f32", "f32", "f32", "tf32", "f16", "bf16", "bf16", "f64"])
    batch = rng.choice([1] * 14 + [4, 12, 32, 96])
    m, n, k = side(rng), side(rng), side(rng)
    if batch * m * n * k > MOST_MULTIPLY_ADDS[kind] or batch * max(m * n, m * k, n * k) > 1e8:
        return None
    form = rng.choice(["nn", "nt", "tn", "linear"] if batch == 1 else ["nn", "nt", "tn"])
    return {"call": "gemm", "type": kind, "form": form, "sizes": [batch, m, n, k]}


def draw_convolution(rng: random.Random) -> Call | None:
    kind, layout = rng.choice(
        [("tf32", "nchw")] * 4
        + [
            ("f32", "nchw"),
            ("tf32", "nhwc"),
            ("f16", "nchw"),
            ("bf16", "nchw"),
            ("f16", "nhwc"),
            ("bf16", "nhwc"),
        ]
    )
    widths = [16, 32, 32, 48, 64, 64, 64, 96, 128, 128, 128, 192, 256, 256, 384, 512, 512, 1024]
    batch = rng.choice([1, 2, 4, 8, 8, 16, 16, 32, 32, 64, 128])
    size = rng.choice([4, 7, 8, 14, 14, 16, 28, 28, 32, 32, 56, 56, 64, 112, 128, 224])
    inputs = rng.choice(widths)
    outputs = rng.choice([inputs, inputs, 2 * inputs, rng.choice(widths)])
    window, stride, groups = rng.choice([1, 1, 3, 3, 3, 3, 5]), rng.choice([1, 1, 1, 2]), 1
    draw = rng.random()
    if draw < 0.12:
        inputs, window = rng.choice([1, 3, 3]), rng.choice([3, 5, 7])
        outputs = min(outputs, 128)
    elif draw < 0.18 and layout == "nhwc":
        outputs, groups, window = inputs, inputs, 3
    elif draw < 0.16:
        groups = 4
    work = batch * (size // stride) ** 2 * outputs * inputs // groups * window**2
    if work > MOST_MULTIPLY_ADDS[kind] / 2 or batch * size**2 * max(inputs, outputs) > 6e7:
        return None
    call = rng.choice(["convolution", "convolution", "data_gradient", "filter_gradient"])
    sizes = [batch, inputs, size, outputs, window, stride, groups]
    return {"call": call, "type": kind, "form": layout, "sizes": sizes}


def draw_other(rng: random.Random) -> Call | None:
    call = rng.choice(["norm_inference", "norm_training", "norm_gradient", "fft"])
    if call == "fft":
        sizes = [2 ** rng.randint(0, 12), rng.choice([2 ** rng.randint(5, 22), 1000, 6000])]
        kind, form = "f32", rng.choice(["real", "complex"])
    else:
        size = rng.choice([4, 7, 14, 28, 32, 56, 112])
        sizes = [2 ** rng.randint(1, 7), 2 ** rng.randint(4, 10), size, size]
        kind, form = rng.choice(["f32", "f32", "f16"]), rng.choice(["nchw", "nchw", "nhwc"])
    fits = math.prod(sizes) < 4e7
    return {"call": call, "type": kind, "form": form, "sizes": sizes} if fits else None


def calls() -> Iterator[Call]:
    """Every fourth is held out of the fit."""
    rng = random.Random(17)
    seen: set[str] = set()
    while len(seen) < CALLS:
        draw, call = rng.choice([draw_product] * 5 + [draw_convolution] * 4 + [draw_other]), None
        while call is None or str(call) in seen:
            call = draw(rng)
        seen.add(str(call))
        yield call | {"set": "fresh" if len(seen) % 4 == 0 else "fit"}


def preparer() -> Callable[[Call], Callable[[], object]]:
    """What it prepares runs no kernel but the library's."""
    import torch

    aten = torch.ops.aten
    types = {"f64": torch.float64, "f32": torch.float32, "f16": torch.half, "bf16": torch.bfloat16}
    pools = {
        name: [torch.randn(POOL_ELEMENTS, dtype=dtype, device="cuda") for _ in range(3)]
        for name, dtype in types.items()
    }
    pools["tf32"] = pools["f32"]
    statistics = torch.ones(4, 1024, device="cuda")

    def prepare(call: Call) -> Callable[[], object]:
        name, form, sizes = call["call"], call["form"], call["sizes"]
        torch.backends.cuda.matmul.allow_tf32 = call["type"] == "tf32"
        torch.backends.cudnn.allow_tf32 = call["type"] == "tf32"

        def tensor(pool: int, *shape: int) -> Any:
            flat = pools[call["type"]][pool][: math.prod(shape)]
            if form != "nhwc":
                return flat.view(shape)
            return flat.view(shape[0], shape[2], shape[3], shape[1]).permute(0, 3, 1, 2)

        if name == "gemm":
            batch, m, n, k = sizes
            a = tensor(0, batch, k, m).mT if form == "tn" else tensor(0, batch, m, k)
            b = tensor(1, batch, n, k).mT if form in ("nt", "linear") else tensor(1, batch, k, n)
            if form == "linear":
                return lambda: torch.addmm(tensor(2, n), a[0], b[0])
            return lambda: torch.bmm(a, b) if batch > 1 else torch.mm(a[0], b[0])
        if name == "fft":
            if form == "real":
                return lambda: torch.fft.rfft(tensor(0, *sizes))
            return lambda: torch.fft.fft(torch.view_as_complex(tensor(0, *sizes, 2)))
        if name.startswith("norm"):
            x, (scale, bias, mean, variance) = tensor(0, *sizes), statistics[:, : sizes[1]]
            if name == "norm_gradient":
                reserve = torch.empty(0, dtype=torch.uint8, device="cuda")
                return lambda: aten.cudnn_batch_norm_backward(
                    x, tensor(1, *sizes), scale, mean, variance, mean, variance, 1e-5, reserve
                )
            is_training = name == "norm_training"
            return lambda: aten.cudnn_batch_norm(
                x, scale, bias, mean, variance, is_training, 0.1, 1e-5
            )
        batch, inputs, size, outputs, window, stride, groups = sizes
        x, w = (
            tensor(0, batch, inputs, size, size),
            tensor(1, outputs, inputs // groups, window, window),
        )
        geometry = [stride] * 2, [window // 2] * 2, [1, 1], False, [0, 0], groups
        if name == "convolution":
            return lambda: aten.convolution(x, w, None, *geometry)
        dy = tensor(2, batch, outputs, *[(size - 1) // stride + 1] * 2)
        wanted = [name == "data_gradient", name == "filter_gradient", False]
        return lambda: aten.convolution_backward(dy, x, w, None, *geometry, wanted)

    return prepare


def each_work(deadline: float) -> Iterator[tuple[int, Callable[[], object]]]:
    prepare = preparer()
    for number, call in enumerate(calls()):
        if time.time() > deadline:
            return
        yield number, prepare(call)


def attempt(work: Callable[[], object]) -> None:
    try:
        work()
    except RuntimeError as error:
        print(str(error)[:200], file=sys.stderr)


def run_in_ranges(deadline: float) -> None:
    import torch

    for number, work in each_work(deadline):
        if number == 0:
            torch.cuda.synchronize()
            torch.cuda.profiler.start()
        with torch.cuda.nvtx.range(f"call_{number}"):
            attempt(work)
    torch.cuda.synchronize()


def by_ncu(deadline: float, log: Path) -> dict[int, list[tuple[str, int]]]:
    metric = "gpu__time_duration.sum"
    with log.open("w") as file:
        subprocess.run(
            [
                "ncu",
                "--clock-control",
                "none",
                "--profile-from-start",
                "off",
                "--nvtx",
                "--csv",
                "--page",
                "raw",
                "--print-units",
                "base",
                "--metrics",
                metric,
                sys.executable,
                __file__,
                "ranges",
                str(deadline),
            ],
            stdout=file,
            check=False,
        )
    kernels: dict[int, list[tuple[str, int]]] = {}
    for row in csv.DictReader(
        line for line in log.read_text().splitlines() if line.startswith('"')
    ):
        if found := re.search(r"call_(\d+)", str(row.values())):
            duration = round(float(row[metric].replace(",", "")))
            kernels.setdefault(int(found[1]), []).append((row["Kernel Name"][:100], duration))
    return kernels


def by_cupti(deadline: float) -> dict[int, list[tuple[str, int]]]:
    import torch

    # Reading this empties the caches, and its kernel marks where the next call starts.
    flush = torch.zeros(1 << 25, dtype=torch.int32, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _, work in each_work(deadline):
            flush.amax()
            attempt(work)
        torch.cuda.synchronize()
    kernels: dict[int, list[tuple[str, int]]] = {}
    for event in sorted(profile.profiler.kineto_results.events(), key=lambda e: e.start_ns()):
        if "CUDA" not in str(event.device_type()) or event.name().startswith("Mem"):
            continue
        if "at::native::reduce_kernel" in event.name():
            kernels[len(kernels)] = []
        elif kernels:
            kernels[len(kernels) - 1].append((event.name()[:100], event.duration_ns()))
    return kernels


def main(tool: str, out: str, seconds: str = "3600") -> None:
    if tool == "ranges":
        run_in_ranges(float(out))
        return
    deadline = time.time() + float(seconds)
    kernels = by_ncu(deadline, Path(out + ".log")) if tool == "ncu" else by_cupti(deadline)
    lines = [call | {"kernels": kernels[n]} for n, call in enumerate(calls()) if kernels.get(n)]
    Path(out).write_text("".join(json.dumps(line) + "\n" for line in lines))
    print(tool, "timed", len(lines), "calls", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
