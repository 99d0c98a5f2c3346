"""The files of `ingot.export`, built here from docs/training-models.md without PyTorch."""

import json

import ingot as api
import numpy as np
import onnx
import pytest

from tests.support.graph import Graph, f32, i64
from tests.support.tensor_files import safetensors
from tests.support.training import compile_for_training, train

STATE = {"w": f32([2]), "frozen": f32([3]), "seen": f32([0]), "calls": i64(0)}
RECORD = {
    "version": 1,
    "state": list(STATE),
    "parameters": ["w", "frozen"],
    "trained": ["w"],
    "averages": [],
    "aliases": {"w": ["head.w"]},
    "dims": {"batch": [0, 8]},
}
X = {"x": f32([[1], [3]])}


def module_file(**changes):
    """In evaluation y is (w + frozen) * x. In training, it has 10 * w * x too, with no gradient."""
    g = Graph()
    for name, value in STATE.items():
        g.constant(value, name)
    model = g.model(y=g.Mul(g.Add("w", "frozen"), g.input("x", ["batch", 1])))
    model.opset_import.add(domain="ai.ingot", version=1)
    model.metadata_props.add(key="ingot.module", value=json.dumps(RECORD | changes))

    g = Graph(prefix="training/value/")
    stopped = g.StopGradient(g.Mul("w", 10.0), domain="ai.ingot")
    outputs = {
        "training/y": g.Mul(g.Sum("w", "frozen", stopped), "x"),
        "training/next/seen": g.Add("seen", g.ReduceSum("x", [0], keepdims=0)),
        "training/next/calls": g.Add("calls", 1),
    }
    info = model.training_info.add(algorithm=g.model(**outputs).graph)
    info.algorithm.name = "training"
    for name in ("seen", "calls"):
        info.update_binding.add(key=name, value=f"training/next/{name}")
    return model


def compiled(ingot, *flags):
    return compile_for_training(ingot, module_file(), "sgd", *flags, loss="output:y")


def test_each_mode_has_its_graph(ingot):
    data = ingot.inputs_file(X)
    run = train(ingot, compiled(ingot), data, "--lr", 0.5, "--eval-data", data)
    assert (run.summary["loss"], run.summary["eval_loss"]) == (50, 8)
    saved = {name: value.item() for name, value in run.weights.items()}
    assert saved == {"w": 1, "head.w": 1, "frozen": 3, "seen": 4, "calls": 1}


def test_the_saved_model_predicts_and_trains_on(ingot):
    flags = ("--data", ingot.inputs_file(X), "--lr", 0.5, "--save", "trained.onnx")
    ingot.call("train", compiled(ingot), *flags)
    trained = onnx.load(ingot.folder / "trained.onnx")
    assert ingot.evaluate(trained, X)["y"].tolist() == [[4], [12]]
    again = train(ingot, compile_for_training(ingot, trained, "sgd", loss="output:y"), X)
    assert (again.summary["loss"], again.weights["calls"]) == (28, 2)


def test_flags_override_the_module(ingot):
    run = train(ingot, compiled(ingot, "--train", "frozen", "--freeze", "head.*"), X, "--lr", 0.5)
    assert (run.weights["w"], run.weights["frozen"]) == (2, 2)


def test_a_tied_weight_loads_under_either_name(ingot):
    bundle, path = ingot.compile(module_file()), ingot.folder / "weights.safetensors"
    path.write_bytes(safetensors({"head.w": f32([7]), "frozen": f32([1])}))
    assert api.load(bundle, weights=path).run(X)["y"].tolist() == [[8], [24]]
    path.write_bytes(safetensors({"head.w": f32([7]), "w": f32([1])}))
    with pytest.raises(api.BadInputError, match="one tied weight"):
        api.load(bundle, weights=path)


def test_state_is_updated_once_for_a_whole_step(ingot):
    run = train(ingot, compiled(ingot), X, "--batch-size", 1, "--accumulate", 2)
    assert (run.weights["seen"], run.weights["calls"]) == (4, 1)


def test_a_module_that_reads_its_batch_size_gets_no_filler(ingot):
    model = module_file(dims={"batch": [3, 8]}, reads_batch_size=True)
    bundle = compile_for_training(ingot, model, "sgd", loss="output:y")
    result = ingot.call("train", bundle, "--data", ingot.inputs_file(X), status=2)
    assert "depends on the size of the batch, so a batch of 2 cannot be filled" in result.stderr


def test_the_bounds_of_the_export_hold(ingot):
    flags = ("--data", ingot.inputs_file({"x": np.ones((9, 1), np.float32)}), "--batch-size", 9)
    assert "at most 8" in ingot.call("train", compiled(ingot), *flags, status=2).stderr


@pytest.mark.parametrize(
    ("changes", "flags", "words"),
    [
        ({"version": 2}, (), "has version 2"),
        ({"trained": 5}, (), "'ingot.module' is damaged"),
        ({}, ("--dim", "batch=9"), "exported for 'batch' from 0 to 8"),
        ({}, ("--train", "nothing"), "no initializer's name matches"),
    ],
)
def test_refusal(ingot, changes, flags, words):
    assert words in ingot.compile_refusal(module_file(**changes), "--loss", "output:y", *flags)


def test_a_file_that_has_lost_its_graph_for_training(ingot):
    model = module_file()
    model.ClearField("training_info")
    assert "lost its graph for training" in ingot.compile_refusal(model, "--loss", "output:y")
