"""A graph in text with a safetensors file is a whole model: it runs, trains and shards."""

import numpy as np
import pytest

from tests.support import tensor_files
from tests.support.graph import normal

GRAPH = """
module attributes {ingot.source = "weights.safetensors"} {
  func.func @predict(%x: !ingot.tensor<f32[batch, 6]> {ingot.name = "x"})
      -> (!ingot.tensor<f32[batch, 6]> {ingot.name = "y"}) {
    %w = ingot.weight "w" : f32[6, 8]
    %0 = ingot.dot %x, %w : (f32[batch, 6], f32[6, 8]) -> f32[batch, 8] loc("up")
    %1 = ingot.map tanh %0 : (f32[batch, 8]) -> f32[batch, 8]
    %v = ingot.weight "v" : f32[8, 8]
    %2 = ingot.dot %1, %v : (f32[batch, 8], f32[8, 8]) -> f32[batch, 8]
    %tied = ingot.weight "w" : f32[6, 8]
    %3 = ingot.transpose %tied [1, 0] : (f32[6, 8]) -> f32[8, 6] loc("down")
    %4 = ingot.dot %2, %3 : (f32[batch, 8], f32[8, 6]) -> f32[batch, 6] loc("down")
    return %4 : !ingot.tensor<f32[batch, 6]>
  }
}
"""
WEIGHTS = {"w": normal(6, 8) / 2, "v": normal(8, 8) / 2}
X, LABEL = normal(5, 6), normal(6, 5).T.copy()
TRAINING = ("--loss", "mse", "--optimizer", "sgd")
STRATEGIES = [
    (),
    ("--devices", "2"),
    ("--devices", "2", "--shard", "up=((1,1),(1,2))"),
    ("--devices", "2", "--shard", "dot.0=((1,2),(2,1))"),
    ("--devices", "3", "--parallel", "auto"),
]


def predict(weights):
    return np.tanh(X @ weights["w"]) @ weights["v"] @ weights["w"].T


def gradients():
    w, v = (WEIGHTS[name].astype(np.float64) for name in "wv")
    hidden = np.tanh(X @ w)
    dy = 2 * (hidden @ v @ w.T - LABEL) / LABEL.size
    through_tanh = dy @ w @ v.T * (1 - hidden**2)
    return {"w": X.T @ through_tanh + dy.T @ hidden @ v, "v": hidden.T @ dy @ w}


@pytest.fixture
def model(tmp_path):
    """It lies in a folder other than the command's own."""
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "weights.safetensors").write_bytes(tensor_files.safetensors(WEIGHTS))
    (folder / "model.mlir").write_text(GRAPH)
    return folder / "model.mlir"


def train(ingot, bundle, *flags):
    saved = ingot.new_path(".safetensors")
    data = ("--data", ingot.inputs_file({"x": X, "label": LABEL}), "--batch-size", len(X))
    ingot.call("train", bundle, *data, "--lr", 0.5, "--save", saved, *flags)
    return tensor_files.load_safetensors(saved.read_bytes())


@pytest.mark.parametrize("flags", STRATEGIES, ids=" ".join)
def test_it_runs(ingot, model, flags):
    y = ingot.evaluate(model, {"x": X}, *flags)["y"]
    np.testing.assert_allclose(y, predict(WEIGHTS), atol=1e-5)


@pytest.mark.parametrize("flags", STRATEGIES, ids=" ".join)
def test_it_trains(ingot, model, flags):
    trained = train(ingot, ingot.compile(model, *TRAINING, *flags))
    for name, gradient in gradients().items():
        np.testing.assert_allclose(trained[name], WEIGHTS[name] - 0.5 * gradient, atol=1e-5)


def test_a_strategy_reaches_its_node(ingot, model):
    bundle = ingot.compile(model, "--devices", 2, "--shard", "up=((1,1),(1,2))")
    assert "f32[batch, 8/ranks]" in ingot.call("inspect", bundle).stdout


def test_a_frozen_weight_stays(ingot, model):
    trained = train(ingot, ingot.compile(model, *TRAINING, "--freeze", "v"))
    np.testing.assert_array_equal(trained["v"], WEIGHTS["v"])
    np.testing.assert_allclose(trained["w"], WEIGHTS["w"] - 0.5 * gradients()["w"], atol=1e-5)
    assert "'u*'" in ingot.compile_refusal(model, *TRAINING, "--freeze", "u*")


def test_other_weights_at_compile_time_and_at_run_time(ingot, model, tmp_path):
    other = {name: -array.T.copy().reshape(array.shape) for name, array in WEIGHTS.items()}
    (tmp_path / "other.safetensors").write_bytes(tensor_files.safetensors(other))
    flag = ("--weights", "other.safetensors")
    for y in (
        ingot.evaluate(model, {"x": X}, *flag),
        ingot.run(ingot.compile(model), {"x": X}, *flag),
    ):
        np.testing.assert_allclose(y["y"], predict(other), atol=1e-5)


def test_its_dump_compiles_again(ingot, model, tmp_path):
    ingot.compile(model, "--dump-ir", "ir")
    for dump in (min(tmp_path.glob("ir/*.mlir")), max(tmp_path.glob("ir/*.mlir"))):
        np.testing.assert_allclose(ingot.evaluate(dump, {"x": X})["y"], predict(WEIGHTS), atol=1e-5)
    assert "for inference" in ingot.compile_refusal(dump, *TRAINING)


def test_a_checkpoint_resumes_under_another_strategy_and_not_on_another_graph(ingot, model):
    folder = ("--checkpoint-dir", "checkpoints")
    train(ingot, ingot.compile(model, *TRAINING), *folder, "--steps", 1)
    resumed = train(ingot, ingot.compile(model, *TRAINING, *STRATEGIES[2]), *folder, "--steps", 2)
    unbroken = train(ingot, ingot.compile(model, *TRAINING), "--steps", 2)
    np.testing.assert_allclose(resumed["w"], unbroken["w"], atol=1e-5)
    model.write_text(GRAPH.replace("tanh", "sigmoid"))
    data = ("--data", ingot.inputs_file({"x": X, "label": LABEL}), "--batch-size", len(X))
    changed = ingot.compile(model, *TRAINING)
    assert "the graph" in ingot.call("train", changed, *data, "--lr", 0.5, *folder, status=2).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"v" :', '"u" :', "no weight 'u'"),
        ('"v" :', '"w" :', "'w' as f32[8, 8], and its file has f32[6, 8]"),
        ("weights.safetensors", "absent.safetensors", "absent.safetensors"),
        ('ingot.name = "x"', 'ingot.nmae = "x"', "ingot.nmae"),
        ('ingot.name = "x"', "ingot.name = 3", "wrong type"),
    ],
)
def test_a_mistake_is_named(ingot, model, old, new, message):
    model.write_text(GRAPH.replace(old, new))
    assert message in ingot.compile_refusal(model)


def test_the_weights_are_not_overwritten(ingot, model):
    weights = model.with_name("weights.safetensors")
    before = weights.read_bytes()
    assert "weights" in ingot.call("compile", model, "-o", weights, status=2).stderr
    assert weights.read_bytes() == before
