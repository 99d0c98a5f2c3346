"""The route from MindSpore that docs/migrating.md gives."""

import os
from pathlib import Path

import numpy as np
import onnx

from tests.support.c_program import output_of
from tests.support.training import compile_for_training, train

PYTHON = Path(os.environ["MINDSPORE"]) / "bin/python"


def test_an_export_follows_mindspore(ingot):
    output_of(PYTHON, Path(__file__).with_name("with_mindspore.py"), cwd=ingot.folder)
    model, expected = ingot.folder / "model.onnx", dict(np.load(ingot.folder / "trained.npz"))
    assert "loses dropout" in ingot.compile_refusal(model, "--loss", "softmax-cross-entropy")

    bundle = compile_for_training(ingot, model, "momentum", "--train-as-exported")
    losses = expected.pop("losses")
    flags = ("--steps", len(losses), "--lr", 0.05)
    flags += ("--feature", f"{onnx.load(model).graph.input[0].name}=x")
    run = train(ingot, bundle, ingot.folder / "data.npz", *flags)
    np.testing.assert_allclose(run.logged("loss"), losses, atol=1e-4)
    assert run.weights.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(run.weights[name], value, atol=1e-4, err_msg=name)
