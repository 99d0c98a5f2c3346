"""The kit's cases: a small module for each kind of kernel, and the benchmark's networks."""

# PyTorch is absent from the environment that checks types.
# mypy: allow-subclassing-any

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

from bench.gpu_kit.plan import Kind

Tensors = dict[str, torch.Tensor]

DTYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

# With this many rows, no GPU's cache holds the tensors of a memory-bound case.
_ROWS = 8192
_QUICK_ROWS = 128
_WIDTH = 4096


@dataclass(frozen=True)
class Case:
    """A module in f32, which takes its inputs by position."""

    module: nn.Module
    inputs: Tensors
    outputs: list[str]


class Formula(nn.Module):
    """Calls a function with its layers, and then the inputs."""

    def __init__(self, function: Callable[..., torch.Tensor], *layers: nn.Module) -> None:
        super().__init__()
        self.function = function
        self.layers = nn.ModuleList(layers)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.function(*self.layers, *inputs)


def _case(module: nn.Module, *inputs: torch.Tensor | tuple[int, ...]) -> Case:
    """An input that is given as a shape is random."""
    # A fresh normalisation has unit scales and zero biases, which a kernel could drop unnoticed.
    for parameter in module.parameters():
        if parameter.dim() == 1:
            nn.init.uniform_(parameter, 0.5, 1.5)
    tensors = [torch.randn(given) if isinstance(given, tuple) else given for given in inputs]
    return Case(module.eval(), {f"x{i}": tensor for i, tensor in enumerate(tensors)}, ["y"])


def _attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return functional.scaled_dot_product_attention(q, k, v, attn_mask=mask)


# Each takes a number of rows.
_MEMORY_BOUND: dict[str, Callable[[int], Case]] = {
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

_KERNELS: dict[str, Callable[[int], Case]] = {
    "gather": lambda rows: _case(nn.Embedding(1000, 768), torch.randint(1000, (rows,))),
    "linear": lambda rows: _case(
        Formula(
            lambda linear, x: functional.gelu(linear(x), approximate="tanh"), nn.Linear(768, 3072)
        ),
        (rows // 16, 768),
    ),
    "convolution": lambda rows: _case(
        Formula(lambda convolve, x: torch.relu(convolve(x) + x), nn.Conv2d(64, 64, 3, padding=1)),
        (1, 64, rows // 128, 56),
    ),
    "attention": lambda rows: _case(
        Formula(_attend), *[(1, 12, rows // 16, 64)] * 3, (1, 1, 1, rows // 16)
    ),
}


def kernel_kinds() -> dict[str, Kind]:
    kinds: dict[str, Kind] = dict.fromkeys(_MEMORY_BOUND, "memory-bound")
    return kinds | dict.fromkeys(_KERNELS, "kernel")


def build(name: str, *, quick: bool) -> Case:
    torch.manual_seed(0)
    if kernel := (_MEMORY_BOUND | _KERNELS).get(name):
        return kernel(_QUICK_ROWS if quick else _ROWS)
    # Only whole models need torchvision and transformers.
    from bench.models import networks

    network = networks.build(name)
    return Case(network.module, network.sample(), network.outputs)


def converted(inputs: Tensors, dtype: torch.dtype) -> Tensors:
    return {name: x.to(dtype) if x.is_floating_point() else x for name, x in inputs.items()}
