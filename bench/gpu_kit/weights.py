"""Weights that let full-size models fit in a small archive.

Each large tensor repeats a short table of random values. However the compiler then transposes,
packs or rounds it, it stays repetitive, and xz shrinks it hundreds of times. The tables travel with
the kit, so PyTorch has the same weights there whatever its version.
"""

from pathlib import Path

import numpy as np
import torch

# A prime, so that no stride in a tensor is a multiple of it, and a wrong index gives a wrong value.
PERIOD = 1021


def _nearest_power_of_two(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.clamp(min=2**-20).log2().round().exp2()


def _fit_batch_norms(module: torch.nn.Module, inputs: list[torch.Tensor]) -> None:
    """Fits each to what reaches it, with few distinct scales: folding one multiplies the table."""

    def fit(norm: torch.nn.Module, arguments: tuple[torch.Tensor]) -> None:
        variance, mean = torch.var_mean(arguments[0], dim=(0, 2, 3))
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(_nearest_power_of_two(variance))
        norm.weight.copy_(_nearest_power_of_two(norm.weight))

    norms = [layer for layer in module.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(fit) for norm in norms]
    if hooks:
        module(*inputs)
    for hook in hooks:
        hook.remove()


def _tables(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    state = module.state_dict()
    return {name: x.flatten()[:PERIOD] if x.dim() > 1 else x for name, x in state.items()}


def _fill(module: torch.nn.Module, tables: dict[str, torch.Tensor]) -> None:
    for name, tensor in module.state_dict().items():
        tensor.copy_(torch.from_numpy(np.resize(tables[name].numpy(), tensor.shape)))


def make_repetitive(module: torch.nn.Module, inputs: list[torch.Tensor], path: Path) -> None:
    """Changes the module's weights, and saves them."""
    _fill(module, _tables(module))
    _fit_batch_norms(module, inputs)
    np.savez(path, **{name: table.numpy() for name, table in _tables(module).items()})


def load(module: torch.nn.Module, path: Path) -> None:
    with np.load(path) as archive:
        _fill(module, {name: torch.from_numpy(table) for name, table in archive.items()})
