"""What each earlier release wrote, and what was written for it, works with this one."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.c_program import build_c, output_of
from tests.support.training import softmax_regression, train

RELEASES = sorted((Path(__file__).parents[1] / "compatibility").glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


def outputs_after(steps, release):
    """Of the model in compatibility/write.py, on the identity matrix."""
    weights = {"w": np.fromfunction(lambda i, j: (i - 2 * j) / 8, (5, 3)), "b": np.arange(3) / 4}
    velocity = dict.fromkeys(weights, 0)
    for _ in range(steps):
        _, gradients, _ = softmax_regression(weights, **np.load(release / "data.npz"))
        velocity = {name: 0.9 * velocity[name] + gradients[name] for name in weights}
        weights = {name: weights[name] - 0.5 * velocity[name] for name in weights}
    return weights["w"] + weights["b"]


def check_printed(text, release):
    printed = np.loadtxt(text.splitlines()).reshape(2, 5, 3)
    expected = [outputs_after(0, release), outputs_after(3, release)]
    np.testing.assert_allclose(printed, expected, atol=1e-6)


def test_the_c_program_with_its_own_header(release):
    program = build_c(release / "program.c", release / "program")
    check_printed(output_of(program, cwd=release), release)


def test_the_python_script(release):
    check_printed(output_of(sys.executable, "script.py", cwd=release), release)


def test_the_command_resumes_from_the_checkpoint(ingot, release):
    flags = ("--batch-size", 5, "--steps", 3, "--lr", 0.5, "--no-shuffle")
    checkpoints = ("--checkpoint-dir", release / "checkpoints")
    run = train(ingot, release / "model.ingot", release / "data.npz", *flags, *checkpoints)
    assert run.summary["resumed_from"] == 2
    trained = run.weights["w"] + run.weights["b"]
    np.testing.assert_allclose(trained, outputs_after(3, release), atol=1e-6)
