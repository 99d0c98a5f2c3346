"""Small seeded networks with the structure of real ones, at sizes that fill no vector evenly."""

import numpy as np
from onnx import TensorProto

from tests.support.graph import Graph, f32

VOCABULARY = 61
MAX_TOKENS = 160
HEADS = 3
HEAD_WIDTH = 14
WIDTH = HEADS * HEAD_WIDTH


def perceptron(batch="batch"):
    """x[batch, 5] -> y[batch, 3]"""
    g = Graph()
    x = g.input("x", [batch, 5])
    hidden = g.Relu(g.Add(g.MatMul(x, g.weight(5, 19), name="first_layer"), g.weight(19)))
    return g.model(y=g.Add(g.MatMul(hidden, g.weight(19, 3)), g.weight(3)))


def cnn(height=29, width=23):
    """A stem, a residual block, an inverted residual block with a gate, and a classifier."""
    g = Graph()

    def convolve(x, inputs, outputs, size, stride=1, group=1):
        fan_in = inputs // group * size * size
        kernel = g.weight(outputs, inputs // group, size, size, deviation=fan_in**-0.5)
        y = g.Conv(x, kernel, strides=[stride] * 2, pads=[size // 2] * 4, group=group)
        scale, variance = (f32(g.random.uniform(0.5, 1.5, outputs)) for _ in range(2))
        return g.BatchNormalization(y, scale, g.weight(outputs), g.weight(outputs), variance)

    x = g.Relu(convolve(g.input("image", ["batch", 3, height, width]), 3, 20, 7, stride=2))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    branch = g.Relu(convolve(x, 20, 12, 1))
    branch = g.Relu(convolve(branch, 12, 12, 3, group=2))
    x = g.Relu(g.Add(convolve(branch, 12, 35, 3), convolve(x, 20, 35, 1)))

    branch = g.Clip(convolve(x, 35, 70, 1), 0.0, 6.0)
    branch = g.Clip(convolve(branch, 70, 70, 3, stride=2, group=70), 0.0, 6.0)
    gate = g.Sigmoid(convolve(g.GlobalAveragePool(branch), 70, 70, 1))
    features = convolve(g.Mul(branch, gate), 70, 17, 1)

    pooled = g.Flatten(g.GlobalAveragePool(features))
    logits = g.Gemm(pooled, g.weight(11, 17), g.weight(11), transB=1)
    return g.model(features=features, logits=logits)


def _linear(g, x, inputs, outputs):
    return g.Add(g.MatMul(x, g.weight(inputs, outputs, deviation=inputs**-0.5)), g.weight(outputs))


def _embed(g):
    words = g.input("input_ids", ["batch", "seq"], np.int64)
    positions = g.Range(0, g.Gather(g.Shape(words), 1), 1)
    embedded = g.Gather(g.weight(VOCABULARY, WIDTH), words)
    return g.Add(embedded, g.Gather(g.weight(MAX_TOKENS, WIDTH), positions)), positions


def _reshape_tokens(g, x, *token_shape):
    """Reshapes through shape arithmetic, as exporters do when batch and length are dynamic."""
    return g.Reshape(x, g.Concat(g.Slice(g.Shape(x), [0], [2]), list(token_shape), axis=0))


def _split_heads(g, query, key, value):
    orders = ((query, [0, 2, 1, 3]), (key, [0, 2, 3, 1]), (value, [0, 2, 1, 3]))
    return [g.Transpose(_reshape_tokens(g, x, HEADS, HEAD_WIDTH), perm=perm) for x, perm in orders]


def _merge_heads(g, x):
    return _linear(g, _reshape_tokens(g, g.Transpose(x, perm=[0, 2, 1, 3]), WIDTH), WIDTH, WIDTH)


def encoder():
    """BERT as older exporters write it: an additive mask, and layer norm and GELU spelled out."""
    g = Graph(opset=14)

    def normalize(x):
        centred = g.Sub(x, g.ReduceMean(x, axes=[-1]))
        variance = g.ReduceMean(g.Pow(centred, 2.0), axes=[-1])
        scaled = g.Div(centred, g.Sqrt(g.Add(variance, 1e-12)))
        return g.Add(g.Mul(scaled, g.weight(WIDTH, mean=1.0)), g.weight(WIDTH))

    x = normalize(_embed(g)[0])
    mask = g.Unsqueeze(g.input("attention_mask", ["batch", "seq"], np.int64), [1, 2])
    mask = g.Mul(g.Sub(1.0, g.Cast(mask, to=TensorProto.FLOAT)), np.finfo(np.float32).min)
    for _ in range(2):
        query, key, value = _split_heads(g, *(_linear(g, x, WIDTH, WIDTH) for _ in range(3)))
        scores = g.Add(g.Div(g.MatMul(query, key), HEAD_WIDTH**0.5), mask)
        x = normalize(g.Add(_merge_heads(g, g.MatMul(g.Softmax(scores, axis=3), value)), x))
        hidden = _linear(g, x, WIDTH, 75)
        hidden = g.Mul(g.Mul(hidden, g.Add(g.Erf(g.Div(hidden, 2**0.5)), 1.0)), 0.5)
        x = normalize(g.Add(_linear(g, hidden, 75, WIDTH), x))
    return g.model(hidden=x)


def decoder():
    """GPT-2 as newer exporters write it: packed projections, a boolean mask, guarded softmax."""
    g = Graph()

    def normalize(x):
        return g.LayerNormalization(x, g.weight(WIDTH, mean=1.0), g.weight(WIDTH))

    x, positions = _embed(g)
    mask = g.Unsqueeze(g.input("attention_mask", ["batch", "seq"], np.int64), [1, 2])
    causal = g.LessOrEqual(positions, g.Unsqueeze(positions, [1]))
    mask = g.Where(g.And(causal, g.Cast(mask, to=TensorProto.BOOL)), 0.0, -np.inf)
    for _ in range(2):
        packed = _linear(g, normalize(x), WIDTH, 3 * WIDTH)
        query, key, value = _split_heads(g, *g.Split(packed, axis=2, num_outputs=3, results=3))
        scores = g.MatMul(g.Mul(query, HEAD_WIDTH**-0.25), g.Mul(key, HEAD_WIDTH**-0.25))
        weights = g.Softmax(g.Add(scores, mask))
        x = g.Add(x, _merge_heads(g, g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), value)))
        hidden = g.Gelu(_linear(g, normalize(x), WIDTH, 75), approximate="tanh")
        x = g.Add(x, _linear(g, hidden, 75, WIDTH))
    return g.model(logits=g.MatMul(normalize(x), g.Transpose(g.weight(VOCABULARY, WIDTH))))


def sentences(batch, tokens):
    """Inputs for the encoder and the decoder: of unequal lengths, padded to that of the first."""
    lengths = np.linspace(tokens, 1, batch).astype(np.int64)
    return {
        "input_ids": np.random.default_rng(0).integers(VOCABULARY, size=(batch, tokens)),
        "attention_mask": (np.arange(tokens) < lengths[:, None]).astype(np.int64),
    }
