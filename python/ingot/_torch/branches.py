"""Notes where a module's code branches on a size, since a trace keeps only one path."""

import builtins
import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch

_LIBRARIES = tuple(f"{Path(file).parent}/" for file in (torch.__file__, Path(__file__).parent))


def is_users(file: str) -> bool:
    """PyTorch's own branches on sizes choose between equal results."""
    return not file.startswith(_LIBRARIES)


@dataclass
class Branch:
    node: Any
    outcome: bool
    place: str

    @property
    def condition(self) -> Any:
        """What held, as a SymPy expression."""
        return self.node.expr if self.outcome else ~self.node.expr


@contextlib.contextmanager
def watching(branches: list[Branch]) -> Iterator[None]:
    """Also keeps `len(tensor)` symbolic, which Python would turn into the example's size."""
    decide, count = torch.SymBool.__bool__, builtins.len

    def noting(condition: Any) -> bool:
        outcome = decide(condition)
        frame = sys._getframe(1)
        # The truth of an integer is asked by way of that file.
        while frame.f_code.co_filename == torch.__file__ and frame.f_back is not None:
            frame = frame.f_back
        if is_users(file := frame.f_code.co_filename):
            branches.append(Branch(condition.node, outcome, f"{Path(file).name}:{frame.f_lineno}"))
        return outcome

    def length(value: Any) -> Any:
        return value.shape[0] if isinstance(value, torch.Tensor) and value.dim() else count(value)

    with mock.patch.object(torch.SymBool, "__bool__", noting), mock.patch("builtins.len", length):
        yield
