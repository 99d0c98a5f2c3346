"""A decoder of Llama 2 7B's shape with seeded int4 weights, as ONNX Runtime's builder writes it."""

import sys
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import numpy.typing as npt
import onnx
from onnx import TensorProto, helper

from bench.models import zoo

_LAYERS, _WIDTH, _MLP_WIDTH, _HEADS, _VOCABULARY, _CONTEXT = 32, 4096, 11008, 32, 32000, 4096
_HEAD_SIZE = _WIDTH // _HEADS
_BLOCK = 32
# The standard deviation of a uniform int4 number.
_INT4_DEVIATION = 4.6
_EPSILON = 1e-5
_PAGE_BYTES = 4096
_VENDOR = "com.microsoft"


def _cache_names(prefix: str, layer: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for part in ("key", "value")]


class _Builder:
    """Each weight goes to the data file as soon as it is made, so only one is ever in memory."""

    def __init__(self, data: BinaryIO) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self._data = data
        self._random = np.random.default_rng(0)

    def decoder(self, layers: int) -> None:
        shared = [*self._lengths(), *self._rotary_tables()]
        table = self._random.standard_normal((_VOCABULARY, _WIDTH), np.float32)
        residual = self._node("Gather", [self._weight(table), "input_ids"])
        x = self._node(
            "SimplifiedLayerNormalization", [residual, self._gain()], epsilon=_EPSILON, axis=-1
        )
        for layer in range(layers):
            x, residual = self._add_and_normalize(residual, self._attention(x, layer, shared))
            x, residual = self._add_and_normalize(residual, self._mlp(x))
        self._matmul(x, _WIDTH, _VOCABULARY)
        self.nodes[-1].output[0] = "logits"

    def _node(self, operator: str, inputs: list[str], **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def _weight(self, values: npt.NDArray[Any]) -> str:
        offset = self._data.seek(-self._data.tell() % _PAGE_BYTES, 1)
        self._data.write(values.data)
        place = {"location": Path(self._data.name).name, "offset": offset, "length": values.nbytes}
        weight = TensorProto(
            name=f"weight_{len(self.weights)}",
            data_type=helper.np_dtype_to_tensor_dtype(values.dtype),
            dims=values.shape,
            data_location=TensorProto.EXTERNAL,
        )
        for key, value in place.items():
            weight.external_data.add(key=key, value=str(value))
        self.weights.append(weight)
        return str(weight.name)

    def _gain(self) -> str:
        return self._weight(self._random.uniform(0.5, 1.5, _WIDTH).astype(np.float32))

    def _lengths(self) -> list[str]:
        """The position of each sequence's last token, and the length of the longest sequence."""
        ones = self._node("Constant", [], value_ints=[1])
        counts = self._node("ReduceSum", ["attention_mask", ones], keepdims=0)
        last = self._node("Sub", [counts, ones])
        shape = self._node("Shape", ["attention_mask"])
        total = self._node("Gather", [shape, self._node("Constant", [], value_int=1)])
        return [self._node("Cast", [x], to=TensorProto.INT32) for x in (last, total)]

    def _rotary_tables(self) -> list[str]:
        frequencies = 10000.0 ** -(np.arange(0, _HEAD_SIZE, 2) / _HEAD_SIZE)
        angles = np.outer(np.arange(_CONTEXT), frequencies)
        return [self._weight(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def _matmul(self, x: str, depth: int, columns: int) -> str:
        blocks = (columns, depth // _BLOCK)
        packed = self._random.integers(256, size=(*blocks, _BLOCK // 2), dtype=np.uint8)
        # The builder's scales have either sign. These keep the result about as large as `x`.
        scales = self._random.standard_normal(blocks, np.float32) / (_INT4_DEVIATION * depth**0.5)
        inputs = [x, self._weight(packed), self._weight(scales)]
        form = {"bits": 4, "block_size": _BLOCK, "accuracy_level": 4}
        return self._node("MatMulNBits", inputs, domain=_VENDOR, K=depth, N=columns, **form)

    def _add_and_normalize(self, residual: str, x: str) -> tuple[str, str]:
        """The normalized sum, and the sum."""
        inputs = [residual, x, self._gain()]
        y = self._node("SkipSimplifiedLayerNormalization", inputs, domain=_VENDOR, epsilon=_EPSILON)
        self.nodes[-1].output.extend(["", "", f"{y}_sum"])
        return y, f"{y}_sum"

    def _attention(self, x: str, layer: int, shared: list[str]) -> str:
        packed = self._matmul(x, _WIDTH, 3 * _WIDTH)
        inputs = [packed, "", "", *_cache_names("past_key_values", layer), *shared]
        form = {"num_heads": _HEADS, "kv_num_heads": _HEADS, "do_rotary": 1}
        mixed = self._node("GroupQueryAttention", inputs, domain=_VENDOR, **form)
        self.nodes[-1].output.extend(_cache_names("present", layer))
        return self._matmul(mixed, _WIDTH, _WIDTH)

    def _mlp(self, x: str) -> str:
        gate, up = (self._matmul(x, _WIDTH, _MLP_WIDTH) for _ in range(2))
        activation = self._node("Mul", [gate, self._node("Sigmoid", [gate])])
        return self._matmul(self._node("Mul", [activation, up]), _MLP_WIDTH, _WIDTH)


def _declare(name: str, element_type: int, *axes: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type, ["batch_size", *axes])


def _declare_cache(prefix: str, layers: int, length: str) -> list[onnx.ValueInfoProto]:
    names = [name for layer in range(layers) for name in _cache_names(prefix, layer)]
    return [_declare(name, TensorProto.FLOAT, _HEADS, length, _HEAD_SIZE) for name in names]


def write(path: Path, layers: int) -> None:
    with path.with_suffix(".onnx.data").open("wb") as data:
        builder = _Builder(data)
        builder.decoder(layers)
    inputs = [
        _declare("input_ids", TensorProto.INT64, "sequence_length"),
        _declare("attention_mask", TensorProto.INT64, "total_sequence_length"),
        *_declare_cache("past_key_values", layers, "past_sequence_length"),
    ]
    outputs = [
        _declare("logits", TensorProto.FLOAT, "sequence_length", _VOCABULARY),
        *_declare_cache("present", layers, "total_sequence_length"),
    ]
    graph = helper.make_graph(builder.nodes, "llama", inputs, outputs, builder.weights)
    opsets = [helper.make_opsetid("", 22), helper.make_opsetid(_VENDOR, 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def token_bytes(layers: int, past: int, float_bytes: int) -> int:
    """The weights and the cache that one token reads."""
    weights = _WIDTH * (layers * (4 * _WIDTH + 3 * _MLP_WIDTH) + _VOCABULARY)
    return weights // 2 + weights // _BLOCK * 4 + layers * 2 * past * _WIDTH * float_bytes


def fetch() -> Path:
    """The model's files take 4.7 GB."""
    path = zoo.FOLDER / "llama-7b-int4.onnx"
    # The graph is saved after its weights, so a run that was interrupted leaves no graph.
    if not path.exists():
        print(f"Writing {path}", file=sys.stderr)
        zoo.FOLDER.mkdir(parents=True, exist_ok=True)
        write(path, _LAYERS)
    return path
