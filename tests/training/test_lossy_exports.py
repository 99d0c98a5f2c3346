"""A file that has lost some of its model is refused, and what it still shows is kept.

The files here have the marks that exporters leave. tests/frameworks has the exporters themselves.
"""

import numpy as np
import pytest

from tests.support.graph import Graph, f32, i64, normal
from tests.support.training import compile_for_training, linear, samples, train

FROM_PYTORCH, FROM_KERAS = "ingot.compile(module, loss=...)", "KERAS_BACKEND=torch"
SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"


def written_by(producer, model):
    model.producer_name = producer
    return model


def from_pytorch(model, signature=(), **calls):
    """`calls` gives nodes, by name, the text of the calls that they were made from."""
    if signature:
        model.graph.metadata_props.add(key=SIGNATURE, value="\n".join(signature))
    for node in model.graph.node:
        if node.name in calls:
            operator, arguments = calls[node.name].split("(")
            text = f"call_function[target=torch.ops.aten.{operator}](args = ({arguments}, kwargs"
            node.metadata_props.add(key="pkg.torch.onnx.fx_node", value=text)
    return written_by("pytorch", model)


def parameters(*names):
    return [f"p_{name}: PARAMETER target='{name}'" for name in names]


def layer(weight="weight"):
    g = Graph()
    return g, g.MatMul(g.input("x", ["batch", 5]), g.constant(normal(5, 3), weight), name="layer")


def one_layer(weight="weight"):
    g, y = layer(weight)
    return g.model(y=y)


def normalized(**attributes):
    g, y = layer()
    starts = {"n.weight": 1, "n.bias": 0, "n.running_mean": 0, "n.running_var": 1}
    operands = [g.constant(f32([value] * 3), name) for name, value in starts.items()]
    return g, g.BatchNormalization(y, *operands, name="norm", **attributes)


def with_a_lost_parameter():
    return from_pytorch(one_layer(), parameters("weight", "gain"), layer="mul(%p_gain, %x)")


def with_merged_weights():
    g, y = layer()
    return from_pytorch(g.model(y=g.Add(y, g.MatMul("x", g.Identity("weight")))))


def with_untied_weights():
    g = Graph()
    rows = g.Gather(g.constant(normal(5, 3), "table"), g.input("x", ["batch"], np.int64))
    return g.model(y=g.MatMul(rows, g.constant(normal(5, 3).T, "head")))


def in_evaluation_mode():
    g, y = normalized()
    return from_pytorch(g.model(y=y))


def with_stochastic_depth():
    g, y = layer()
    return from_pytorch(g.model(y=g.Mul(y, g.Floor(g.RandomUniformLike(y, high=2.0)))))


def with_label_smoothing():
    return from_pytorch(one_layer(), layer="cross_entropy_loss.default(%a, %b, None, 1, -100, 0.1)")


def with_a_moving_average():
    return from_pytorch(one_layer(), [*parameters("weight"), "add: BUFFER_MUTATION target='mean'"])


def with_mixup_of_one_sample():
    return from_pytorch(linear(batch=1), node0="flip.default(%x, [0])")


def optimised_by_onnx_runtime():
    g, y = layer()
    return g.model(y=g.BiasGelu(y, g.weight(3), domain="com.microsoft"))


LOSSY = {
    "drops dropout and biases of zero": (lambda: written_by("tf2onnx", linear()), FROM_KERAS),
    "onnx.quantize has rewritten it": (lambda: written_by("onnx.quantize", linear()), "before"),
    "ONNX Runtime has optimised it": (optimised_by_onnx_runtime, "before"),
    "loses dropout, requires_grad": (lambda: written_by("MindSpore", linear()), "--freeze"),
    "folded the parameter 'gain' away": (with_a_lost_parameter, FROM_PYTORCH),
    "made 'onnx::MatMul_7' by folding": (lambda: one_layer("onnx::MatMul_7"), FROM_PYTORCH),
    "made 'val_3' by folding": (
        lambda: from_pytorch(one_layer("val_3"), parameters("weight")),
        FROM_PYTORCH,
    ),
    "with 'weight', since they were equal": (with_merged_weights, FROM_PYTORCH),
    "'head' is a transposed copy of 'table'": (with_untied_weights, FROM_PYTORCH),
    "in evaluation mode, as node 'norm' shows": (in_evaluation_mode, FROM_PYTORCH),
    "as stochastic depth does": (with_stochastic_depth, FROM_PYTORCH),
    "has lost its label_smoothing": (with_label_smoothing, FROM_PYTORCH),
    "updates 'mean' in each step": (with_a_moving_average, FROM_PYTORCH),
    "node 'node0' reorders a batch": (with_mixup_of_one_sample, FROM_PYTORCH),
    "adapters such as 'lora_A.weight'": (lambda: one_layer("lora_A.weight"), FROM_PYTORCH),
}


@pytest.mark.parametrize("sign", LOSSY)
def test_a_rewritten_file_is_refused_with_a_route(ingot, sign):
    make, route = LOSSY[sign]
    refusal = ingot.compile_refusal(make(), "--loss", "mse")
    assert sign in refusal
    assert route in refusal
    assert "--train-as-exported" in refusal
    ingot.compile(make(), "--loss", "mse", "--train-as-exported")


def test_as_exported_it_trains_as_any_other_file(ingot):
    converted = compile_for_training(
        ingot, written_by("tf2onnx", linear()), "sgd", "--train-as-exported"
    )
    plain = compile_for_training(ingot, linear(), "sgd")
    assert train(ingot, converted, samples(8)).saved == train(ingot, plain, samples(8)).saved


def test_a_file_that_does_not_tell_buffers_from_parameters(ingot):
    g, y = layer()
    model = from_pytorch(g.model(y=g.Add(y, g.constant(normal(3), "places"))))
    assert "parameters or buffers: 'places'" in ingot.compile_refusal(model, "--loss", "mse")
    for flag, elements in ("--train", 18), ("--freeze", 15):
        bundle = ingot.compile(model, "--loss", "mse", flag, "places")
        assert ingot.report("inspect", bundle)["training"]["trained"]["elements"] == elements


def test_detach_and_the_padding_index_are_recovered(ingot):
    g = Graph()
    tokens = g.input("x", ["batch"], np.int64)
    rows = g.Gather(g.constant(f32([[1], [1], [1]]), "table"), tokens, name="rows")
    model = g.model(y=g.Add(rows, g.Mul(g.Identity(rows, name="stop"), 5.0)))
    calls = {"rows": "embedding.default(%p_table, %x, 1)", "stop": "detach.default(%rows,)"}
    model = from_pytorch(model, parameters("table"), **calls)
    bundle = compile_for_training(ingot, model, "sgd", loss="output:y")
    run = train(ingot, bundle, {"x": i64([0, 1, 2, 2])}, "--lr", 1)
    assert run.weights["table"].ravel().tolist() == [0.75, 1, 0.5]


@pytest.mark.parametrize(("producer", "lost_degrees"), [("pytorch", 1), ("another", 0)])
def test_the_running_variance_is_the_frameworks(ingot, producer, lost_degrees):
    g, (y, _, _) = normalized(training_mode=1, momentum=0.5, results=3)
    bundle = compile_for_training(ingot, written_by(producer, g.model(y=y)), "sgd")
    data = samples(4)
    variance = (data["x"] @ normal(5, 3)).var(axis=0, ddof=lost_degrees)
    saved = train(ingot, bundle, data).weights["n.running_var"]
    np.testing.assert_allclose(saved, (1 + variance) / 2, rtol=1e-5)


def test_one_batch_norm_may_stay_in_evaluation_mode(ingot):
    g, y = normalized()
    model = from_pytorch(g.model(y=g.Dropout(y, g.Constant(value_float=0.0))))
    data = samples(4) | {"label": normal(4, 3)}
    run = train(ingot, compile_for_training(ingot, model, "sgd", loss="mse"), data)
    assert run.summary["loss"] == pytest.approx(
        np.mean((data["x"] @ normal(5, 3) - data["label"]) ** 2), rel=1e-4
    )
    assert run.weights["n.running_mean"].tolist() == [0, 0, 0]


@pytest.mark.parametrize("cut", ["a comparison", "another output"])
def test_a_named_weight_that_no_gradient_reaches(ingot, cut):
    g, y = layer()
    other = g.MatMul("x", g.constant(normal(5, 3) + 1, "other"))
    model = (
        g.model(y=g.Where(g.Greater(other, 0.0), y, 0.0))
        if cut == "a comparison"
        else g.model(y=y, z=other)
    )
    assert "'other'" in ingot.compile_refusal(model, "--loss", "mse", "--train", "other")
