"""The networks that the training benchmarks run, with seeded weights and seeded data."""

from dataclasses import dataclass
from pathlib import Path

import ingot
import torch
import torchvision
from torch import nn
from torch.nn import functional

_WIDTH, _HEADS, _LAYERS, _VOCABULARY, _MIN_CONTEXT = 256, 4, 4, 4096, 128


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(_WIDTH)
        self.projections = nn.Linear(_WIDTH, 3 * _WIDTH)
        self.merge = nn.Linear(_WIDTH, _WIDTH)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(_WIDTH),
            nn.Linear(_WIDTH, 4 * _WIDTH),
            nn.GELU(),
            nn.Linear(4 * _WIDTH, _WIDTH),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, tokens, _ = x.shape
        query, key, value = (
            part.view(batch, tokens, _HEADS, _WIDTH // _HEADS).transpose(1, 2)
            for part in self.projections(self.attention_norm(x)).split(_WIDTH, dim=2)
        )
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.merge(mixed.transpose(1, 2).reshape(batch, tokens, _WIDTH))
        return x + self.perceptron(x)


class _Gpt(nn.Module):
    def __init__(self, context: int) -> None:
        super().__init__()
        self.words = nn.Parameter(0.02 * torch.randn(_VOCABULARY, _WIDTH))
        self.places = nn.Parameter(0.02 * torch.randn(context, _WIDTH))
        self.blocks = nn.Sequential(*(_Block() for _ in range(_LAYERS)), nn.LayerNorm(_WIDTH))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = functional.embedding(x, self.words) + self.places[: x.shape[1]]
        return functional.linear(self.blocks(x), self.words)


@dataclass(frozen=True)
class Task:
    """A network in training mode, and what it is trained on."""

    module: nn.Module
    inputs: torch.Tensor
    labels: torch.Tensor

    def export(self, path: Path) -> None:
        ingot.export(self.module, path, example_inputs={"x": self.inputs[:2]})

    def step(self, optimizer: torch.optim.Optimizer, batch: slice) -> float:
        optimizer.zero_grad()
        logits = self.module(self.inputs[batch])
        loss = functional.cross_entropy(logits.flatten(end_dim=-2), self.labels[batch].flatten())
        del logits
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.item()


def build(name: str, samples: int, side: int) -> Task:
    """`side` is that of an image, or the number of tokens."""
    torch.manual_seed(0)
    if name == "gpt":
        tokens = torch.randint(_VOCABULARY, (samples, side + 1))
        return Task(_Gpt(max(side, _MIN_CONTEXT)), tokens[:, :-1], tokens[:, 1:])
    if name == "mlp":
        layers = (nn.Linear(side, 100), nn.ReLU(), nn.Linear(100, 50), nn.Tanh(), nn.Linear(50, 10))
        module: nn.Module = nn.Sequential(*layers)
        return Task(module, torch.randn(samples, side), torch.randint(10, (samples,)))
    module = torchvision.models.get_model(name)
    return Task(module, torch.randn(samples, 3, side, side), torch.randint(1000, (samples,)))


def use_channels_last(module: nn.Module) -> None:
    """PyTorch's faster layout on a CPU. Convolutions follow their weights."""
    for weight in module.parameters():
        if weight.dim() == 4:
            weight.data = weight.data.contiguous(memory_format=torch.channels_last)


def optimizer(name: str, module: nn.Module, rate: float, decay: float) -> torch.optim.Optimizer:
    if name == "adamw":
        return torch.optim.AdamW(module.parameters(), rate, weight_decay=decay)
    momentum = 0 if name == "sgd" else 0.9
    return torch.optim.SGD(
        module.parameters(), rate, momentum, weight_decay=decay, nesterov=name == "nesterov"
    )
