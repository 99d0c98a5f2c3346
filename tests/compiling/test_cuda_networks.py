"""Whole graphs, compiled for CUDA, give the reference answer with the libraries and without."""

import numpy as np
import pytest

from tests.cuda.emulated_bundle import EmulatedBundle
from tests.support import networks, reference
from tests.support.graph import Graph, f32, i64, normal

TOLERANCES = {"f32": 1e-4, "f16": 1e-2, "bf16": 6e-2}

# The structures of ResNet and MobileNet, of BERT and MiniLM, and of GPT-2.
NETWORKS = [
    pytest.param(networks.cnn, {"image": normal(2, 3, 29, 23)}, id="cnn"),
    pytest.param(networks.encoder, networks.sentences(2, 19), id="encoder"),
    pytest.param(networks.decoder, networks.sentences(2, 19), id="decoder"),
]


def check_both_ways(bundle, inputs, expected, precision="f32"):
    """Returns the libraries that took part."""
    reference.assert_close(bundle.run(inputs, libraries=False), expected, TOLERANCES[precision])
    assert set(bundle.work()) == {"kernel"}
    reference.assert_close(bundle.run(inputs), expected, TOLERANCES[precision])
    return set(bundle.work()) - {"kernel"}


@pytest.mark.parametrize(("precision", "architecture"), [("f32", 80), ("f16", 90)])
@pytest.mark.parametrize(("network", "inputs"), NETWORKS)
def test_network(ingot, network, inputs, precision, architecture):
    model = network()
    bundle = EmulatedBundle(ingot, model, "--precision", precision, architecture=architecture)
    assert check_both_ways(bundle, inputs, reference.evaluate(model, inputs), precision)


def random_graph(seed):
    """A chain of operations on [2, 8, 6, 16], with connections that skip ahead."""
    g = Graph()
    random = np.random.default_rng(seed)
    values = [g.input("x", ["batch", 8, 6, 16])]

    def earlier():
        return values[random.integers(len(values))]

    def convolve(x, size, group):
        kernel = g.weight(8, 8 // group, size, size, deviation=0.3 / size)
        return g.Conv(x, kernel, g.weight(8), pads=[size // 2] * 4, group=group)

    def attend(x):
        scores = g.Mul(g.MatMul(x, g.Transpose(earlier(), perm=[0, 1, 3, 2])), 0.125)
        return g.MatMul(g.Softmax(scores), earlier())

    operations = [
        g.Relu,
        g.Tanh,
        g.Softmax,
        attend,
        lambda x: g.Gelu(x, approximate="tanh"),
        lambda x: g.Add(x, earlier()),
        lambda x: g.Mul(x, g.Sigmoid(earlier())),
        lambda x: g.Add(g.MatMul(x, g.weight(16, 16)), g.weight(16)),
        lambda x: convolve(x, random.choice([1, 3]).item(), random.choice([1, 2, 8]).item()),
        lambda x: g.LayerNormalization(g.Add(x, g.weight(16)), g.weight(16), g.weight(16)),
        lambda x: g.Sub(x, g.ReduceMean(x, [random.integers(1, 4).item()])),
        lambda x: g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4),
        lambda x: g.Reshape(g.Transpose(x, perm=[0, 3, 1, 2]), [0, 8, 6, 16]),
        lambda x: g.Slice(g.Concat(x, earlier(), axis=3), [5], [21], [3]),
        lambda x: g.Gather(x, i64(random.integers(-8, 8, 8)), axis=1),
    ]
    for choice in random.integers(len(operations), size=12):
        values.append(operations[choice](values[-1]))
    return g.model(last=values[-1], middle=values[6])


@pytest.mark.parametrize("seed", range(4))
def test_random_graph(ingot, seed):
    model, inputs = random_graph(seed), {"x": normal(2, 8, 6, 16)}
    precision = ("f32", "f16")[seed % 2]
    bundle = EmulatedBundle(ingot, model, "--precision", precision, "--dim", "batch=1..4")
    check_both_ways(bundle, inputs, reference.evaluate(model, inputs), precision)


def test_libraries_take_whole_steps(ingot):
    g = Graph()
    arrays = {"x": normal(2, 5, 512), "skip": normal(2, 5, 16), "image": normal(1, 6, 6, 64)}
    arrays |= {"y": -arrays["x"], "z": 2 * arrays["x"]}
    x, skip, image, y, z = g.inputs(arrays)

    def linear(rows):
        return g.Add(g.MatMul(rows, g.weight(512, 16, deviation=0.05)), g.weight(16))

    def convolve(size):
        pixels = g.Transpose(image, perm=[0, 3, 1, 2])
        y = g.Conv(pixels, g.weight(64, 64, size, size), g.weight(64), pads=[size // 2] * 4)
        return g.Transpose(g.Relu(g.Add(y, pixels)), perm=[0, 2, 3, 1])

    model = g.model(
        gelu=g.Gelu(linear(x), approximate="tanh"),
        residual=g.Relu(g.Add(linear(y), skip)),
        beyond=g.Tanh(linear(z)),
        batched=g.MatMul(g.Slice(x, [8], [13], [2]), skip),
        pointwise=convolve(1),
        window=convolve(3),
    )
    bundle = EmulatedBundle(ingot, model)
    check_both_ways(bundle, arrays, reference.evaluate(model, arrays))
    assert sorted(bundle.work()) == ["cublaslt"] * 5 + ["cudnn", "kernel"]


@pytest.mark.parametrize("precision", ["f16", "bf16"])
def test_cudnn_takes_attention(ingot, precision):
    g = Graph()
    arrays = {"x": normal(2, 8, 32), "mask": normal(2, 1, 1, 8)}
    x, mask = g.inputs(arrays)
    parts = g.Split(g.MatMul(x, g.weight(32, 96)), axis=2, num_outputs=3, results=3)
    query, key, value = (
        g.Transpose(g.Reshape(part, [2, 8, 2, 16]), perm=order)
        for part, order in zip(parts, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
    )
    scores = g.Add(g.Div(g.MatMul(g.Mul(query, 0.5), g.Mul(key, 0.5)), 2.0), mask)
    heads = g.Transpose(g.MatMul(g.Softmax(scores), value), perm=[0, 2, 1, 3])
    model = g.model(y=g.MatMul(g.Reshape(heads, [2, 8, 32]), g.weight(32, 8)))
    bundle = EmulatedBundle(ingot, model, "--precision", precision)
    used = check_both_ways(bundle, arrays, reference.evaluate(model, arrays), precision)
    assert used == {"cublaslt", "cudnn"}


def test_scatter_and_sort(ingot):
    g = Graph()
    arrays = {"x": normal(3, 40), "updates": normal(3, 5)}
    x, updates = g.inputs(arrays)
    best, places = g.TopK(x, [5], results=2)
    model = g.model(best=best, sums=g.ScatterElements(x, places, updates, axis=1, reduction="add"))
    check_both_ways(EmulatedBundle(ingot, model), arrays, reference.evaluate(model, arrays))


def test_data_decides_a_loop_a_branch_and_a_size(ingot):
    g = Graph()
    x = g.input("x", ["n"])
    body = g.subgraph()
    _, _, total = (body.parameter() for _ in range(3))
    total = body.Add(body.Mul(total, 2.0), x)
    again = body.Less(body.ReduceMax(total, keepdims=0), 100.0)
    last, totals = g.Loop(i64(8), np.array(True), x, body=body.body(again, total, total), results=2)
    then, otherwise = g.subgraph(), g.subgraph()
    chosen = g.If(
        g.Greater(g.ReduceSum(x, keepdims=0), 0.0),
        then_branch=then.body(then.Concat(last, x, axis=0)),
        else_branch=otherwise.body(otherwise.Neg(last)),
    )
    bundle = EmulatedBundle(ingot, g.model(totals=totals, chosen=chosen, found=g.NonZero(x)))
    for x, turns in ((f32([1, 0, 0.5]), 6), (f32([-3, 0.125]), 8)):
        totals = f32(2.0 ** np.arange(2, turns + 2) - 1)[:, None] * x
        chosen = np.concatenate([totals[-1], x]) if x.sum() > 0 else -totals[-1]
        expected = {"totals": totals, "chosen": chosen, "found": i64(np.nonzero(x))}
        reference.assert_close(bundle.run({"x": x}), expected)


def test_a_bad_index_names_its_node(ingot):
    g = Graph()
    model = g.model(y=g.Gather(g.weight(5, 8), g.input("ids", ["n"], np.int64), name="embedding"))
    bundle = EmulatedBundle(ingot, model)
    assert bundle.run({"ids": i64([])})["y"].shape == (0, 8)
    message = bundle.refusal({"ids": i64([0, 7, 1])})
    assert "'embedding'" in message
    assert "index 7" in message
