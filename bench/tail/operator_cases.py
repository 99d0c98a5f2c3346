"""A model of one node for each operator, at a size that is usual for it.

One axis of each case is dynamic, and the sweep also runs the case with that axis ten times as long.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from tests.support.graph import Graph


@dataclass(frozen=True)
class Grows:
    """The usual size of the dynamic axis."""

    size: int


class Case(Graph):
    """Builds a model together with its inputs."""

    def __init__(self, scale: int, opset: int) -> None:
        super().__init__(opset=opset)
        self.scale = scale
        self.inputs_fed: dict[str, Any] = {}

    def _fed(self, shape: tuple[int | Grows, ...], draw: Callable[[list[int]], Any]) -> str:
        name = f"x{len(self.inputs_fed)}"
        array = draw(
            [size.size * self.scale if isinstance(size, Grows) else size for size in shape]
        )
        self.inputs_fed[name] = np.asarray(array)
        labels = [f"n{size.size}" if isinstance(size, Grows) else size for size in shape]
        labels += array.shape[len(shape) :]
        return str(self.input(name, labels, array.dtype))

    def x(self, *shape: int | Grows, low: float = -3, high: float = 3, dtype: Any = "f4") -> str:
        return self._fed(shape, lambda sizes: self.random.uniform(low, high, sizes).astype(dtype))

    def ints(self, *shape: int | Grows, below: int = 100, dtype: Any = "i8") -> str:
        return self.x(*shape, low=0, high=below, dtype=dtype)

    def bools(self, *shape: int | Grows, share: float = 0.5) -> str:
        return self._fed(shape, lambda sizes: self.random.random(sizes) < share)

    def boxes(self, *shape: int | Grows, side: float) -> str:
        def draw(sizes: list[int]) -> Any:
            corner = self.random.uniform(0, 0.8 * side, (*sizes, 2))
            extent = self.random.uniform(0.02 * side, 0.2 * side, (*sizes, 2))
            return np.concatenate([corner, corner + extent], -1).astype("f4")

        return self._fed(shape, draw)

    def bytes(self, *shape: int) -> str:
        return str(self.constant(self.random.integers(-64, 64, shape).astype("i1")))


Build = Callable[[Case], Any]

_ROWS = (Grows(256), 768)
_IMAGE = (1, 64, Grows(56), 56)
_ONE = np.float32(0.05), np.uint8(128)
_SIGNED = np.float32(0.05), np.int8(0)


def _each(operators: str, build: Callable[[Case, Any], Any]) -> Iterator[tuple[str, Build]]:
    for name in operators.split():
        yield name, lambda g, name=name: build(g, getattr(g, name))  # type: ignore[misc]


def _elementwise() -> Iterator[tuple[str, Build]]:
    yield from _each(
        "Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity "
        "IsInf IsNaN LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus "
        "Softsign Tan Tanh ThresholdedRelu Dropout",
        lambda g, op: op(g.x(*_ROWS)),
    )
    yield from _each("Acos Asin Atanh", lambda g, op: op(g.x(*_ROWS, low=-0.9, high=0.9)))
    yield from _each("Acosh Log Reciprocal Sqrt", lambda g, op: op(g.x(*_ROWS, low=1)))
    yield from _each(
        "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Pow PRelu Sub Sum",
        lambda g, op: op(g.x(*_ROWS, low=1), g.x(*_ROWS, low=1)),
    )
    yield from _each("And Or Xor", lambda g, op: op(g.bools(*_ROWS), g.bools(*_ROWS)))
    yield from _each(
        "BitwiseAnd BitwiseOr BitwiseXor", lambda g, op: op(g.ints(*_ROWS), g.ints(*_ROWS))
    )
    yield (
        "BitShift",
        lambda g: g.BitShift(g.ints(*_ROWS, dtype="u4"), np.uint32(3), direction="LEFT"),
    )
    yield "BitwiseNot", lambda g: g.BitwiseNot(g.ints(*_ROWS))
    yield "Cast", lambda g: g.Cast(g.x(*_ROWS), to=onnx.TensorProto.INT64)
    yield "Cast to f16", lambda g: g.Cast(g.x(*_ROWS), to=onnx.TensorProto.FLOAT16)
    yield "Clip", lambda g: g.Clip(g.x(*_ROWS), -1.0, 1.0)
    yield "Div of i64", lambda g: g.Div(g.ints(*_ROWS), g.x(*_ROWS, low=1, high=9, dtype="i8"))
    yield "Exp of f64", lambda g: g.Exp(g.x(*_ROWS, dtype="f8"))
    yield "Mod", lambda g: g.Mod(g.ints(*_ROWS), g.x(*_ROWS, low=1, high=9, dtype="i8"))
    yield "Mod of floats", lambda g: g.Mod(g.x(*_ROWS), g.x(*_ROWS, low=1), fmod=1)
    yield "Not", lambda g: g.Not(g.bools(*_ROWS))
    yield "Pow by 3", lambda g: g.Pow(g.x(*_ROWS), 3.0)
    yield "Sin of f64", lambda g: g.Sin(g.x(*_ROWS, dtype="f8"))
    yield "Tanh of f64", lambda g: g.Tanh(g.x(*_ROWS, dtype="f8"))
    yield "Where", lambda g: g.Where(g.bools(*_ROWS), g.x(*_ROWS), g.x(*_ROWS))
    yield "Add of narrow rows", lambda g: g.Add(g.x(Grows(65536), 3), g.weight(3))
    yield from _each("RandomNormalLike RandomUniformLike", lambda g, op: op(g.x(*_ROWS)))
    yield "Bernoulli", lambda g: g.Bernoulli(g.x(*_ROWS, low=0, high=1))
    yield "Multinomial", lambda g: g.Multinomial(g.x(4, Grows(5000)), sample_size=100)


def _reductions() -> Iterator[tuple[str, Build]]:
    for axis, suffix in (1, ""), (0, " of columns"):
        for name, build in _each(
            "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
            "ReduceProd ReduceSum ReduceSumSquare",
            lambda g, op, axis=axis: op(g.x(*_ROWS, low=0.99, high=1.01), [axis]),  # type: ignore[misc]
        ):
            yield name + suffix, build
        for name, build in _each(
            "ArgMax ArgMin Hardmax LogSoftmax LpNormalization Softmax",
            lambda g, op, axis=axis: op(g.x(*_ROWS), axis=axis),  # type: ignore[misc]
        ):
            yield name + suffix, build
        yield f"CumSum{suffix}", lambda g, axis=axis: g.CumSum(g.x(*_ROWS, low=0), np.int64(axis))  # type: ignore[misc]
    yield "ArgMax of channels", lambda g: g.ArgMax(g.x(1, 21, Grows(128), 128), axis=1)
    yield "ArgMax of one row", lambda g: g.ArgMax(g.x(1, Grows(150_000)), axis=1)
    yield "CumSum of one row", lambda g: g.CumSum(g.ints(Grows(200_000)), np.int64(0))
    yield "ReduceSum of all", lambda g: g.ReduceSum(g.x(*_ROWS, low=0))
    yield "ReduceSum of narrow rows", lambda g: g.ReduceSum(g.x(Grows(65536), 3), [1])
    yield "Softmax of narrow rows", lambda g: g.Softmax(g.x(Grows(65536), 2))
    yield "Softmax of channels", lambda g: g.Softmax(g.x(1, 21, Grows(128), 128), axis=1)
    yield from _each(
        "GlobalAveragePool GlobalMaxPool MeanVarianceNormalization", lambda g, op: op(g.x(*_IMAGE))
    )
    yield "LRN", lambda g: g.LRN(g.x(*_IMAGE), size=5)
    yield "RMSNormalization", lambda g: g.RMSNormalization(g.x(*_ROWS), g.weight(768))
    yield "LayerNormalization", lambda g: g.LayerNormalization(g.x(*_ROWS), g.weight(768))
    yield "InstanceNormalization", lambda g: g.InstanceNormalization(g.x(*_IMAGE), *_weights(g, 2))
    yield "BatchNormalization", lambda g: g.BatchNormalization(g.x(*_IMAGE), *_weights(g, 4))
    yield (
        "GroupNormalization",
        lambda g: g.GroupNormalization(g.x(*_IMAGE), *_weights(g, 2), num_groups=8),
    )
    yield from _each(
        "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
        lambda g, op: op(g.x(*_ROWS), g.ints(Grows(256))),
    )


def _weights(g: Case, count: int) -> list[str]:
    return [g.weight(64, mean=1, deviation=0.1) for _ in range(count)]


def _movement() -> Iterator[tuple[str, Build]]:
    yield "CenterCropPad", lambda g: g.CenterCropPad(g.x(*_IMAGE), [40], axes=[3])
    yield "Concat", lambda g: g.Concat(g.x(*_ROWS), g.x(*_ROWS), axis=1)
    yield "Concat of 2,000", lambda g: g.Concat(*(g.x(Grows(8), 16) for _ in range(2000)), axis=0)
    yield (
        "Concat of columns",
        lambda g: g.Concat(*(g.x(Grows(50_000), 1) for _ in range(4)), axis=1),
    )
    yield "ConstantOfShape", lambda g: g.ConstantOfShape(g.Shape(g.x(*_ROWS)))
    yield from _each("DepthToSpace SpaceToDepth", lambda g, op: op(g.x(*_IMAGE), blocksize=2))
    yield "Expand", lambda g: g.Expand(g.x(Grows(256), 1), [1, 768])
    yield from _each("EyeLike Flatten Shape Size Trilu", lambda g, op: op(g.x(*_ROWS)))
    yield "Gather", lambda g: g.Gather(g.weight(30_000, 256), g.ints(Grows(512), below=30_000))
    yield "Gather of columns", lambda g: g.Gather(g.x(*_ROWS), g.ints(512, below=768), axis=1)
    yield "GatherElements", lambda g: g.GatherElements(g.x(*_ROWS), g.ints(*_ROWS), axis=1)
    yield "GatherND", lambda g: g.GatherND(g.x(100, 100, 16), g.ints(Grows(10_000), 2))
    yield "OneHot", lambda g: g.OneHot(g.ints(Grows(2000)), np.int64(100), [0.0, 1.0])
    for mode in "constant", "edge", "reflect", "wrap":
        pads = [0, 0, 2, 2] * 2
        yield f"Pad, {mode}", lambda g, mode=mode, pads=pads: g.Pad(g.x(*_IMAGE), pads, mode=mode)  # type: ignore[misc]
    yield "Range", lambda g: g.Range(np.int64(0), g.Size(g.x(*_ROWS)), np.int64(1))
    yield "Reshape", lambda g: g.Reshape(g.x(*_ROWS), [-1, 12, 64])
    yield "ReverseSequence", lambda g: g.ReverseSequence(g.x(Grows(100), 8, 256), g.ints(8))
    yield (
        "ScatterElements",
        lambda g: g.ScatterElements(g.x(*_ROWS), g.ints(*_ROWS), g.x(*_ROWS), axis=1),
    )
    yield (
        "ScatterElements, add",
        lambda g: g.ScatterElements(
            g.x(1000, 64),
            g.ints(Grows(4000), 64, below=1000),
            g.x(Grows(4000), 64),
            reduction="add",
        ),
    )
    yield (
        "ScatterND",
        lambda g: g.ScatterND(
            g.x(1000, 64), g.ints(Grows(4000), 1, below=1000), g.x(Grows(4000), 64), reduction="max"
        ),
    )
    yield "Slice", lambda g: g.Slice(g.x(*_ROWS), [100], [600], [1])
    yield "Slice by 2", lambda g: g.Slice(g.x(*_IMAGE), [0, 0], [9999, 9999], [2, 3], [2, 2])
    yield "Slice backwards", lambda g: g.Slice(g.x(*_ROWS), [-1], [-9999], [1], [-1])
    yield "Split", lambda g: g.Split(g.x(*_ROWS), axis=1, num_outputs=3, results=3)
    yield "Split in 768", lambda g: g.Split(g.x(*_ROWS), axis=1, num_outputs=768, results=768)
    yield "Squeeze", lambda g: g.Squeeze(g.x(*_IMAGE), [0])
    yield "Tile", lambda g: g.Tile(g.x(Grows(64), 192), [4, 4])
    yield "Transpose", lambda g: g.Transpose(g.x(*_ROWS))
    yield "Transpose of heads", lambda g: g.Transpose(g.x(Grows(256), 12, 64), perm=[1, 0, 2])
    yield "Transpose of pixels", lambda g: g.Transpose(g.x(Grows(224), 224, 3), perm=[2, 0, 1])
    yield "Unsqueeze", lambda g: g.Unsqueeze(g.x(*_ROWS), [0])


def _selection() -> Iterator[tuple[str, Build]]:
    yield "Compress", lambda g: g.Compress(g.x(Grows(200_000)), g.bools(Grows(200_000)))
    yield "NonZero", lambda g: g.NonZero(g.bools(*_ROWS))
    yield "NonZero, sparse", lambda g: g.NonZero(g.bools(*_ROWS, share=0.001))
    yield "TopK", lambda g: g.TopK(g.x(4, Grows(50_000)), [50], results=2)
    yield "TopK of narrow rows", lambda g: g.TopK(g.x(Grows(4096), 8), [2], results=2)
    yield "TopK of neighbours", lambda g: g.TopK(g.x(Grows(256), 1024), [20], results=2)
    yield "TopK, 1", lambda g: g.TopK(g.x(*_ROWS), [1], results=2)
    yield "TopK, all", lambda g: g.TopK(x := g.x(Grows(200_000)), g.Shape(x), results=2)
    yield "Unique", lambda g: g.Unique(g.ints(Grows(200_000), below=1000), results=4)
    yield "Unique of floats", lambda g: g.Unique(g.x(Grows(20_000)), results=4)
    yield "Unique of rows", lambda g: g.Unique(g.ints(Grows(2000), 3, below=9), axis=0, results=4)

    def suppress(g: Case, classes: int, count: int, most: int, *threshold: float) -> Any:
        boxes = g.boxes(1, Grows(count), side=640)
        scores = g.x(1, classes, Grows(count), low=0, high=1)
        return g.NonMaxSuppression(boxes, scores, [most], 0.5, *threshold)

    yield "NonMaxSuppression", lambda g: suppress(g, 80, 25_200, 100, 1 - 100 / (80 * 25_200))
    yield "NonMaxSuppression, all", lambda g: suppress(g, 1, 1000, 2**63 - 1)
    yield "NonMaxSuppression, few", lambda g: suppress(g, 20, 2000, 20)


def _signals() -> Iterator[tuple[str, Build]]:
    yield "DFT", lambda g: g.DFT(g.x(1, Grows(4096), 1))
    yield "DFT of 4,800", lambda g: g.DFT(g.x(1, Grows(4800), 2))
    yield "DFT of rows", lambda g: g.DFT(g.x(Grows(64), 1024, 1), onesided=1)
    yield "DFT of a prime", lambda g: g.DFT(g.x(Grows(4), 4099, 2), inverse=1)
    for length in 16, 400, 512:
        yield (
            f"STFT of {length}",
            lambda g, n=length: g.STFT(g.x(1, Grows(16_000), 1), np.int64(n // 4), g.weight(n)),  # type: ignore[misc]
        )
    yield from _each(
        "BlackmanWindow HammingWindow HannWindow", lambda g, op: op(g.Size(g.x(Grows(4096))))
    )


def _images() -> Iterator[tuple[str, Build]]:
    def window(size: int, stride: int = 1) -> dict[str, Any]:
        return {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}

    yield from _each("AveragePool LpPool MaxPool", lambda g, op: op(g.x(*_IMAGE), **window(3, 2)))
    for name, build in _each("AveragePool MaxPool", lambda g, op: op(g.x(*_IMAGE), **window(13))):
        yield f"{name} of 13x13", build
    yield "MaxPool with indices", lambda g: g.MaxPool(g.x(*_IMAGE), results=2, **window(3, 2))
    yield "MaxPool of one channel", lambda g: g.MaxPool(g.x(1, 1, Grows(480), 640), **window(9))
    yield "MaxPool of a signal", lambda g: g.MaxPool(g.x(1, 64, Grows(4000)), kernel_shape=[3])
    yield (
        "MaxUnpool",
        lambda g: g.MaxUnpool(
            *g.MaxPool(g.x(*_IMAGE), kernel_shape=[2, 2], strides=[2, 2], results=2),
            kernel_shape=[2, 2],
            strides=[2, 2],
        ),
    )
    yield "Col2Im", lambda g: g.Col2Im(g.x(Grows(1), 32 * 9, 54 * 54), [56, 56], [3, 3])
    for mode in "nearest", "linear", "cubic":
        doubled = [1.0, 1.0, 2.0, 2.0]
        yield f"Resize, {mode}", lambda g, m=mode, s=doubled: g.Resize(g.x(*_IMAGE), "", s, mode=m)  # type: ignore[misc]
        yield (
            f"GridSample, {mode}",
            lambda g, mode=mode: g.GridSample(  # type: ignore[misc]
                g.x(1, 32, 64, 64), g.x(1, Grows(64), 64, 2, low=-1, high=1), mode=mode
            ),
        )
    yield (
        "Resize, antialias",
        lambda g: g.Resize(
            g.x(1, 3, Grows(480), 640), "", [1.0, 1.0, 0.25, 0.25], mode="linear", antialias=1
        ),
    )
    yield "AffineGrid", lambda g: g.AffineGrid(t := g.x(Grows(1), 2, 3), _grid_size(g, t))
    for ratio in 0, 2:
        yield (
            f"RoiAlign, ratio {ratio}",
            lambda g, ratio=ratio: g.RoiAlign(  # type: ignore[misc]
                g.x(1, 256, 50, 50),
                g.boxes(Grows(100), side=50),
                g.ints(Grows(100), below=1),
                output_height=7,
                output_width=7,
                sampling_ratio=ratio,
            ),
        )
    yield (
        "MaxRoiPool",
        lambda g: g.MaxRoiPool(
            g.x(1, 256, 50, 50),
            g.Pad(g.boxes(Grows(100), side=50), [0, 1, 0, 0]),
            pooled_shape=[7, 7],
        ),
    )
    yield "Conv", lambda g: g.Conv(g.x(*_IMAGE), g.weight(64, 64, 3, 3), **window(3))
    yield "Conv, 1x1", lambda g: g.Conv(g.x(*_IMAGE), g.weight(64, 64, 1, 1))
    yield "Conv, depthwise", lambda g: g.Conv(g.x(*_IMAGE), g.weight(64, 1, 3, 3), group=64)
    yield "Conv, grouped", lambda g: g.Conv(g.x(*_IMAGE), g.weight(64, 4, 3, 3), group=16)
    yield "Conv, one channel", lambda g: g.Conv(g.x(1, 1, Grows(480), 640), g.weight(1, 1, 5, 5))
    yield "Conv of a signal", lambda g: g.Conv(g.x(1, 128, Grows(1000)), g.weight(128, 128, 7))
    yield (
        "Conv of a video",
        lambda g: g.Conv(g.x(1, 16, Grows(8), 28, 28), g.weight(32, 16, 3, 3, 3)),
    )
    yield "Conv by an input", lambda g: g.Conv(g.x(*_IMAGE), g.x(64, 64, 3, 3))
    yield (
        "ConvTranspose",
        lambda g: g.ConvTranspose(g.x(*_IMAGE), g.weight(64, 32, 4, 4), strides=[2, 2]),
    )
    yield (
        "ConvTranspose of a signal",
        lambda g: g.ConvTranspose(g.x(1, 256, Grows(200)), g.weight(256, 128, 16), strides=[8]),
    )
    yield (
        "DeformConv",
        lambda g: g.DeformConv(
            g.x(*_IMAGE), g.weight(64, 64, 3, 3), g.x(1, 18, Grows(56), 56), **window(3)
        ),
    )


def _grid_size(g: Case, matrices: str) -> Any:
    return g.Concat(g.Shape(matrices, end=1), [3, 224, 224], axis=0)


def _matrices() -> Iterator[tuple[str, Build]]:
    yield "MatMul", lambda g: g.MatMul(g.x(*_ROWS), g.weight(768, 768))
    yield "MatMul of inputs", lambda g: g.MatMul(g.x(12, Grows(128), 64), g.x(12, 64, 128))
    yield (
        "MatMul of small matrices",
        lambda g: g.MatMul(g.x(Grows(9999), 3, 3), g.x(Grows(9999), 3, 3)),
    )
    yield "MatMul by a vector", lambda g: g.MatMul(g.x(*_ROWS), g.x(768))
    yield "MatMul of a vector", lambda g: g.MatMul(g.x(1, 256), g.x(256, Grows(768)))
    yield "MatMul of f64", lambda g: g.MatMul(g.x(*_ROWS, dtype="f8"), g.x(768, 64, dtype="f8"))
    yield "Gemm", lambda g: g.Gemm(g.x(*_ROWS), g.x(64, 768), g.weight(64), transB=1)
    yield (
        "Einsum",
        lambda g: g.Einsum(g.x(Grows(128), 8, 64), g.x(128, 8, 64), equation="qhd,khd->hqk"),
    )
    yield "Det", lambda g: g.Det(g.x(Grows(1000), 3, 3))
    yield "Det of 64x64", lambda g: g.Det(g.x(Grows(4), 64, 64, low=-0.4, high=0.4))
    yield (
        "Attention",
        lambda g: g.Attention(*(g.x(1, 8, Grows(128), 64) for _ in "qkv"), is_causal=1),
    )
    yield (
        "RotaryEmbedding",
        lambda g: g.RotaryEmbedding(
            g.x(1, 8, Grows(256), 64), g.weight(4096, 32), g.weight(4096, 32), g.ints(1, Grows(256))
        ),
    )
    for name, gates in ("RNN", 1), ("GRU", 3), ("LSTM", 4):
        yield (
            name,
            lambda g, name=name, n=gates: g.node(  # type: ignore[misc]
                name,
                g.x(Grows(50), 1, 128),
                *(g.weight(1, n * 128, 128, deviation=0.05) for _ in "wr"),
                hidden_size=128,
            ),
        )
    yield "QuantizeLinear", lambda g: g.QuantizeLinear(g.x(*_ROWS), *_ONE)
    yield "DequantizeLinear", lambda g: g.DequantizeLinear(g.ints(*_ROWS, dtype="u1"), *_ONE)
    yield "DynamicQuantizeLinear", lambda g: g.DynamicQuantizeLinear(g.x(*_ROWS), results=3)
    yield "MatMulInteger", lambda g: g.MatMulInteger(g.ints(*_ROWS, dtype="u1"), g.bytes(768, 768))
    yield "ConvInteger", lambda g: g.ConvInteger(g.ints(*_IMAGE, dtype="u1"), g.bytes(64, 64, 3, 3))
    wide = np.float32(4), np.uint8(128)
    yield (
        "QLinearMatMul",
        lambda g: g.QLinearMatMul(
            g.ints(*_ROWS, dtype="u1"), *_ONE, g.bytes(768, 768), *_SIGNED, *wide
        ),
    )
    yield (
        "QLinearConv",
        lambda g: g.QLinearConv(
            g.ints(*_IMAGE, dtype="u1"), *_ONE, g.bytes(64, 64, 3, 3), *_SIGNED, *wide
        ),
    )


def _control() -> Iterator[tuple[str, Build]]:
    def loop(g: Case) -> Any:
        rows, body = g.x(Grows(100), 256), g.subgraph()
        step, going = body.input("step", [], "i8"), body.input("going", [], bool)
        total = body.Add(body.input("total", [256]), body.Gather(rows, step))
        count = g.Gather(g.Shape(rows), np.int64(0))
        return g.Loop(count, "", g.weight(256), body=body.body(going, total, total), results=2)

    def scan(g: Case) -> Any:
        body = g.subgraph()
        total = body.Tanh(body.Add(body.input("total", [256]), body.input("row", [256])))
        graph = body.body(total, total)
        return g.Scan(g.weight(256), g.x(Grows(100), 256), body=graph, num_scan_inputs=1, results=2)

    def branch(g: Case) -> Any:
        x, then, otherwise = g.x(*_ROWS), g.subgraph(), g.subgraph()
        then_graph, else_graph = then.body(then.Relu(x)), otherwise.body(otherwise.Neg(x))
        return g.If(g.bools(1), then_branch=then_graph, else_branch=else_graph)

    yield "If", branch
    yield "Loop", loop
    yield "Scan", scan
    yield (
        "ConcatFromSequence",
        lambda g: g.ConcatFromSequence(g.SplitToSequence(g.x(Grows(256), 12, 64), axis=1), axis=0),
    )
    yield (
        "TfIdfVectorizer",
        lambda g: g.TfIdfVectorizer(
            g.ints(Grows(8), 256, below=2000),
            mode="TF",
            min_gram_length=1,
            max_gram_length=2,
            max_skip_count=0,
            ngram_counts=[0, 2000],
            ngram_indexes=list(range(3000)),
            pool_int64s=[*range(2000), *range(2000)],
        ),
    )


RANDOM = "Bernoulli", "Multinomial", "Random"
# ONNX Runtime lacks their newest versions.
_ONLY_IN_OLDER_OPSETS = *RANDOM, "MaxRoiPool", "RoiAlign"
_FAMILIES = _elementwise, _reductions, _movement, _selection, _signals, _images, _matrices, _control
CASES: dict[str, Build] = {name: build for family in _FAMILIES for name, build in family()}


def build(name: str, scale: int) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """The model, which is the same at every scale, and its inputs."""
    case = Case(scale, opset=21 if name.startswith(_ONLY_IN_OLDER_OPSETS) else 23)
    results = CASES[name](case)
    results = results if isinstance(results, list) else [results]
    return case.model(**{f"y{i}": result for i, result in enumerate(results)}), case.inputs_fed
