"""Prints the CPU seconds that PyTorch takes to start, those of all this, and the peak of memory."""

import resource
import time

import torch
from torch.nn import functional

torch.optim.AdamW(torch.nn.Linear(2, 2).parameters())
start = time.process_time()

x = torch.randn(8, 8, device="cuda")
for operator in [
    torch.exp,
    torch.tanh,
    torch.sum,
    torch.argmax,
    torch.var,
    torch.sort,
    torch.nonzero,
    functional.gelu,
    lambda x: x + x,
    lambda x: x * x,
    lambda x: x > 0,
    lambda x: x.half(),
    lambda x: x.softmax(1),
    lambda x: x.cumsum(0),
    lambda x: torch.cat([x, x]),
    lambda x: x[[1, 3]],
    lambda x: functional.layer_norm(x, [8]),
]:
    operator(x)
torch.cuda.synchronize()
print(start, time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
