"""--weights and `ingot reweight` give what a compile of the model with those values gives."""

import shutil
import subprocess

import ingot as api
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.support.command import COMMAND
from tests.support.graph import Graph, f32, i64, normal
from tests.support.tensor_files import safetensors
from tests.support.training import WEIGHTS, compile_for_training, linear, noisy, samples, train

IMAGES = {"x": normal(2, 3, 6, 6)}


def network():
    """Has weights that are folded together, transposed, packed, and read as they are."""
    g = Graph()
    x = g.Conv(g.input("x", ["batch", 3, 6, 6]), g.constant(normal(8, 3, 3, 3), "filters"))
    norm = {"scale": 1, "shift": 0, "mean": 0, "variance": 1}
    x = g.BatchNormalization(x, *(g.constant(f32([v] * 8), name) for name, v in norm.items()))
    x = g.Reshape(g.Relu(x), g.constant(i64([-1, 128]), "shape"))
    x = g.Gemm(x, g.constant(normal(64, 128), "w"), g.constant(f32([0] * 64), "b"), transB=1)
    x = g.LayerNormalization(x, g.constant(f32([1] * 64), "gain"))
    return g.model(y=g.Mul(x, g.constant(f32(2), "factor")))


def initializers(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def changed(model):
    random = np.random.default_rng(1)
    return {
        name: value + f32(random.uniform(0, 1, value.shape)) if value.size > 2 else value
        for name, value in initializers(model).items()
    }


def with_values(model, values):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    for tensor in copy.graph.initializer:
        if tensor.name in values:
            tensor.CopyFrom(numpy_helper.from_array(values[tensor.name], tensor.name))
    return copy


def weights_file(ingot, values):
    path = ingot.new_path(".safetensors")
    path.write_bytes(safetensors(values))
    return path


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("-O0",),
        ("--precision", "bf16"),
        ("--quantize", "int4"),
        ("--target", "cpu:x86-64-v2", "--target", "cpu"),
        ("--devices", 2, "--parallel", "auto"),
    ],
    ids=str,
)
def test_the_outputs_are_those_of_a_fresh_compile(ingot, flags):
    model = network()
    values = changed(model)
    given = ingot.run(
        ingot.compile(model, *flags), IMAGES, "--weights", weights_file(ingot, values)
    )
    fresh = ingot.evaluate(with_values(model, values), IMAGES, *flags)
    np.testing.assert_array_equal(given["y"], fresh["y"])


def test_some_weights_can_be_replaced_and_then_others(ingot):
    model = network()
    bundle, values = ingot.compile(model), changed(model)
    for name in "w", "b", "gain":
        some = {name: values[name]}
        ingot.call("reweight", bundle, "--weights", weights_file(ingot, some), "-o", bundle)
        model = with_values(model, some)
        np.testing.assert_array_equal(
            ingot.run(bundle, IMAGES)["y"], ingot.evaluate(model, IMAGES)["y"]
        )


def test_a_checkpoint_serves_an_inference_bundle_and_a_training_one(ingot, tmp_path):
    data, inputs = samples(8), {"x": samples(8)["x"]}
    for_training = compile_for_training(ingot, noisy(), "momentum")
    run = train(ingot, for_training, data, "--steps", 3, "--checkpoint-dir", "checkpoints")
    trained = with_values(noisy(), run.weights)
    expected = pytest.approx(ingot.evaluate(trained, inputs)["y"], abs=1e-6)
    for bundle in ingot.compile(noisy()), for_training:
        assert ingot.run(bundle, inputs)["y"] != expected
        for path in "checkpoints", "checkpoints/step-00000003":
            assert ingot.run(bundle, inputs, "--weights", path)["y"] == expected
        for source in bundle, bundle.read_bytes():
            assert api.load(source, weights=tmp_path / "checkpoints").run(inputs)["y"] == expected

    fresh = train(ingot, compile_for_training(ingot, trained, "momentum"), data)
    assert train(ingot, for_training, data, "--weights", "checkpoints").saved == fresh.saved


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"v": f32([1])}, "no initializer 'v'"),
        ({"b": f32([1])}, "weight 'b': expected f32[64], given f32[1]"),
        ({"b": np.zeros(64)}, "given f64[64]"),
        ({"shape": i64([-1, 64])}, "'shape' cannot change"),
        ({"factor": f32(3)}, "'factor' cannot change"),
        ({"scale": f32([2] * 8)}, None),
        ({}, "there are none"),
    ],
)
def test_weights_that_cannot_have_their_effect_are_refused(ingot, values, complaint):
    bundle, path = ingot.compile(network()), weights_file(ingot, values)
    if complaint is None:
        assert "must then be given too" in ingot.run_refusal(bundle, IMAGES, "--weights", path)
    else:
        assert complaint in ingot.run_refusal(bundle, IMAGES, "--weights", path)


def test_the_runtime_alone_says_what_it_lacks(ingot, tmp_path):
    (tmp_path / "bin").mkdir()
    command = shutil.copy(COMMAND, tmp_path / "bin")
    words = [command, "bench", ingot.compile(linear()), "--weights", weights_file(ingot, WEIGHTS)]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "run `ingot reweight` where it is installed" in result.stderr


def test_a_mask_whose_count_is_a_shape_cannot_change(ingot, tmp_path):
    mask = np.arange(100) % 3 == 0
    g = Graph()
    bundle = ingot.compile(g.model(y=g.Compress(g.input("x", [100]), g.constant(mask, "mask"))))
    flags = ("--weights", weights_file(ingot, {"mask": ~mask}), "-o", tmp_path / "other.ingot")
    assert "'mask' cannot change" in ingot.call("reweight", bundle, *flags, status=2).stderr


def test_one_of_several_merged_matrices_may_be_replaced(ingot):
    g = Graph()
    x = g.input("x", ["rows", 32])
    sizes = {"gate": 40, "up": 24}
    model = g.model(
        **{f"{n}_y": g.MatMul(x, g.constant(normal(32, size), n)) for n, size in sizes.items()}
    )
    bundle = ingot.compile(model)
    assert [step["anchor"] for step in ingot.report("inspect", bundle, "--steps")["steps"]].count(
        "contraction"
    ) == 1
    values, inputs = {"up": 2 * normal(32, 24) + 1}, {"x": normal(3, 32)}
    outputs = ingot.run(bundle, inputs, "--weights", weights_file(ingot, values))
    for name, expected in ingot.evaluate(with_values(model, values), inputs).items():
        np.testing.assert_array_equal(outputs[name], expected)
