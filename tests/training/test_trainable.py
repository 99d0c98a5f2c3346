"""Which initializers a training bundle learns, and what the compiler says when it is in doubt."""

import onnx
import pytest
from onnx import TensorProto, helper

from tests.support.graph import Graph, f32, i64, normal
from tests.support.training import compile_for_training, train

DATA = {"x": normal(4, 3), "label": i64([0, 1, 1, 0])}


def start(**initializers):
    g = Graph()
    for name, value in initializers.items():
        g.constant(value, name)
    return g, g.input("x", ["batch", 3])


def marked(model, *parameters):
    """As PyTorch's exporter marks them."""
    for name in parameters:
        info = model.graph.value_info.add(name=name)
        info.metadata_props.add(
            key="pkg.torch.export.graph_signature.InputSpec.kind", value="PARAMETER"
        )
    return model


def learned(ingot, model, *flags):
    bundle = compile_for_training(ingot, model, "sgd", *flags)
    before = train(ingot, bundle, DATA, "--lr", 0).weights
    after = train(ingot, bundle, DATA, "--lr", 0.1, "--weight-decay", 0.1).weights
    return {name for name in before if (before[name] != after[name]).any()}


def warnings(ingot, model, *flags):
    result = ingot.call(
        "compile", ingot.model_file(model), "-o", "m.ingot", "--loss", "mse", *flags
    )
    return [line for line in result.stderr.splitlines() if "warning" in line]


def test_only_what_is_learned_changes(ingot):
    weights = {"a.weight": normal(3, 3), "a.bias": normal(3), "b.weight": normal(3, 3) + 1}
    masks = {"added": f32([0, 0, -1e9]), "multiplied": f32([1, 1, 0])}
    g, x = start(**weights, **masks, scale=f32(2), gain=f32(3), aside=normal(3, 2))
    y = g.MatMul(g.Add(g.MatMul(x, "a.weight"), "a.bias"), "b.weight")
    y = g.Add(g.Mul(g.Mul(g.Div(y, "scale"), "gain"), "multiplied"), "added")
    model = g.model(y=y, z=g.MatMul(x, "aside"))
    assert learned(ingot, model, "--freeze", "a.*", "--train", "gain") == {"b.weight", "gain"}


def test_an_exporters_marks_decide(ingot):
    g, x = start(gain=f32(3), ones=f32([1, 1, 1]), folded=normal(3, 3))
    model = g.model(y=g.MatMul(g.LayerNormalization(g.Add(g.Mul(x, "gain"), x), "ones"), "folded"))
    assert learned(ingot, model) == {"ones", "folded"}
    assert learned(ingot, marked(model, "gain"), "--train-as-exported") == {"gain", "folded"}


def test_warning_of_what_may_be_a_constant(ingot):
    g, x = start(mean=normal(3), w=normal(2, 3), b=normal(2))
    model = g.model(y=g.Add(g.MatMul(g.Sub(x, "mean"), g.Transpose("w")), "b"))
    (warning,) = warnings(ingot, model)
    assert "no layer takes them as a weight or a bias: 'mean';" in warning
    assert warnings(ingot, model, "--freeze", "mean") == []
    assert warnings(ingot, model, "--train", "mean") == []
    (warning,) = warnings(ingot, model, "--freeze", "mean", "--freeze", "b")
    assert "their biases are frozen: 'w'" in warning


def test_warning_of_merged_weights(ingot):
    g, x = start(gain=f32([1, 1, 1]))
    model = g.model(y=g.LayerNormalization(g.LayerNormalization(x, "gain"), g.Identity("gain")))
    (warning,) = warnings(ingot, model)
    assert "merges equal weights: 'gain'" in warning


def test_a_bound_value_is_the_one_saved(ingot):
    g, x = start(w=normal(3, 3), k=normal(3))
    model = g.model(y=g.MatMul(g.Mul(x, g.input("k", [3])), "w"))
    bound = f"k={ingot.array_file(f32([7, 8, 9]))}"
    bundle = compile_for_training(ingot, model, "sgd", "--bind", bound)
    assert train(ingot, bundle, DATA).weights["k"].tolist() == [7, 8, 9]


def quantized(name, element_type, data):
    g, x = start(w=normal(4, 2))
    model = g.model(y=g.MatMul(g.MatMul(x, g.DequantizeLinear(name, 0.1)), "w"))
    model.opset_import[0].version, model.ir_version = 21, 10
    model.graph.initializer.append(helper.make_tensor(name, element_type, [3, 4], data, raw=True))
    return model


def test_a_checkpoint_knows_its_quantized_weights(ingot):
    flags = ("--data", ingot.inputs_file(DATA), "--checkpoint-dir", "checkpoints")
    first, second = (
        compile_for_training(ingot, quantized("q", TensorProto.INT8, data), "sgd")
        for data in (bytes(12), bytes(range(12)))
    )
    ingot.call("train", first, *flags)
    assert "weight 'q'" in ingot.call("train", second, *flags, status=2).stderr


@pytest.mark.parametrize("external", [False, True])
def test_a_saved_model_needs_no_file_of_the_original(ingot, external):
    model, path = quantized("q", TensorProto.INT4, bytes(range(6))), ingot.new_path(".onnx")
    onnx.save(model, path, save_as_external_data=external, size_threshold=0)
    flags = ("--data", ingot.inputs_file(DATA), "--save", "trained.onnx")
    bundle = compile_for_training(ingot, path, "sgd")
    result = ingot.call("train", bundle, *flags, status=2 if external else 0)
    assert ("save .safetensors" in result.stderr) == external
    assert (ingot.folder / "trained.onnx").exists() != external
