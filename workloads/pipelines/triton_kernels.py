"""Triton's own code for Hopper: products of three types, one through descriptors, and attention."""

import sys
from collections.abc import Callable

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    depths = tl.arange(0, DEPTH)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, DEPTH):
        left = tl.load(a + rows[:, None] * k + (start + depths)[None, :])
        right = tl.load(b + columns[None, :] * k + (start + depths)[:, None])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))


@triton.jit
def described_product(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, k: tl.tensor, SIDE: tl.constexpr, DEPTH: tl.constexpr
) -> None:
    row, column = tl.program_id(0) * SIDE, tl.program_id(1) * SIDE
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, k, DEPTH):
        total = tl.dot(a.load([row, start]), b.load([column, start]).T, total)
    c.store([row, column], total.to(tl.float16))


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: tl.tensor,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    head = tl.program_id(1) * length * WIDTH
    across = tl.arange(0, WIDTH)[None, :]
    own = head + (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * WIDTH + across
    queries = tl.load(q + own)
    peak = tl.full((ROWS,), -1e30, tl.float32)
    weight = tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, length, STEP):
        others = head + (start + tl.arange(0, STEP))[:, None] * WIDTH + across
        scores = tl.dot(queries, tl.load(k + others).T) * (1.44269504 / WIDTH**0.5)
        higher = tl.maximum(peak, tl.max(scores, 1))
        shares, kept = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        weight = weight * kept + tl.sum(shares, 1)
        total = tl.dot(shares.to(tl.float16), tl.load(v + others), total * kept[:, None])
        peak = higher
    tl.store(out + own, (total / weight[:, None]).to(tl.float16))


def measure(launch: Callable[[], object], got: torch.Tensor, want: torch.Tensor) -> None:
    """Only the launch is profiled. `want` has the first rows of the result."""
    torch.cuda.profiler.start()
    launch()
    torch.cuda.synchronize()
    torch.cuda.profiler.stop()
    error = float((got.cpu().float()[: len(want)] - want).norm() / want.norm())
    if not error < 1e-2:
        sys.exit(f"triton_kernels FAIL: relative error {error:.3g}")


def multiply(
    kind: torch.dtype, sizes: tuple[int, ...], tile: tuple[int, ...], **options: int
) -> None:
    m, n, k = sizes
    a, b = torch.randn(m, k).to(kind), torch.randn(n, k).to(kind)
    left, right = a.cuda(), b.cuda()
    c = torch.empty(m, n, dtype=torch.float16, device="cuda")
    grid = (m // tile[0], n // tile[1])
    want = a.float()[:256] @ b.float().T
    if options.pop("described", 0):
        boxes = [(left, tile[0], tile[2]), (right, tile[1], tile[2]), (c, tile[0], tile[1])]
        maps = [TensorDescriptor.from_tensor(tensor, list(box)) for tensor, *box in boxes]
        measure(lambda: described_product[grid](*maps, k, *tile[1:], **options), c, want)
    else:
        measure(lambda: product[grid](left, right, c, n, k, *tile, **options), c, want)


def attend(heads: int, length: int, width: int, rows: int, **options: int) -> None:
    q, k, v = (torch.randn(heads, length, width).half() for _ in range(3))
    inputs = [tensor.cuda() for tensor in (q, k, v)]
    out = torch.empty(q.shape, dtype=torch.float16, device="cuda")
    want = torch.softmax(q[:1].float() @ k[:1].float().mT / width**0.5, -1) @ v[:1].float()
    grid = (length // rows, heads)
    measure(lambda: attention[grid](*inputs, out, length, rows, 64, width, **options), out, want)


def main() -> None:
    torch.manual_seed(1)
    multiply(torch.bfloat16, (1536, 2048, 1024), (128, 128, 64), num_warps=4, num_stages=4)
    multiply(torch.float32, (1024, 1024, 1024), (64, 128, 32), num_warps=4, num_stages=3)
    multiply(torch.float8_e4m3fn, (2048, 2048, 1024), (128, 256, 128), num_warps=8, num_stages=3)
    multiply(torch.float16, (2048, 2048, 768), (128, 128, 64), num_stages=3, described=1)
    attend(16, 1024, 64, 128, num_warps=8, num_stages=3)
    attend(12, 768, 128, 64, num_warps=4, num_stages=2)
    print("triton_kernels PASS")


if __name__ == "__main__":
    main()
