"""What people do with PyTorch, each checked against the CPU. usage: features.py NAME..."""

import copy
import os
import sys

import torch
from torch import nn
from torch.nn import functional


def agree(got, wanted, tolerance=1e-4):
    error = (got.detach().cpu().to(wanted.dtype) - wanted).norm() / wanted.norm().clamp(min=1e-6)
    assert error <= tolerance, f"relative error {error:.3g}"


def same_gradients(model, loss, *inputs, tolerance=1e-4):
    """Of a copy of the model on the GPU, which it returns."""
    on_gpu = copy.deepcopy(model).cuda()
    wanted, got = loss(model, *inputs), loss(on_gpu, *(tensor.cuda() for tensor in inputs))
    wanted.backward()
    got.backward()
    agree(got, wanted, tolerance)
    agree(
        *(torch.cat([p.grad.flatten() for p in one.parameters()]) for one in (on_gpu, model)),
        tolerance,
    )
    return on_gpu


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
            nn.BatchNorm2d(outputs),
        )
        projection = nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
        self.skip = nn.Sequential(*projection[: 2 * (stride > 1)])

    def forward(self, x):
        return functional.relu(self.body(x) + self.skip(x))


def resnet18_step():
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    model = nn.Sequential(
        nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        nn.BatchNorm2d(64),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        *map(Block, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, 1000),
    )
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        on_gpu = same_gradients(
            model,
            lambda m, x, y: functional.cross_entropy(m(x), y),
            torch.randn(4, 3, 64, 64),
            torch.randint(1000, (4,)),
            tolerance=1e-2,
        )
    for one in (model, on_gpu):
        torch.optim.SGD(one.parameters(), lr=0.1, momentum=0.9).step()
    agree(on_gpu[-1].weight, model[-1].weight)
    agree(on_gpu[1].running_var, model[1].running_var)


def convolutions():
    layers = [
        (nn.Conv1d(4, 6, 3, 2, 1), (2, 4, 9)),
        (nn.Conv2d(4, 8, 3, dilation=2, groups=2), (2, 4, 9, 8)),
        (nn.ConvTranspose2d(4, 3, 3, 2, output_padding=1), (2, 4, 5, 5)),
        (nn.Conv3d(2, 4, 2), (1, 2, 4, 5, 6)),
    ]
    for layer, shape in layers:
        same_gradients(
            nn.Sequential(nn.PReLU(), layer),
            lambda m, x: m(x).square().sum(),
            torch.randn(shape),
            tolerance=3e-3,
        )
    layer, x = nn.Conv2d(8, 8, 3), torch.randn(2, 8, 6, 6)
    wanted = layer(x)
    with torch.autocast("cuda"), torch.backends.cudnn.flags(enabled=True, benchmark=True):
        agree(layer.cuda()(x.cuda().to(memory_format=torch.channels_last)), wanted, 3e-3)
    fused = torch.cudnn_convolution_relu(
        x.cuda(), layer.weight, layer.bias, (1, 1), (0, 0), (1, 1), 1
    )
    agree(fused, wanted.relu(), 3e-3)


def recurrent_networks():
    def loss(model, x):
        packed = nn.utils.rnn.pack_padded_sequence(x, [5, 3, 3])
        return model(packed)[0].data.square().sum() + model(x)[0].sum()

    for model in [
        nn.LSTM(4, 6, 2, bidirectional=True),
        nn.LSTM(4, 6, proj_size=3),
        nn.GRU(4, 6, 2),
        nn.RNN(4, 6, bias=False),
    ]:
        same_gradients(model, loss, torch.randn(5, 3, 4))


def transformer_step():
    model = nn.Sequential(
        nn.Embedding(50, 32), nn.TransformerEncoderLayer(32, 2, 64, dropout=0), nn.Linear(32, 50)
    )
    on_gpu = same_gradients(
        model,
        lambda m, x: functional.cross_entropy(m(x).flatten(0, 1), x.flatten()),
        torch.randint(50, (12, 2)),
        tolerance=1e-3,
    )
    torch.optim.AdamW(on_gpu.parameters()).step()


def compiled():
    model, x = (
        nn.Sequential(nn.Linear(32, 48), nn.GELU(), nn.LayerNorm(48), nn.Linear(48, 10)),
        torch.randn(20, 32),
    )
    fast = torch.compile(lambda m, x: m(x).log_softmax(1).square().mean())
    same_gradients(
        model, lambda m, x: fast(m, x) if x.is_cuda else m(x).log_softmax(1).square().mean(), x
    )


def graph():
    model, x = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8)), torch.randn(4, 8)
    wanted, given, recorded = model(x), torch.zeros(4, 8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.no_grad():
        model.cuda()(given)
        with torch.cuda.graph(recorded):
            result = model(given)
    given.copy_(x)
    recorded.replay()
    agree(result, wanted)


def extension():
    from torch.utils.cpp_extension import load

    source = os.path.join(os.path.dirname(__file__), "extension.cu")
    load("cube", [source], is_python_module=False)
    x = torch.randn(1000)
    agree(torch.ops.example.cube(x.cuda()), x**3)


def generation():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    model, prompt = (
        AutoModelForCausalLM.from_pretrained(name),
        AutoTokenizer.from_pretrained(name)("The fastest GPU is", return_tensors="pt"),
    )
    wanted = model.generate(**prompt, max_new_tokens=6)
    assert model.cuda().generate(**prompt.to("cuda"), max_new_tokens=6).tolist() == wanted.tolist()


def profiler():
    a = torch.ones(512, 512, device="cuda")
    with torch.profiler.profile() as profile:
        (a @ a).relu()
        torch.cuda.synchronize()
    for event in profile.key_averages():
        print(event.key, event.self_device_time_total, sep="\t")


def ranges():
    model, x = nn.Linear(64, 64).cuda(), torch.ones(64, 64, device="cuda")
    with torch.cuda.nvtx.range("forward"):
        loss = (model(x) + x).sum()  # the forward line
    with torch.cuda.nvtx.range("backward"):
        loss.backward()  # the backward line


torch.manual_seed(1)
for feature in sys.argv[1:]:
    globals()[feature]()
    print(feature, "PASS", flush=True)
