"""Small networks for tests of several ranks. Each has data, and flags that cut its weights."""

import numpy as np

from tests.support.graph import Graph, f32, normal

TOKENS, WORDS, HEADS = 16, 301, 4


def collectives(ingot, bundle):
    """The kinds of those in the bundle's main entry point."""
    return [each["kind"] for each in ingot.report("inspect", bundle)["collectives"]]


def convolutional():
    g = Graph()

    def layer(x, inputs, outputs, name, stride=1):
        weight = g.weight(outputs, inputs, 3, 3, deviation=(9 * inputs) ** -0.5)
        x = g.Conv(x, weight, pads=[1] * 4, strides=[stride] * 2, name=name)
        statistics = f32([0] * outputs), f32([1] * outputs)
        return g.BatchNormalization(x, g.weight(outputs, mean=1), g.weight(outputs), *statistics)

    x = g.Relu(layer(g.input("x", ["batch", 3, 32, 32]), 3, 32, "stem"))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = g.Relu(g.Add(x, layer(g.Relu(layer(x, 32, 64, "widen")), 64, 32, "narrow")))
    x = g.Flatten(g.GlobalAveragePool(layer(x, 32, 16, "last", stride=2)))
    model = g.model(y=g.Gemm(x, g.weight(10, 16), g.weight(10), transB=1, name="head"))
    data = {"x": normal(12, 3, 32, 32), "label": np.arange(12) % 10}
    return model, data, ("--shard", "widen=((2,1,1,1),(2,1,1,1))")


def transformer(width=256, layers=2, batch="batch"):
    """As GPT-2 is exported: one projection for Q, K and V, and rows that join batch and tokens."""
    g = Graph()

    def dense(x, inputs, outputs, name):
        weight, bias = g.weight(inputs, outputs, deviation=inputs**-0.5), g.weight(outputs)
        rows = g.Gemm(g.Reshape(x, [-1, inputs]), weight, bias, name=name)
        return g.Reshape(rows, [-1, TOKENS, outputs])

    def norm(x):
        return g.LayerNormalization(x, g.weight(width, mean=1), g.weight(width))

    def heads(x, order):
        return g.Transpose(g.Reshape(x, [0, 0, HEADS, width // HEADS]), perm=order)

    words = g.weight(WORDS, width, deviation=width**-0.5)
    x = g.Add(g.Gather(words, g.input("x", [batch, TOKENS], np.int64)), g.weight(TOKENS, width))
    mask = g.constant(np.triu(np.full((TOKENS, TOKENS), -1e9, np.float32), 1))
    for i in range(layers):
        projected = dense(norm(x), width, 3 * width, f"{i}/project")
        q, k, v = g.Split(projected, axis=2, num_outputs=3, results=3)
        scores = g.Mul(g.MatMul(heads(q, [0, 2, 1, 3]), heads(k, [0, 2, 3, 1])), 0.1)
        mixed = g.MatMul(g.Dropout(g.Softmax(g.Add(scores, mask)), 0.1), heads(v, [0, 2, 1, 3]))
        mixed = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, width])
        x = g.Add(x, dense(mixed, width, width, f"{i}/attention/out"))
        hidden = g.Gelu(dense(norm(x), width, 4 * width, f"{i}/widen"))
        x = g.Add(x, dense(hidden, 4 * width, width, f"{i}/perceptron/out"))
    model = g.model(y=g.MatMul(norm(x), g.Transpose(words)))
    tokens = np.random.default_rng(0).integers(0, WORDS, (12, TOKENS + 1))
    data = {"x": tokens[:, :-1], "label": tokens[:, 1:]}
    return model, data, ("--shard", "*/out=((2,2),(2,1))")
