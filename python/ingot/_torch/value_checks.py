"""Switches off the places where PyTorch's own code looks at values and changes no result."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch


def _is_said_to_be_causal(mask: Any, is_causal: bool | None = None, size: Any = None) -> bool:
    return is_causal is True


@contextlib.contextmanager
def without_value_checks() -> Iterator[None]:
    """A transformer applies its mask without asking if it is causal, and no argument is checked."""
    with (
        mock.patch("torch.nn.modules.transformer._detect_is_causal_mask", _is_said_to_be_causal),
        mock.patch.object(torch.distributions.Distribution, "_validate_args", False),
    ):
        yield
