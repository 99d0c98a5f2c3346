"""Published weights, rates by glob, and a run that keeps its best step."""

import json

import numpy as np
import pytest

from tests.support.graph import Graph, f32, normal
from tests.support.tensor_files import load_safetensors, safetensors
from tests.support.training import compile_for_training, linear, samples, train

# Published weights

BODY = {f"layer.{i}.{part}": normal(i + 1, 5, 5)[0] for i in (0, 1) for part in ("query", "value")}
BODY["norm.weight"] = normal(5)
PUBLISHED = {name: value + 1 for name, value in BODY.items()}


@pytest.fixture
def with_a_head(ingot):
    g = Graph()
    x = g.input("x", ["batch", 5])
    for name, value in BODY.items():
        x = (g.MatMul if value.ndim == 2 else g.Mul)(x, g.constant(value, f"bert.{name}"))
    model = g.model(y=g.Mul(x, g.constant(normal(1, 5), "classifier.weight")))
    return compile_for_training(ingot, model, "sgd", "--train", "*")


def published(path, tensors):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(safetensors(tensors))
    return path


def loaded(ingot, bundle, path):
    run = train(ingot, bundle, samples(2), "--lr", 0, "--weights", path)
    return {name: run.weights[f"bert.{name}"] for name in BODY}, run.stderr


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name,
        lambda name: f"model.bert.{name}",
        lambda name: f"bert.{name}".replace("norm.weight", "norm.gamma"),
    ],
    ids=["the bare model", "a wrapper", "old names"],
)
def test_names_as_hubs_have_them(ingot, with_a_head, rename):
    others = {"cls.predictions.bias": normal(7), "layer.0.attn.bias": normal(2, 2)}
    tensors = {rename(name): value for name, value in PUBLISHED.items()} | others
    path = published(ingot.folder / "hub" / "model.safetensors", tensors)
    for given in (path, path.parent):
        weights, notes = loaded(ingot, with_a_head, given)
        np.testing.assert_equal(weights, PUBLISHED)
        assert "'cls.predictions.bias'" in notes
        assert "'classifier.weight'" in notes


def test_shards_of_half_floats(ingot, with_a_head):
    files = {name: f"model-{i % 2}.safetensors" for i, name in enumerate(PUBLISHED)}
    for file in set(files.values()):
        part = {name: np.float16(PUBLISHED[name]) for name in files if files[name] == file}
        published(ingot.folder / "hub" / file, part)
    index = ingot.folder / "hub" / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": files}))
    expected = {name: f32(np.float16(value)) for name, value in PUBLISHED.items()}
    np.testing.assert_equal(loaded(ingot, with_a_head, index.parent)[0], expected)


@pytest.mark.parametrize(
    ("tensors", "name"),
    [
        (PUBLISHED | {"layer.2.query": normal(5, 5)}, "layer.2.query"),
        ({name.replace("query", "q"): value for name, value in PUBLISHED.items()}, "layer.0.q"),
        (PUBLISHED | {"norm.weight": normal(6)}, "norm.weight"),
    ],
)
def test_the_weights_of_another_model(ingot, with_a_head, tensors, name):
    flags = ("--data", ingot.inputs_file(samples(2)))
    flags += ("--weights", published(ingot.folder / "other.safetensors", tensors))
    assert name in ingot.call("train", with_a_head, *flags, status=2).stderr


# Rates by glob


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam", "adamw"])
def test_rate_and_decay_by_glob(ingot, optimizer):
    def after(rate, decay, *flags):
        bundle = compile_for_training(ingot, linear(), optimizer, *flags)
        return train(ingot, bundle, samples(8), "--lr", rate, "--weight-decay", decay).weights

    scales = ("--lr-scale", "*=0.5", "--lr-scale", "w=3", "--weight-decay-scale", "b=0")
    scaled = after(0.1, 2, *scales)
    np.testing.assert_allclose(scaled["w"], after(0.3, 2)["w"], rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(scaled["b"], after(0.05, 0)["b"], rtol=1e-5, atol=1e-6)


def test_a_glob_that_matches_no_weight(ingot):
    assert "'bias'" in ingot.compile_refusal(linear(), "--loss", "mse", "--lr-scale", "bias=2")


# The best step


@pytest.fixture
def overfitting(ingot):
    """The weight goes from 0 towards 1, and passes the held-out data's 0.55 near step 4."""
    g = Graph()
    model = g.model(y=g.Mul(g.input("x", ["batch", 1]), g.constant(f32([0]), "w")))
    ones = np.ones((4, 1), np.float32)
    held_out = ingot.inputs_file({"x": ones, "label": 0.55 * ones})
    data = ingot.inputs_file({"x": ones, "label": ones})

    def run(*flags, devices=1):
        options = ("sgd", "--train", "w", "--devices", devices)
        bundle = compile_for_training(ingot, model, *options, loss="mse")
        return train(ingot, bundle, data, "--eval-data", held_out, "--lr", 0.1, *flags)

    return run


def weight_after(steps):
    return 1 - 0.8**steps


def test_evaluation_every_few_steps_is_logged(overfitting):
    run = overfitting("--steps", 7, "--eval-every", 3)
    losses = {line["step"]: line["eval_loss"] for line in run.log if "eval_loss" in line}
    assert run.logged("step") == [1, 2, 3, 4, 5, 6, 7]
    assert losses == pytest.approx({n: (weight_after(n) - 0.55) ** 2 for n in (3, 6, 7)}, rel=1e-4)


def test_an_evaluation_that_a_stop_cut_short_is_made_up(ingot, overfitting):
    whole = overfitting("--steps", 5).log
    overfitting("--steps", 3, "--checkpoint-dir", "kept")
    log = ingot.folder / "log.jsonl"
    log.write_text(log.read_text().rpartition(', "eval_loss"')[0] + "}\n")
    assert overfitting("--steps", 5, "--checkpoint-dir", "kept").log == whole


@pytest.mark.parametrize("devices", [1, 2])
def test_the_best_step_is_kept_and_the_run_stops_early(ingot, overfitting, devices):
    flags = ("--steps", 100, "--patience", 3, "--save-best", "best.safetensors", "--keep-best")
    flags += ("--checkpoint-dir", "kept", "--checkpoint-every", 1, "--keep", 1)
    for _ in range(2):
        summary = overfitting(*flags, devices=devices).summary
        assert (summary["steps"], summary["best_step"], summary["stopped_early"]) == (7, 4, True)
        assert summary["best_value"] == pytest.approx((weight_after(4) - 0.55) ** 2, rel=1e-4)
        best = load_safetensors((ingot.folder / "best.safetensors").read_bytes())
        assert best["w"] == pytest.approx(weight_after(4))
        kept = sorted(path.name for path in ingot.folder.glob("kept/step-*"))
        assert kept == ["step-00000004", "step-00000007"]


@pytest.mark.parametrize("pause", [2, 4, 5])
def test_a_resumed_run_remembers_its_best(overfitting, pause):
    flags = ("--patience", 3, "--checkpoint-dir", "kept")
    overfitting(*flags, "--steps", pause)
    summary = overfitting(*flags, "--steps", 100).summary
    assert (summary["resumed_from"], summary["steps"], summary["best_step"]) == (pause, 7, 4)


def test_accuracy_may_decide(ingot):
    bundle, data = compile_for_training(ingot, linear(), "sgd"), ingot.inputs_file(samples(60))
    flags = ("--eval-data", data, "--epochs", 30, "--lr", 1, "--monitor", "accuracy")
    run = train(ingot, bundle, data, *flags, "--patience", 2)
    accuracies = {line["step"]: line["eval_accuracy"] for line in run.log if "eval_loss" in line}
    assert run.summary["best_step"] == max(accuracies, key=accuracies.get)
    assert run.summary["steps"] == run.summary["best_step"] + 4
