"""The built-in losses and their options, against their formulas."""

import numpy as np
import pytest

from tests.support.graph import Graph, f32, i64, normal
from tests.support.training import compile_for_training, train


def log_softmax(x):
    return x - np.logaddexp.reduce(x, axis=-1, keepdims=True)


def cross_entropy(logits, target, count):
    logs = log_softmax(logits)
    slope = np.exp(logs) * target.sum(-1, keepdims=True) - target
    return -(target * logs).sum() / count, slope / count


def check(actual, expected):
    assert actual[0] == pytest.approx(expected[0], rel=1e-5)
    np.testing.assert_allclose(actual[1], expected[1], atol=1e-5)


def by_row(logits, **inputs):
    """Sample i has row i of a weight as its logits, so a step at rate 1 shows their gradient."""
    g = Graph()
    for name, array in inputs.items():
        g.input(name, ["batch", *array.shape[1:]], array.dtype)
    return g, g.Gather(g.constant(logits, "logits"), g.input("row", ["batch"], np.int64))


def loss_and_slope(ingot, logits, data, loss, *flags, last=None):
    g, y = by_row(logits, **{name: array for name, array in data.items() if name != "label"})
    model = g.model(y=last(g, y) if last else y)
    bundle = compile_for_training(ingot, model, "sgd", "--train", "logits", *flags, loss=loss)
    run = train(ingot, bundle, data | {"row": np.arange(len(logits))}, "--lr", 1)
    return run.summary["loss"], logits - run.weights["logits"]


@pytest.mark.parametrize("is_dense", [False, True])
def test_class_weights_and_label_smoothing(ingot, is_dense):
    logits, label, weights = normal(6, 3), i64([0, 1, 2, 1, 1, 0]), f32([1, 4, 0.5])
    target = f32(np.eye(3)[label])
    count = len(label) if is_dense else weights[label].sum()
    flags = ("softmax-cross-entropy", "--class-weights", "1,4,0.5", "--label-smoothing", 0.3)
    actual = loss_and_slope(ingot, logits, {"label": target if is_dense else label}, *flags)
    check(actual, cross_entropy(logits, (0.7 * target + 0.1) * weights, count))


@pytest.mark.parametrize("has_labels", [False, True])
def test_next_token(ingot, has_labels):
    logits, tokens = normal(2, 4, 5), i64([[1, 2, 3, 4], [4, 2, 0, 0]])
    data = {"input_ids": tokens, "attention_mask": i64(tokens > 0)}
    if has_labels:
        data["label"] = i64([[-100, -100, 3, 4], [4, 2, -100, -100]])
    target = np.zeros_like(logits)
    target[0, 0, 2] = not has_labels
    target[0, 1, 3] = target[0, 2, 4] = target[1, 0, 2] = 1
    expected = cross_entropy(logits, target, target.sum())
    check(loss_and_slope(ingot, logits, data, "next-token"), expected)


FAR = f32([[-100, -100, 100, 100, 0, 20, -20]] * 2)
FAR_LABELS = f32([[0, 1, 0, 1, 1, 0.25, 0], [1] * 7])


def binary(logits, label, negative=1, positive=1):
    x = logits.astype(np.float64)
    a, b = positive * label, negative * (1 - label)
    loss = a * np.logaddexp(0, -x) + b * np.logaddexp(0, x)
    return loss.mean(), (b / (1 + np.exp(-x)) - a / (1 + np.exp(x))) / x.size


@pytest.mark.parametrize("last", [None, lambda g, y: g.Sigmoid(y)], ids=["logits", "sigmoid"])
def test_binary_cross_entropy(ingot, last):
    flags = ("binary-cross-entropy", "--class-weights", "0.5,3")
    actual = loss_and_slope(ingot, FAR, {"label": FAR_LABELS}, *flags, last=last)
    check(actual, binary(FAR, FAR_LABELS, 0.5, 3))


def test_an_exported_binary_cross_entropy_stays_finite(ingot):
    def last(g, x):
        positive = g.Mul("target", g.Log(g.Sigmoid(x)))
        negative = g.Mul(g.Sub(1.0, "target"), g.Log(g.Sub(1.0, g.Sigmoid(x))))
        return g.Neg(g.ReduceMean(g.Add(positive, negative), keepdims=0))

    actual = loss_and_slope(ingot, FAR, {"target": FAR_LABELS}, "output:y", last=last)
    check(actual, binary(FAR, FAR_LABELS))


@pytest.mark.parametrize(
    "norm",
    [
        lambda g, x: g.ReduceL2(x, [1]),
        lambda g, x: g.Sqrt(g.ReduceSum(g.Mul(x, x), [1])),
        lambda g, x: g.Pow(g.ReduceSum(g.Pow(g.Abs(x), 2.0), [1]), 0.5),
    ],
)
def test_a_norm_of_zero_has_no_slope(ingot, norm):
    actual = loss_and_slope(ingot, f32([[0, 0], [3, 4]]), {}, "output:y", last=norm)
    check(actual, (2.5, [[0, 0], [0.3, 0.4]]))


@pytest.mark.parametrize("devices", [1, 2])
def test_the_area_under_the_curve(ingot, devices):
    logits = 5 + np.round(normal(50, 1), 1) / 10**4
    label = f32(normal(50, 1) + normal(1, 50).T > 0)
    g, y = by_row(logits)
    flags = ("sgd", "--train", "logits", "--devices", devices)
    bundle = compile_for_training(ingot, g.model(y=y), *flags, loss="binary-cross-entropy")
    data = ingot.inputs_file({"row": np.arange(50), "label": label})
    summary = train(ingot, bundle, data, "--lr", 0, "--eval-data", data).summary
    differences = logits[label == 1][:, None] - logits[label == 0]
    assert summary["eval_auc"] == pytest.approx(np.mean(np.sign(differences) + 1) / 2)
    assert summary["eval_accuracy"] == pytest.approx(np.mean((logits > 0) == label))


def test_a_metric_that_the_data_leaves_undefined(ingot):
    g, y = by_row(normal(2, 1))
    bundle = compile_for_training(ingot, g.model(y=y), "sgd", loss="binary-cross-entropy")
    data = ingot.inputs_file({"row": i64([0, 1]), "label": f32([1, 1])})
    flags = ("--data", data, "--eval-data", data, "--monitor", "auc", "--patience", 2)
    assert "needs both labels" in ingot.call("train", bundle, *flags, status=2).stderr


def segmenter(classes, height, width):
    g = Graph()
    return g.model(y=g.Conv(g.input("x", ["batch", 2, height, width]), g.weight(classes, 2, 1, 1)))


@pytest.mark.parametrize("size", [(3, 4, 5), (4, 4, 4)])
@pytest.mark.parametrize("is_dense", [False, True])
def test_a_convolution_shows_the_class_axis(ingot, size, is_dense):
    classes, height, width = size
    x, label = normal(2, 2, height, width), np.arange(2 * height * width) % classes
    label = label.reshape(2, height, width)
    target = f32(np.eye(classes)[label])
    data = {"x": x, "label": target.transpose(0, 3, 1, 2) if is_dense else label}
    run = train(ingot, compile_for_training(ingot, segmenter(*size), "sgd"), data, "--lr", 0)
    logits = np.einsum("nihw,ci->nhwc", x, run.weights["constant0"][:, :, 0, 0])
    assert run.summary["loss"] == pytest.approx(cross_entropy(logits, target, label.size)[0], 1e-5)


def test_a_class_axis_that_nothing_shows_is_asked_for(ingot):
    g, y = by_row(normal(2, 4, 4))
    refusal = ingot.compile_refusal(g.model(y=y), "--loss", "softmax-cross-entropy")
    assert "along axis 1 or 2; say which with --class-axis" in refusal

    g, y = by_row(normal(2, 3, 4))
    bundle = compile_for_training(ingot, g.model(y=y), "sgd")
    label = f32(np.eye(3)[np.zeros((2, 4), int)]).transpose(0, 2, 1)
    data = ingot.inputs_file({"row": i64([0, 1]), "label": label})
    assert "--class-axis" in ingot.call("train", bundle, "--data", data, status=2).stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("softmax-cross-entropy --class-weights 1,2", "3 classes, and --class-weights gives 2"),
        ("softmax-cross-entropy --class-weights 1,-2,1", "not negative"),
        ("softmax-cross-entropy --label-smoothing 2", "from 0 to 1"),
        ("mse --label-smoothing 0.1", "no effect"),
        ("next-token", "[batch, tokens, vocabulary]"),
    ],
)
def test_refusal(ingot, flags, words):
    g, y = by_row(normal(2, 3))
    assert words in ingot.compile_refusal(g.model(y=y), "--loss", *flags.split())


BINARY, SOFTMAX = "binary-cross-entropy", "softmax-cross-entropy"


def upsampled(g, y):
    return g.Resize(g.Reshape(y, [-1, 1, 1, 3]), "", f32([1, 1, 2, 2]), mode="linear")


@pytest.mark.parametrize(
    ("loss", "last"),
    [
        (BINARY, lambda g, y: g.Gather(g.Sigmoid(y), 0, axis=1)),
        (BINARY, lambda g, y: g.Clip(g.Sigmoid(y), 1e-6, 0.999)),
        (BINARY, lambda g, y: g.ReduceMax(g.Sigmoid(y), [1])),
        (BINARY, lambda g, y: upsampled(g, g.Sigmoid(y))),
        (BINARY, lambda g, y: g.Softmax(y)),
        (SOFTMAX, lambda g, y: g.Sigmoid(y)),
        (SOFTMAX, lambda g, y: g.Div(g.Add(g.Softmax(y), g.Softmax(g.Neg(y))), 2.0)),
    ],
)
def test_probabilities_are_not_taken_for_logits(ingot, loss, last):
    g, y = by_row(normal(4, 3))
    model, flags = g.model(y=last(g, y)), ("--loss", loss, "--train", "logits")
    assert "made of probabilities" in ingot.compile_refusal(model, *flags)
    ingot.compile(model, *flags, "--train-as-exported")


@pytest.mark.parametrize(
    ("last", "logit"),
    [(lambda g, y: g.Mul(y, g.Sigmoid(y)), 0), (lambda g, y: g.Log(g.Sigmoid(y)), np.log(0.5))],
)
def test_a_sigmoid_on_the_way_to_logits(ingot, last, logit):
    zeros = np.zeros((4, 3), np.float32)
    loss, _ = loss_and_slope(ingot, zeros, {"label": zeros}, BINARY, last=last)
    assert loss == pytest.approx(np.logaddexp(0, logit))
