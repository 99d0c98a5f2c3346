"""Makes a trace show where gradients flow as autograd would have it.

An exported graph has only the forward pass, which says nothing of `no_grad`, `.data` or the
`backward` of an autograd function. Here each of those becomes a `detach`, which it keeps.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import torch
from torch.autograd.function import BackwardCFunction, Function
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils import checkpoint

# They write into buffers that they take as ordinary arguments.
_NORMALIZATIONS = {"batch_norm", "instance_norm", "native_batch_norm"}
_IN_PLACE = {"__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "__ipow__"}


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


class _DetachConstants(TorchFunctionMode):
    """Detaches each operand that requires no gradient, where it meets one that does."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        # The overloads that take a generator, even None, cannot have a dynamic size.
        kwargs = {
            key: x for key, x in (kwargs or {}).items() if key != "generator" or x is not None
        }
        name = getattr(function, "__name__", "")
        # A trace loses sight of what passes through `.data`.
        if function == torch.Tensor.data.__get__:
            return args[0].detach()
        if function == torch.Tensor.data.__set__:
            args[0].detach().copy_(args[1].detach())
            return None
        operands = [each for each in pytree.tree_leaves((args, kwargs)) if _is_float(each)]
        if not torch.is_grad_enabled() or not any(each.requires_grad for each in operands):
            return function(*args, **kwargs)
        written = [args[0]] if name in _IN_PLACE or (name[-1:] == "_" != name[-2:-1]) else []
        if name in _NORMALIZATIONS:
            written = [each for each in operands if each.dim() == 1]

        def stop(value: Any) -> Any:
            is_read = _is_float(value) and all(value is not each for each in written)
            return value.detach() if is_read and not value.requires_grad else value

        return function(*pytree.tree_map(stop, args), **pytree.tree_map(stop, kwargs))


class _Context:
    """Stands in for the context of an autograd function."""

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.needs_input_grad = tuple(_is_float(each) and each.requires_grad for each in args)
        self.saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors

    def mark_dirty(self, *_: Any) -> None:
        pass

    mark_non_differentiable = set_materialize_grads = save_for_forward = mark_dirty


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _scales_elements(node: Any) -> bool:
    """Whether a backward only multiplies each element, as a straight-through estimator's does."""
    if len(node._input_metadata) != 1 or node._forward_cls is checkpoint.CheckpointFunction:
        return False
    (result,) = node._input_metadata
    probe = 1e4 * torch.randn(result.shape, dtype=result.dtype, device=result.device)
    with torch.no_grad():
        slopes, gradients = (
            _as_tuple(node.apply(x)) for x in (torch.ones_like(probe), probe.clone())
        )
    return all(
        gradient is None
        or (gradient.shape == probe.shape and torch.allclose(gradient, probe * slope, 1e-3, 1e-2))
        for slope, gradient in zip(slopes, gradients, strict=True)
    )


def _with_own_slopes(function: Any) -> Callable[..., torch.Tensor]:
    """A forward with the same value, whose gradient is what the function's backward gives."""
    original, takes_context = function.forward, function.setup_context is Function.setup_context

    def forward(*args: Any) -> torch.Tensor:
        args = args[1:] if takes_context else args
        context = _Context(args)
        result = original(context, *args) if takes_context else original(*args)
        if not takes_context:
            function.setup_context(context, args, result)
        slopes = _as_tuple(function.backward(context, torch.ones_like(result)))
        result = result.detach()
        for argument, slope, is_needed in zip(args, slopes, context.needs_input_grad, strict=False):
            if is_needed and slope is not None:
                linear = argument * slope.detach()
                result = result + (linear - linear.detach())
        return result

    return forward


class Gradients:
    """An autograd function that does more than scale elements gets the gradient of its forward."""

    def __init__(self) -> None:
        self._scales_elements: dict[Any, bool] = {}

    def observe(self, outputs: Iterable[torch.Tensor]) -> None:
        """Finds the autograd functions of a real forward pass."""
        pending, seen = [each.grad_fn for each in outputs], set()
        while pending:
            node = pending.pop()
            if node is None or node in seen:
                continue
            seen.add(node)
            pending += [earlier for earlier, _ in node.next_functions]
            if isinstance(node, BackwardCFunction):
                so_far = self._scales_elements.get(node._forward_cls, True)
                self._scales_elements[node._forward_cls] = so_far and _scales_elements(node)

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for function in filter(self._scales_elements.get, self._scales_elements):
                forward = staticmethod(_with_own_slopes(function))
                stack.enter_context(mock.patch.object(function, "forward", forward))
            stack.enter_context(_DetachConstants())
            yield
