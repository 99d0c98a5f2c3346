"""From an exported program to ONNX, by way of PyTorch's core operators.

The exporter's own translations of the larger operators are made for inference, and some drop an
argument, such as `label_smoothing`. PyTorch's decompositions keep them all.
"""

from collections.abc import Callable
from typing import Any

import torch
from onnxscript import ir
from onnxscript import opset20 as op

from .._errors import BadInputError

OWN_DOMAIN = "ai.ingot"
OPSET = 20
aten = torch.ops.aten

# Their translations are exact, and Ingot has faster or steadier forms of them than of their parts.
_KEPT = (
    aten._native_batch_norm_legit_functional.default,
    aten._native_batch_norm_legit_no_training.default,
    aten.detach.default,
    aten.elu.default,
    aten.gelu.default,
    aten.layer_norm.default,
    aten.linalg_vector_norm.default,
    aten.linear.default,
    aten.matmul.default,
    aten.upsample_bilinear2d.vec,
    aten.upsample_nearest2d.vec,
)


def _clamp_like(example_bound: Any) -> Callable[..., torch.Tensor]:
    """What share of the gradient passes on a bound depends on its type and on PyTorch's version."""
    probe = torch.zeros((), requires_grad=True)
    with torch.enable_grad():
        share = float(torch.autograd.grad(probe.clamp(example_bound), probe)[0])

    def clamp(x: torch.Tensor, low: Any = None, high: Any = None) -> torch.Tensor:
        for bound, is_beyond in ((low, torch.lt), (high, torch.gt)):
            if bound is None:
                continue
            tie = bound if share == 0 else x if share == 1 else x / 2 + bound / 2
            inside = torch.where(x == bound, tie, x) if x.is_floating_point() else x
            x = torch.where(is_beyond(x, bound), bound, inside)
        return x

    return clamp


def _extreme(find: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    """Of equal elements, the first gets all of the gradient."""

    def along(x: torch.Tensor, dim: int, keepdim: bool = False) -> Any:
        if x.dim() == 0:
            return NotImplemented
        indices = find(x, dim, True)
        values = x.gather(dim, indices)
        return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))

    return along


def _choice(is_first: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    """Equal sides share the gradient, even if one is a constant."""

    def choose(a: torch.Tensor, b: torch.Tensor) -> Any:
        if not (a.is_floating_point() and b.is_floating_point()):
            return NotImplemented
        return torch.where(a == b, a / 2 + b / 2, torch.where(is_first(a, b) | a.isnan(), a, b))

    return choose


def _log_sigmoid(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    below = x < 0
    small = torch.exp(torch.where(below, x, -x))
    return torch.where(below, x, 0) - torch.log1p(small), small


def _binary_cross_entropy(
    p: torch.Tensor, target: torch.Tensor, weight: Any = None, reduction: int = 1
) -> torch.Tensor:
    """PyTorch bounds the logarithms and, apart from them, the slope."""
    fixed = aten.detach(p)
    terms = (target - 1) * torch.log1p(-fixed).clamp(-100) - target * fixed.log().clamp(-100)
    slope = aten.detach(fixed - target) / (fixed * (1 - fixed)).clamp(1e-12)
    terms = (terms + slope * (p - fixed)) * (1 if weight is None else weight)
    return terms if reduction == 0 else terms.mean() if reduction == 1 else terms.sum()


def _distances(a: torch.Tensor, b: torch.Tensor, p: float, mode: int | None) -> Any:
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, dim=-1)


def _hard_sigmoid(x: torch.Tensor) -> torch.Tensor:
    """It has no slope on its bounds, whatever `clamp` has."""
    return torch.where(x <= -3, 0, torch.where(x >= 3, 1, x / 6 + 0.5))


def _copy(target: torch.Tensor, source: torch.Tensor, non_blocking: bool = False) -> torch.Tensor:
    """An assignment to a slice becomes a copy, through which autograd cannot run."""
    return source.to(target.dtype).expand(target.shape).clone()


def _stable_sort(x: torch.Tensor, *, stable: bool, dim: int = -1, descending: bool = False) -> Any:
    """The exporter knows only the other form, and ONNX's is stable anyway."""
    return aten.sort.default(x, dim, descending)


def _decompositions() -> Any:
    table = torch.export.default_decompositions().materialize()
    for operator in list(table):
        if operator in _KEPT or operator.overloadpacket in (aten.bernoulli, aten.native_dropout):
            del table[operator]
    return table | {
        aten._cdist_forward.default: _distances,
        aten.binary_cross_entropy.default: _binary_cross_entropy,
        aten.clamp.default: _clamp_like(0),
        aten.clamp.Tensor: _clamp_like(torch.zeros(())),
        aten.copy.default: _copy,
        aten.empty_like.default: torch.zeros_like,
        aten.hardsigmoid.default: _hard_sigmoid,
        aten.hardswish.default: lambda x: x * _hard_sigmoid(x),
        aten.sort.stable: _stable_sort,
        aten.max.dim: _extreme(torch.argmax),
        aten.min.dim: _extreme(torch.argmin),
        aten.maximum.default: _choice(torch.gt),
        aten.minimum.default: _choice(torch.lt),
        aten.log_sigmoid_forward.default: _log_sigmoid,
    }


def _as_own(value: Any, name: str, **attributes: int) -> Any:
    node = value.producer()
    node.domain, node.op_type, node.version = OWN_DOMAIN, name, 1
    node.attributes.clear()
    node.attributes.update({key: ir.AttrInt64(key, each) for key, each in attributes.items()})
    return value


def _detach(x: Any) -> Any:
    return _as_own(op.Identity(x), "StopGradient")


def _embedding(
    weight: Any,
    indices: Any,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Any:
    rows = op.Gather(weight, indices)
    return rows if padding_idx < 0 else _as_own(rows, "Embedding", padding_idx=padding_idx)


def _batch_norm(
    x: Any,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Any, Any, Any, Any, Any]:
    """Only a backward kernel would read the two results after the first."""

    def filled(value: float) -> Any:
        return op.Expand(op.CastLike(value, running_mean), op.Shape(running_mean))

    weight, bias = filled(1.0) if weight is None else weight, filled(0.0) if bias is None else bias
    y, mean, variance = op.BatchNormalization(
        x,
        weight,
        bias,
        running_mean,
        running_var,
        epsilon=eps,
        momentum=1 - momentum,
        training_mode=1,
    )
    return y, op.Identity(mean), op.Identity(variance), mean, variance


def _count_stops(program: Any) -> int:
    return len(program.graph.find_nodes(op="call_function", target=aten.detach.default))


def decompose(program: Any) -> Any:
    """The result changes none of its arguments, and autograd can still run through it."""
    for node in program.graph.nodes:
        if node.target is aten.embedding.default and any(node.args[3:4]):
            raise BadInputError("Ingot has no gradient for an embedding with scale_grad_by_freq")
        if (
            getattr(node.target, "overloadpacket", None) is aten.embedding_bag
            and node.args[0].meta["val"].requires_grad
        ):
            raise BadInputError("Ingot has no gradient for EmbeddingBag; use Embedding and a sum")
    return program.run_decompositions(_decompositions())


def translate(program: Any, *, for_training: bool) -> Any:
    """Returns an ONNXProgram. Only one for training has Ingot's own operators."""
    translations = {aten._native_batch_norm_legit_functional.default: _batch_norm}
    if for_training:
        translations |= {aten.detach.default: _detach, aten.embedding.default: _embedding}
    translated = torch.onnx.export(
        program,
        opset_version=OPSET,
        custom_translation_table=translations,
        dynamo=True,
        # The exporter's rewrites fold batch norm away, and merge and rename weights.
        optimize=False,
        verbose=False,
    )
    if _count_stops(program) > 0 == _count_stops(translated.exported_program):
        raise BadInputError(f"the exporter of PyTorch {torch.__version__} drops `detach`")
    return translated
