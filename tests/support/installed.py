"""What every way of installing Ingot must be able to do."""

import json

import numpy as np
import onnx
import pytest

from tests.support.training import WEIGHTS, linear, samples, softmax_regression

BATCH = samples(8)
SCRIPT = """if True:
    import numpy, ingot
    x = numpy.load("x.npy")
    bundles = [ingot.compile("model.onnx", f"python{n}.ingot", devices=n) for n in (1, 2)]
    print([ingot.load(bundle).run({"x": x})["y"].tolist() for bundle in bundles])
"""


def prepare(folder):
    folder.mkdir(exist_ok=True)
    onnx.save(linear(), folder / "model.onnx")
    np.save(folder / "x.npy", BATCH["x"])
    np.savez(folder / "data.npz", **BATCH)


def outputs(weights):
    return pytest.approx(BATCH["x"] @ weights["w"] + weights["b"], abs=1e-5)


def check_command(call, folder):
    """`call` runs `ingot` with its arguments in a prepared folder, and returns what it prints."""
    call("compile", "model.onnx", "-o", "model.ingot", "--strict")
    call("run", "model.ingot", "--input", "x=x.npy", "-o", "y.npy")
    assert np.load(folder / "y.npy") == outputs(WEIGHTS)

    call("compile", "model.onnx", "-o", "two.ingot", "--loss=softmax-cross-entropy", "--devices=2")
    flags = ("--data=data.npz", "--steps=1", "--lr=1", "--save=trained.safetensors", "--json")
    loss, gradients, _ = softmax_regression(WEIGHTS, **BATCH)
    assert json.loads(call("train", "two.ingot", *flags))["loss"] == pytest.approx(loss, abs=1e-5)
    call("run", "model.ingot", "--input=x=x.npy", "-o", "y.npy", "--weights=trained.safetensors")
    trained = {name: WEIGHTS[name] - gradients[name] for name in WEIGHTS}
    assert np.load(folder / "y.npy") == outputs(trained)


def check_python(call):
    """`call` runs Python likewise."""
    on_one, on_two = json.loads(call("-c", SCRIPT))
    assert np.array(on_one) == outputs(WEIGHTS)
    assert np.array(on_two) == outputs(WEIGHTS)
