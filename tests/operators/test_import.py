"""Models as they are found in the wild, which importers tend to get wrong."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper

from tests.support import networks, reference
from tests.support.graph import Graph, f32, normal


def save_with_external_data(model, path, location="model.data"):
    """Writes the weights to model.data beside the model, which says they are at `location`."""
    path.parent.mkdir(parents=True)
    onnx.save(model, path, save_as_external_data=True, location="model.data", size_threshold=0)
    stored = onnx.load(path, load_external_data=False)
    for tensor in stored.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = location
    path.write_bytes(stored.SerializeToString())
    return path


def assert_is_the_perceptron(ingot, path):
    inputs = {"x": normal(2, 5)}
    expected = reference.evaluate(networks.perceptron(), inputs)
    reference.assert_close(ingot.evaluate(path, inputs), expected)


def test_external_data_beside_the_model(ingot, tmp_path):
    path = save_with_external_data(networks.perceptron(), tmp_path / "models" / "model.onnx")
    assert_is_the_perceptron(ingot, path)


def test_external_data_in_a_hugging_face_cache(ingot, tmp_path):
    path = save_with_external_data(networks.perceptron(), tmp_path / "snapshots/main/model.onnx")
    (tmp_path / "blobs").mkdir()
    for link, blob in ((path, "3f9a"), (path.with_name("model.data"), "c07e")):
        link.rename(tmp_path / "blobs" / blob)
        link.symlink_to(f"../../blobs/{blob}")
    assert_is_the_perceptron(ingot, path)


def cache_with_shared_blobs(hub, shared):
    """As huggingface_hub 2.8 lays it out. Returns the model's path."""
    repository = hub / "models--maker--perceptron"
    path = save_with_external_data(networks.perceptron(), repository / "snapshots/1f/onnx/m.onnx")
    (repository / "blobs").mkdir()
    for link, blob in ((path, "3f9a"), (path.with_name("model.data"), "c07e")):
        link.rename(repository / "blobs" / blob)
        link.symlink_to(f"../../../blobs/{blob}")
        if link.suffix in shared:
            (hub / "blobs" / blob[:2]).mkdir(parents=True)
            (repository / "blobs" / blob).rename(hub / "blobs" / blob[:2] / blob)
            (repository / "blobs" / blob).symlink_to(f"../../blobs/{blob[:2]}/{blob}")
    return path


@pytest.mark.parametrize("shared", [(".onnx", ".data"), (".data",), (".onnx",)])
def test_external_data_among_the_blobs_that_a_hugging_face_cache_shares(ingot, tmp_path, shared):
    path = cache_with_shared_blobs(tmp_path / "hub", shared)
    assert_is_the_perceptron(ingot, path)
    (tmp_path / "shortcut.onnx").symlink_to(path)
    assert_is_the_perceptron(ingot, tmp_path / "shortcut.onnx")


@pytest.mark.parametrize("place", ["outside.data", "hub/token"])
def test_a_link_that_leaves_the_blobs_of_a_hugging_face_cache_is_refused(ingot, tmp_path, place):
    path = cache_with_shared_blobs(tmp_path / "hub", (".onnx", ".data"))
    blob = path.with_name("model.data").resolve()
    blob.rename(tmp_path / place)
    blob.symlink_to(tmp_path / place)
    assert "outside the model's folder" in ingot.compile_refusal(path)


@pytest.mark.parametrize("route", ["parent", "absolute", "link"])
def test_external_data_outside_the_models_folder_is_refused(ingot, tmp_path, route):
    outside = tmp_path / "outside.data"
    location = {"parent": "../outside.data", "absolute": str(outside), "link": "outside.data"}
    path = tmp_path / "models" / "model.onnx"
    save_with_external_data(networks.perceptron(), path, location[route])
    path.with_name("model.data").rename(outside)
    path.with_name("outside.data").symlink_to(outside)
    assert "outside.data" in ingot.compile_refusal(path)


def test_missing_or_short_external_data_is_named(ingot, tmp_path):
    path = save_with_external_data(networks.perceptron(), tmp_path / "models" / "model.onnx")
    data = path.with_name("model.data")
    data.write_bytes(data.read_bytes()[:-1])
    assert "model.data" in ingot.compile_refusal(path)
    data.unlink()
    assert "model.data" in ingot.compile_refusal(path)


def test_initializer_that_is_also_an_input_is_frozen(ingot):
    g = Graph()
    g.constant([1.0, 2.0], name="w")
    bundle = ingot.compile(g.model(y=g.Add(g.input("x", [2]), g.input("w", [2]))))
    assert_array_equal(ingot.run(bundle, {"x": f32([10, 20])})["y"], [11, 22])
    assert "'w'" in ingot.run_refusal(bundle, {"x": f32([10, 20]), "w": f32([3, 4])})


def test_label_of_a_dimension_is_only_a_hint(ingot):
    g = Graph()
    keys = g.Concat(g.input("cache", [1, "past"]), g.input("x", [1, "seq"]), axis=1)
    bundle = ingot.compile(g.model(y=g.Mul(keys, g.input("mask", [1, "past + 1"]))))
    inputs = {"cache": f32([[1, 2]]), "x": f32([[3, 4, 5]])}
    outputs = ingot.run(bundle, inputs | {"mask": f32([[0, 1, 1, 0, 1]])})
    assert_array_equal(outputs["y"], [[0, 2, 3, 0, 5]])
    message = ingot.run_refusal(bundle, inputs | {"mask": f32([[0, 1, 1]])})
    assert "past" in message or "mask" in message


@pytest.mark.parametrize("length", [0, "length"], ids=["static", "dynamic"])
def test_empty_tensors(ingot, length):
    inputs = {"cache": normal(1, 2, 0, 4), "step": normal(1, 2, 3, 4), "rows": normal(1, 0, 4)}
    g = Graph()
    model = g.model(
        joined=g.Concat(g.input("cache", [1, 2, length, 4]), g.input("step", [1, 2, 3, 4]), axis=2),
        product=g.MatMul(g.input("rows", [1, length, 4]), g.weight(4, 3)),
    )
    outputs = ingot.evaluate(model, inputs)
    assert_array_equal(outputs["joined"], inputs["step"], strict=True)
    assert outputs["product"].shape == (1, 0, 3)


@pytest.mark.parametrize(("columns", "shape"), [(1, (2,)), (3, (2, 3))])
def test_if_on_a_static_dimension_may_differ_in_rank(ingot, columns, shape):
    def branch(operator, *inputs):
        result = helper.make_tensor_value_info(operator, TensorProto.FLOAT, None)
        node = helper.make_node(operator, inputs, [operator])
        return helper.make_graph([node], operator, [], [result])

    g = Graph()
    x = g.input("x", ["batch", columns])
    y = g.If(
        g.Equal(g.Gather(g.Shape(x), [1]), [1]),
        then_branch=branch("Squeeze", x, g.constant([1])),
        else_branch=branch("Identity", x),
    )
    values = normal(2, columns)
    outputs = ingot.evaluate(g.model(y=y), {"x": values})
    assert_array_equal(outputs["y"], values.reshape(shape), strict=True)


def test_simplified_layer_norm_in_the_default_domain(ingot):
    g = Graph(opset=14)
    y = g.SimplifiedLayerNormalization(g.input("x", [2]), [1.0, 1.0], axis=-1, epsilon=1e-6)
    outputs = ingot.evaluate(g.model(y=y), {"x": f32([3, 4])})
    assert_allclose(outputs["y"], [0.8485, 1.1314], atol=1e-4)


def test_every_unsupported_operator_is_listed(ingot):
    operators = [
        ("org.example.signal", "Wavelet", "first_stage"),
        ("org.example.text", "Stemmer", "second_stage"),
        ("", "NoSuchOperator", "third_stage"),
    ]
    g = Graph()
    x = g.input("x", [2])
    for domain, operator, name in operators:
        x = g.node(operator, x, name=name, domain=domain)
    message = ingot.compile_refusal(g.model(y=x))
    for words in operators:
        assert all(word in message for word in words)


def test_any_text_can_name_a_tensor_or_node(ingot):
    source, result = 'in put:0/"é"', "/layer.0/out put%1"
    g = Graph()
    model = g.model(**{result: g.Neg(g.input(source, [2]), name='@"{}\\n"')})
    assert_array_equal(ingot.evaluate(model, {source: f32([1, -2])})[result], [-1, 2])


def test_outputs_that_need_no_kernel(ingot):
    g = Graph()
    x = g.input("x", ["batch", 2])
    model = g.model(same=x, again=x, shape=g.Shape(x), constant=g.constant([7.0]))
    inputs = {"x": np.ones((3, 2), np.float32)}
    reference.assert_close(ingot.evaluate(model, inputs), reference.evaluate(model, inputs), 0)
