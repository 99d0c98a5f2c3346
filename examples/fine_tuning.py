"""What the two examples of fine-tuning share: their arguments, and the same recipe in PyTorch."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional
from torch.utils.data import DataLoader

from examples.demo import DIST

ALLOWED_GAP = 0.01


@dataclass
class Recipe:
    epochs: int
    rate: float
    head: str
    """The new layer, which learns `head_factor` times as fast."""
    head_factor: float = 10
    batch_size: int = 32
    warmup: int = 20
    weight_decay: float = 0.01
    label_smoothing: float = 0.1

    def compile_flags(self) -> list[str]:
        return (
            f"--loss softmax-cross-entropy --label-smoothing {self.label_smoothing} "
            f"--optimizer adamw --lr-scale {self.head}.*={self.head_factor} "
            "--weight-decay-scale *.bias=0"
        ).split()

    def train_flags(self) -> list[str]:
        return (
            f"--epochs {self.epochs} --batch-size {self.batch_size} --lr {self.rate} "
            f"--warmup {self.warmup} --schedule linear --weight-decay {self.weight_decay}"
        ).split()

    def train_in_pytorch(self, module: torch.nn.Module, batches: DataLoader[Any]) -> None:
        groups = [
            {
                "params": [weight],
                "lr": self.rate * (self.head_factor if name.startswith(f"{self.head}.") else 1),
                "weight_decay": 0 if name.endswith(".bias") else self.weight_decay,
            }
            for name, weight in module.named_parameters()
        ]
        optimizer, steps = torch.optim.AdamW(groups), self.epochs * len(batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer,
            lambda done: min((done + 1) / self.warmup, (steps - done) / (steps - self.warmup)),
        )
        module.train()
        for _ in range(self.epochs):
            for inputs, labels in batches:
                loss = functional.cross_entropy(
                    _logits(module, inputs), labels, label_smoothing=self.label_smoothing
                )
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                schedule.step()


def _logits(module: torch.nn.Module, inputs: Any) -> torch.Tensor:
    return module(inputs) if isinstance(inputs, torch.Tensor) else module(**inputs).logits


@torch.no_grad()
def accuracy_of(module: torch.nn.Module, batches: Iterable[Sequence[Any]]) -> float:
    module.eval()
    right = [_logits(module, inputs).argmax(1) == labels for inputs, labels in batches]
    return float(torch.cat(right).float().mean())


def start(name: str, description: str | None) -> argparse.Namespace:
    """Goes to the example's folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--folder", type=Path, default=DIST / name, help="where the files go")
    parser.add_argument("--compare", action="store_true", help="then train in PyTorch too")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)
    torch.manual_seed(0)
    return options


def compare(accuracy: float, train_in_pytorch: Callable[[], float]) -> None:
    started = time.perf_counter()
    theirs = train_in_pytorch()
    print(f"PyTorch reaches {theirs:.1%}, in {time.perf_counter() - started:.0f} s.")
    if accuracy < theirs - ALLOWED_GAP:
        sys.exit("Ingot's model is more than a point behind.")
