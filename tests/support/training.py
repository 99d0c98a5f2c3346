"""Small models and data for tests of `ingot train`, and a way to call it."""

import json
from dataclasses import dataclass

import numpy as np

from tests.support.graph import Graph, f32, normal
from tests.support.tensor_files import load_safetensors

FEATURES, CLASSES = 5, 3
WEIGHTS = {"w": normal(FEATURES, CLASSES) / 3, "b": normal(CLASSES) / 3}


def linear(batch="batch"):
    g = Graph()
    w, b = (g.constant(value, name) for name, value in WEIGHTS.items())
    return g.model(y=g.Add(g.MatMul(g.input("x", [batch, FEATURES]), w), b))


def noisy(width=16):
    """Has all the state that a model can: running statistics, and random bits."""
    g = Graph()
    x = g.MatMul(g.input("x", ["batch", FEATURES]), g.weight(FEATURES, width))
    ones, zeros = f32([1] * width), f32([0] * width)
    x = g.Dropout(g.Relu(g.BatchNormalization(x, ones, zeros, zeros, ones)), 0.25)
    return g.model(y=g.MatMul(x, g.weight(width, CLASSES)))


def samples(count):
    x = normal(count, FEATURES)
    return {"x": x, "label": x[:, :CLASSES].argmax(axis=1)}


def compile_for_training(ingot, model, optimizer, *flags, loss="softmax-cross-entropy"):
    return ingot.compile(model, "--loss", loss, "--optimizer", optimizer, *flags)


def read_log(path):
    """Its lines, without the one value that differs from run to run."""
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert all(line.pop("seconds") >= 0 for line in lines)
    return lines


@dataclass
class Run:
    summary: dict
    log: list
    saved: bytes
    stderr: str

    @property
    def weights(self):
        return load_safetensors(self.saved)

    def logged(self, key):
        return [line[key] for line in self.log]


def train(ingot, bundle, data, *flags):
    """`data` is a path or named arrays. All runs in one folder share their log."""
    data = ingot.inputs_file(data) if isinstance(data, dict) else data
    log, saved = ingot.folder / "log.jsonl", ingot.new_path(".safetensors")
    outputs = ("--log", log, "--save", saved, "--json")
    result = ingot.call("train", bundle, "--data", data, *outputs, *flags)
    return Run(json.loads(result.stdout), read_log(log), saved.read_bytes(), result.stderr)


def softmax_regression(weights, x, label):
    """The mean loss of `linear`, its gradients and its accuracy. A label of -100 does not count."""
    if label.ndim == 1:
        x, label = x[label != -100], np.eye(CLASSES)[label[label != -100]]
    logits = x.astype(np.float64) @ weights["w"] + weights["b"]
    logarithms = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    count = max(len(x), 1)
    error = (np.exp(logarithms) - label) / count
    accuracy = (logits.argmax(axis=1) == label.argmax(axis=1)).sum() / count
    gradients = {"w": x.T @ error, "b": error.sum(axis=0)}
    return -(label * logarithms).sum() / count, gradients, accuracy
