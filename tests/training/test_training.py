"""What a training bundle computes: gradients, losses and optimisers, against NumPy and ONNX."""

import json
import math

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from tests.cuda import mocks
from tests.cuda.emulated_bundle import EmulatedBundle
from tests.support import networks, reference
from tests.support.graph import Graph, f32, i64, normal

CROSS_ENTROPY = ("--loss", "softmax-cross-entropy")


def weights_of(model):
    """Without masks, which hold infinities."""
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    return {name: array for name, array in arrays.items() if not np.isinf(array).any()}


def train(ingot, bundle, data, *flags):
    """Returns the loss of each step, and the trained model. By default the data is one batch."""
    log, saved = ingot.new_path(".jsonl"), ingot.new_path(".onnx")
    if "--batch-size" not in flags:
        flags = (*flags, "--batch-size", len(next(iter(data.values()))))
    files = ("--data", ingot.inputs_file(data), "--log", log, "--save", saved)
    ingot.call("train", bundle, "--no-shuffle", *files, *flags)
    return [json.loads(line)["loss"] for line in log.read_text().splitlines()], onnx.load(saved)


def loss_and_gradients(ingot, model, data, *compile_flags):
    (loss,), trained = train(ingot, ingot.compile(model, *compile_flags), data, "--lr", 1)
    before, after = weights_of(model), weights_of(trained)
    floats = [name for name, value in before.items() if value.dtype.kind == "f"]
    return loss, {name: before[name].astype(np.float64) - after[name] for name in floats}


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def linear(*sizes, batch="batch"):
    g = Graph()
    weight = g.constant(normal(sizes[-2], sizes[-1]), "w")
    return g, g.MatMul(g.input("x", [batch, *sizes[:-1]]), weight)


class BatchNormalization(OpRun):
    def _run(self, x, scale, bias, *_, epsilon, **__):
        rows = np.moveaxis(x, 1, -1)
        axes = tuple(range(x.ndim - 1))
        y = (rows - rows.mean(axes)) / np.sqrt(rows.var(axes) + epsilon) * scale + bias
        return (np.moveaxis(y, -1, 1),)


class Erf(OpRun):
    def _run(self, x):
        return (np.vectorize(math.erf)(x),)


class LayerNormalization(OpRun):
    """Over the last axis. The package's own computes in f32, whatever it is given."""

    def _run(self, x, scale, bias, epsilon, **_):
        deviation = x - x.mean(-1, keepdims=True)
        return (deviation / np.sqrt(x.var(-1, keepdims=True) + epsilon) * scale + bias,)


def loss_in_f64(model, data, moves):
    """The cross-entropy of the first output, with `moves` added to the weights."""
    wide = onnx.ModelProto.FromString(model.SerializeToString())
    for tensor in wide.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            moved = numpy_helper.to_array(tensor).astype(np.float64) + moves.get(tensor.name, 0)
            tensor.CopyFrom(numpy_helper.from_array(moved, tensor.name))
    for attribute in (a for node in wide.graph.node for a in node.attribute):
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.DOUBLE
    inputs = {k: v.astype(np.float64) if v.dtype.kind == "f" else v for k, v in data.items()}
    logits = ReferenceEvaluator(wide, new_ops=[BatchNormalization, Erf, LayerNormalization]).run(
        None, inputs
    )[0]
    return -np.take_along_axis(log_softmax(logits), data["label"][..., None], -1).mean()


def classifier():
    model = networks.cnn(13, 11)
    del model.graph.output[0]
    return model


def labelled(inputs, classes, *shape):
    return inputs | {"label": np.random.default_rng(1).integers(classes, size=shape)}


NETWORKS = {
    "cnn": (classifier, labelled({"image": normal(5, 3, 13, 11)}, 11, 5)),
    "encoder": (networks.encoder, labelled(networks.sentences(3, 9), networks.WIDTH, 3, 9)),
    "decoder": (networks.decoder, labelled(networks.sentences(3, 9), networks.VOCABULARY, 3, 9)),
}


@pytest.mark.parametrize("level", ["-O1", "-O0"])
@pytest.mark.parametrize("name", NETWORKS)
def test_network_has_the_gradient_that_differences_give(ingot, name, level):
    build, data = NETWORKS[name]
    model = build()
    loss, gradients = loss_and_gradients(ingot, model, data, *CROSS_ENTROPY, level)
    assert loss == pytest.approx(loss_in_f64(model, data, {}), 1e-5)

    norms = [node for node in model.graph.node if node.op_type == "BatchNormalization"]
    statistics = {name for node in norms for name in node.input[3:]}
    names = [name for name, value in gradients.items() if value.ndim and name not in statistics]
    random = np.random.default_rng(0)
    for part in (names[0::3], names[1::3], names[2::3]):
        moves = {name: 1e-7 * random.standard_normal(gradients[name].shape) for name in part}
        back = {name: -move for name, move in moves.items()}
        change = (loss_in_f64(model, data, moves) - loss_in_f64(model, data, back)) / 2
        terms = np.concatenate([(gradients[name] * moves[name]).ravel() for name in part])
        assert terms.sum() == pytest.approx(change, abs=1e-3 * np.linalg.norm(terms))


@pytest.mark.parametrize("name", ["cnn", "decoder"])
def test_emulated_gpu_trains_as_the_cpu_does(ingot, name):
    build, data = NETWORKS[name]
    flags = (*CROSS_ENTROPY, "--optimizer", "momentum")
    expected, wanted = train(ingot, ingot.compile(build(), *flags), data, "--steps", 2)
    bundle = EmulatedBundle(ingot, build(), *flags)
    bundle.install(libraries=True)
    losses, trained = train(ingot, bundle.path, data, "--steps", 2)
    np.testing.assert_allclose(losses, expected, 1e-4)
    reference.assert_close(weights_of(trained), weights_of(wanted))


def test_a_gpu_uploads_the_next_batch_during_a_step(ingot):
    g, logits = linear(100, 3)
    data = labelled({"x": normal(28, 100)}, 3, 28)
    flags = ("--batch-size", 7, "--steps", 12)
    expected, _ = train(ingot, ingot.compile(g.model(y=logits), *CROSS_ENTROPY), data, *flags)
    bundle = EmulatedBundle(ingot, g.model(y=logits), *CROSS_ENTROPY)
    bundle.install(libraries=True)
    np.testing.assert_allclose(train(ingot, bundle.path, data, *flags)[0], expected, 1e-4)
    sizes = [
        int(event.split()[1])
        for event in mocks.events(ingot.environment)
        if event.startswith("upload")
    ]
    batches = [size for size in sizes if size >= data["x"][:7].nbytes]
    # Each batch travels once. During the last step, one more may set out.
    assert len(batches) in (12, 13)
    # The first travels with its step's settings. One that is ready in time goes ahead, alone.
    assert min(batches) < batches[0]


def sgd(w, g, state, step, rate, decay):
    return w - rate * (g + decay * w)


def momentum(w, g, state, step, rate, decay):
    state["v"] = 0.8 * state.get("v", 0) + g + decay * w
    return w - rate * state["v"]


def nesterov(w, g, state, step, rate, decay):
    state["v"] = 0.8 * state.get("v", 0) + g + decay * w
    return w - rate * (g + decay * w + 0.8 * state["v"])


def adam(w, g, state, step, rate, decay):
    return adamw(w, g + decay * w, state, step, rate, 0)


def adamw(w, g, state, step, rate, decay):
    state["m"] = 0.9 * state.get("m", 0) + 0.1 * g
    state["v"] = 0.999 * state.get("v", 0) + 0.001 * g * g
    move = state["m"] / (1 - 0.9**step) / (np.sqrt(state["v"] / (1 - 0.999**step)) + 1e-8)
    return w * (1 - rate * decay) - rate * move


@pytest.mark.parametrize("optimize", [sgd, momentum, nesterov, adam, adamw])
def test_optimizer_follows_its_formula(ingot, optimize):
    g = Graph()
    first, second = g.constant(normal(19, 5), "first"), g.constant(normal(19, 3), "second")
    hidden = g.Relu(g.Gemm(g.input("x", ["batch", 5]), first, transB=1))
    model = g.model(y=g.MatMul(hidden, second))
    bundle = ingot.compile(model, *CROSS_ENTROPY, "--optimizer", optimize.__name__)
    data = labelled({"x": normal(40, 5)}, 3, 40)
    flags = ["--steps", 20, "--lr", 0.02, "--weight-decay", 0.1]
    flags += ["--momentum", 0.8] if optimize in (momentum, nesterov) else []

    clipped = ("--batch-size", 4, "--accumulate", 2, "--clip-norm", 3)
    for batching, most in [(("--batch-size", 8), np.inf), (clipped, 3)]:
        weights = {name: w.astype(np.float64) for name, w in weights_of(model).items()}
        states, expected = {name: {} for name in weights}, []
        for step in range(20):
            x, labels = (column[step % 5 * 8 :][:8] for column in data.values())
            hidden = np.maximum(x @ weights["first"].T, 0)
            logs = log_softmax(hidden @ weights["second"])
            expected.append(-logs[range(8), labels].mean())
            slope = (np.exp(logs) - np.eye(3)[labels]) / 8
            gradients = {
                "first": (slope @ weights["second"].T * (hidden > 0)).T @ x,
                "second": hidden.T @ slope,
            }
            norm = math.hypot(*map(np.linalg.norm, gradients.values()))
            for name, gradient in gradients.items():
                scaled = gradient * min(1, most / (norm + 1e-6))
                weights[name] = optimize(weights[name], scaled, states[name], step + 1, 0.02, 0.1)
        losses, trained = train(ingot, bundle, data, *flags, *batching)
        np.testing.assert_allclose(losses, expected, 1e-4)
        reference.assert_close(weights_of(trained), {k: f32(w) for k, w in weights.items()})


def test_one_bundle_takes_dense_labels_and_indices_with_some_ignored(ingot):
    g, logits = linear(6, 4, 5)
    # The classes are on axis 1, and the model has a softmax of its own.
    model = g.model(y=g.Softmax(g.Transpose(logits, perm=[0, 2, 1]), axis=1))
    x = normal(3, 6, 4)
    logs = log_softmax(x @ normal(4, 5))
    indices = labelled({}, 5, 3, 6)["label"]
    indices[0, 2:] = -100
    dense = np.abs(np.tanh(normal(3, 6, 5)))
    for label, target, count in [
        (indices, f32(indices[..., None] == np.arange(5)), 14),
        (dense.transpose(0, 2, 1), dense, 18),
    ]:
        flags = (*CROSS_ENTROPY, "--class-axis", 1)
        loss, gradients = loss_and_gradients(ingot, model, {"x": x, "label": label}, *flags)
        assert loss == pytest.approx(-(target * logs).sum() / count, 1e-5)
        slope = (np.exp(logs) * target.sum(-1, keepdims=True) - target) / count
        np.testing.assert_allclose(gradients["w"], np.einsum("bti,btc->ic", x, slope), atol=1e-5)


@pytest.mark.parametrize("loss", ["mse", "output:each", "output:mean"])
def test_squared_error(ingot, loss):
    g, product = linear(4, 1)
    y = g.Add(product, g.constant(f32([0.5]), "bias"))
    outputs = {"y": y}
    if loss != "mse":
        each = g.Pow(g.Sub(y, g.input("label", ["batch", 1])), 2.0)
        outputs |= {"each": each, "mean": g.ReduceMean(each, keepdims=0)}
    x, label = normal(7, 4), normal(7, 1)
    data = {"x": x, "label": label}
    value, gradients = loss_and_gradients(ingot, g.model(**outputs), data, "--loss", loss)
    error = x @ normal(4, 1) + 0.5 - label
    assert value == pytest.approx((error**2).mean(), 1e-5)
    np.testing.assert_allclose(gradients["w"], 2 * x.T @ error / 7, atol=1e-5)
    np.testing.assert_allclose(gradients["bias"], 2 * error.mean(), atol=1e-5)


def normalization(mean="mean", **attributes):
    g = Graph()
    for name, value in {"scale": 1, "shift": 0, "mean": 0, "variance": 1}.items():
        g.constant(f32([value]), name)
    operands = (g.input("x", ["batch", 1]), "scale", "shift", mean, "variance")
    return g.model(y=g.BatchNormalization(*operands, momentum=0.75, **attributes))


@pytest.mark.parametrize("training_mode", [0, 1])
def test_batch_norm_trains_on_the_batch_and_predicts_on_its_history(ingot, training_mode):
    bundle = ingot.compile(normalization(training_mode=training_mode), "--loss", "mse")
    x = f32([[1], [2], [3], [10]])
    (loss,), trained = train(ingot, bundle, {"x": x, "label": 0 * x}, "--lr", 0)
    assert loss == pytest.approx(1, 1e-5)
    assert weights_of(trained)["mean"] == pytest.approx(0.25 * 4)
    assert weights_of(trained)["variance"] == pytest.approx(0.75 + 0.25 * 12.5)
    np.testing.assert_allclose(ingot.run(bundle, {"x": x})["y"], x, 1e-4)
    expected = (x - 1) / np.sqrt(3.875)
    np.testing.assert_allclose(ingot.evaluate(trained, {"x": x})["y"], expected, 1e-4)


def test_dropout_draws_a_mask_for_each_step_and_seed(ingot):
    g = Graph()
    scaled = g.Mul(g.input("x", ["batch", 4000]), g.constant(np.ones(4000, np.float32), "w"))
    bundle = ingot.compile(g.model(y=g.Dropout(scaled, 0.25)), "--loss", "output:y")
    data = {"x": np.ones((1, 4000), np.float32)}

    def times_kept(*flags):
        weights = weights_of(train(ingot, bundle, data, "--lr", 3000, *flags)[1])
        return np.round(1 - weights["w"], 3)

    once, twice = times_kept(), times_kept("--steps", 2)
    assert set(once) == {0, 1}
    assert once.mean() == pytest.approx(0.75, abs=0.03)
    assert (twice == 1).mean() == pytest.approx(2 * 0.75 * 0.25, abs=0.03)
    assert (times_kept() == once).all()
    assert (times_kept("--seed", 5) != once).any()
    assert (ingot.run(bundle, data)["y"] == 1).all()


def test_formulas_of_several_steps_have_a_slope_everywhere(ingot):
    x = f32([0, 1e-9, -1e-9, 17, -17, 100, -100]).astype(np.float64)
    sigmoid, tanh = 1 / (1 + np.exp(-x)), np.tanh(np.logaddexp(0, x))
    slopes = {
        "Softplus": sigmoid,
        "Mish": tanh + x * (1 - tanh**2) * sigmoid,
        "Elu": np.exp(np.minimum(x, 0)),
        "Celu": np.exp(np.minimum(x, 0)),
        "Asinh": 1 / np.hypot(x, 1),
        "Softsign": 1 / (1 + np.abs(x)) ** 2,
    }
    g = Graph()
    terms = [g.node(name, g.constant(f32(x), name)) for name in slopes]
    terms += [g.node(name, g.constant(f32(0 * x), name)) for name in ("Atanh", "ReduceL2")]
    model = g.model(y=g.Mul(g.input("x", ["batch", len(x)]), g.Sum(*terms)))
    data = {"x": np.full((1, len(x)), len(x), np.float32)}
    _, gradients = loss_and_gradients(ingot, model, data, "--loss", "output:y")
    for name, slope in (slopes | {"Atanh": 1, "ReduceL2": 0}).items():
        np.testing.assert_allclose(gradients[name], slope, atol=1e-5, err_msg=name)


def test_bf16_keeps_the_weights_in_f32(ingot):
    # With no ReLU, whose slope a rounding could flip.
    g, hidden = linear(5, 19)
    model = g.model(y=g.MatMul(g.Tanh(hidden), g.weight(19, 3)))
    data = labelled({"x": normal(16, 5)}, 3, 16)
    changes = []
    for precision in ("f32", "bf16"):
        bundle = ingot.compile(model, *CROSS_ENTROPY, "--precision", precision)
        after = weights_of(train(ingot, bundle, data, "--lr", 1e-3)[1])
        changes.append({name: after[name] - w for name, w in weights_of(model).items()})
    reference.assert_close(*changes, tolerance=0.05)


def recurrent():
    g = Graph()
    states = g.RNN(
        g.input("x", ["steps", 1, 3]), g.weight(1, 2, 3), g.weight(1, 2, 2), hidden_size=2
    )
    return g.model(y=states)


def scattered_product():
    g, y = linear(3, 3)
    return g.model(y=g.ScatterElements(y, i64([[0]]), f32([[2]]), reduction="mul", name="product"))


@pytest.mark.parametrize(
    ("model", "flags", "words"),
    [
        (networks.perceptron, ("--loss", "hinge"), "'hinge' is not softmax-cross-entropy"),
        (networks.perceptron, ("--loss", "output:z"), "no output 'z'; it has 'y'"),
        (networks.perceptron, ("--loss", "mse", "--optimizer", "lion"), "'lion' is not one of"),
        (networks.perceptron, ("--optimizer", "sgd"), "--loss"),
        (networks.perceptron, ("--loss", "mse", "--freeze", "fc*"), "matches 'fc*'"),
        (networks.perceptron, ("--loss", "mse", "--freeze", "*"), "no weight that could be"),
        (networks.perceptron, (*CROSS_ENTROPY, "--class-axis", 0), "--class-axis 0 is none"),
        (networks.perceptron, ("--loss", "mse", "--precision", "f16"), "train in bf16"),
        (lambda: normalization(mean="shift"), ("--loss", "mse"), "'shift' is a running statistic"),
        (recurrent, ("--loss", "mse"), "is read in a loop"),
        (scattered_product, ("--loss", "mse"), "node 'product': there is no gradient"),
    ],
)
def test_refusal(ingot, model, flags, words):
    assert words in ingot.compile_refusal(model(), *flags)
