"""The kit's cases: a small module for each kind of kernel, and whole networks."""

# PyTorch is absent from the environment that checks types.
# mypy: allow-subclassing-any

from collections.abc import Callable
from functools import partial

import torch
from torch import nn
from torch.nn import functional

from bench.gpu_kit import networks
from bench.gpu_kit.plan import Kind
from bench.gpu_kit.trials import Decoding, Forward, Training, Trial
from bench.models import zoo

# With this many rows, no GPU's cache holds the tensors of a memory-bound case.
_ROWS = 8192
_SMALL_ROWS = 128
_WIDTH = 4096


class Formula(nn.Module):
    """Calls a function with its layers, and then the inputs."""

    def __init__(self, function: Callable[..., torch.Tensor], *layers: nn.Module) -> None:
        super().__init__()
        self.function = function
        self.layers = nn.ModuleList(layers)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.function(*self.layers, *inputs)


def _case(module: nn.Module, *inputs: torch.Tensor | tuple[int, ...]) -> Forward:
    """An input that is given as a shape is random."""
    # A fresh normalisation has unit scales and zero biases, which a kernel could drop unnoticed.
    for parameter in module.parameters():
        if parameter.dim() == 1:
            nn.init.uniform_(parameter, 0.5, 1.5)
    tensors = [torch.randn(given) if isinstance(given, tuple) else given for given in inputs]
    return Forward(module.eval(), [{f"x{i}": tensor for i, tensor in enumerate(tensors)}], ["y"])


def _attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return functional.scaled_dot_product_attention(q, k, v, attn_mask=mask)


def _convolve(convolve: nn.Module, x: torch.Tensor) -> torch.Tensor:
    """From and to channels-last tensors, so that neither side has a layout to change."""
    image = x.permute(0, 3, 1, 2)
    return torch.relu(convolve(image) + image).permute(0, 2, 3, 1)


def _scatter(rows: int) -> Trial:
    """Messages along a million edges, summed at the nodes."""

    def add(nodes: torch.Tensor, targets: torch.Tensor, messages: torch.Tensor) -> torch.Tensor:
        return nodes.scatter_add(0, targets[:, None].expand_as(messages), messages)

    nodes, edges = 16 * rows, 128 * rows
    return _case(Formula(add), (nodes, 64), torch.randint(nodes, (edges,)), (edges, 64))


def _dynamic_sizes(rows: int) -> Trial:
    """A transformer's layer, on sequences of several lengths in turn."""
    layer = nn.TransformerEncoderLayer(768, 12, 3072, dropout=0, batch_first=True)
    batches = [{"x": torch.randn(4, rows // share + 5, 768)} for share in (128, 64, 32, 16)]
    return Forward(layer.eval(), batches, ["y"], dynamic_shapes=({1: "tokens"},))


def _unet(rows: int) -> Trial:
    width, side = (64, 16) if rows == _SMALL_ROWS else (320, 64)
    inputs = {
        "latents": torch.randn(2, 4, side, side),
        "step": torch.tensor([500, 20]),
        "text": torch.randn(2, 77, networks.TEXT_WIDTH),
    }
    return Forward(networks.UNet(width).eval(), [inputs], ["noise"], is_model=True)


def _decoding(rows: int) -> Trial:
    width, layers, vocabulary = (256, 1, 500) if rows == _SMALL_ROWS else (2048, 4, 8192)
    prompt = torch.randint(vocabulary, (1, rows // 2))
    return Decoding(networks.Decoder(width, layers, vocabulary).eval(), prompt)


# Only these two need torchvision and transformers.
def _model(name: str, _: int) -> Trial:
    from bench.models.networks import build

    network = build(name)
    return Forward(network.module, [network.sample()], network.outputs, is_model=True)


def _training(name: str, batch: int, side: int, rate: float, rows: int) -> Trial:
    from bench.training.networks import build

    task = build(name, 4, side // 4) if rows == _SMALL_ROWS else build(name, batch, side)
    return Training(task.module, task.inputs.contiguous(), task.labels.contiguous(), rate)


# Each takes a number of rows.
_MEMORY_BOUND: dict[str, Callable[[int], Trial]] = {
    "elementwise": lambda rows: _case(
        Formula(lambda x, y, bias: functional.gelu(x + bias) * y),
        (rows, _WIDTH),
        (rows, _WIDTH),
        (_WIDTH,),
    ),
    "odd-width": lambda rows: _case(
        Formula(lambda x, bias: torch.relu(x + bias)), (rows + 1, _WIDTH - 1), (_WIDTH - 1,)
    ),
    "softmax": lambda rows: _case(nn.Softmax(-1), (4 * rows, _WIDTH // 4)),
    "layer-norm": lambda rows: _case(
        Formula(lambda norm, x, y: norm(x + y), nn.LayerNorm(768)), (4 * rows, 768), (4 * rows, 768)
    ),
    "row-mean": lambda rows: _case(Formula(lambda x: (x * x).mean(-1)), (2 * rows, _WIDTH)),
    "transpose": lambda rows: _case(Formula(lambda x: x.t().contiguous()), (rows, _WIDTH)),
}

_KERNELS: dict[str, Callable[[int], Trial]] = {
    "gather": lambda rows: _case(nn.Embedding(1000, 768), torch.randint(1000, (rows,))),
    "linear": lambda rows: _case(
        Formula(
            lambda linear, x: functional.gelu(linear(x), approximate="tanh"), nn.Linear(768, 3072)
        ),
        (rows // 16, 768),
    ),
    "convolution": lambda rows: _case(
        Formula(_convolve, nn.Conv2d(64, 64, 3, padding=1)), (max(rows // 256, 1), 56, 56, 64)
    ),
    "attention": lambda rows: _case(
        Formula(_attend), *[(1, 12, rows // 16, 64)] * 3, (1, 1, 1, rows // 16)
    ),
    "scatter": _scatter,
    "sort": lambda rows: _case(Formula(lambda x: x.sort().values), (4, 19 * rows)),
    "top-k": lambda rows: _case(Formula(lambda x: x.topk(50).values), (4, 19 * rows)),
    "scan": lambda rows: _case(Formula(lambda x: x.softmax(-1).cumsum(-1)), (4, 19 * rows)),
    "dynamic-sizes": _dynamic_sizes,
}


_BY_KIND: dict[Kind, dict[str, Callable[[int], Trial]]] = {
    "memory-bound": _MEMORY_BOUND,
    "kernel": _KERNELS,
    "model": {**{name: partial(_model, name) for name in zoo.MODELS}, "unet": _unet},
    "decoding": {"decoding": _decoding},
    "training": {
        "resnet18-training": partial(_training, "resnet18", 64, 224, 1e-3),
        "gpt-training": partial(_training, "gpt", 8, 1024, 3e-2),
    },
}

KINDS = {name: kind for kind, named in _BY_KIND.items() for name in named}


def build(name: str, *, small: bool) -> Trial:
    torch.manual_seed(0)
    return _BY_KIND[KINDS[name]][name](_SMALL_ROWS if small else _ROWS)
