"""Ingot in one process with PyTorch and ONNX Runtime, in the environment that has those."""

import itertools
import json
import os
from pathlib import Path

import pytest

from tests.support.c_program import ROOT, output_of

PYTHON = Path(os.environ["PEERS"]) / "bin/python"


def with_peers(function, imports="ingot"):
    script = f"import {imports}; from tests.release import with_peers; with_peers.{function}()"
    return output_of(PYTHON, "-c", script, cwd=ROOT)


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["ingot", "torch", "onnxruntime"])), ids=str
)
def test_all_three_agree_in_any_order_of_import(order):
    assert with_peers("compare_all_three", ", ".join(order)).endswith("done\n")


@pytest.mark.parametrize(
    "function",
    ["run_a_module", "share_tensors", "pad_on_the_left", "interpolate"],
)
def test_pytorch(function):
    assert with_peers(function).endswith("done\n")


def test_a_call_costs_less_than_onnx_runtimes():
    report = output_of(PYTHON, "-m", "bench.inference.python_call", cwd=ROOT)
    print(report)
    times = json.loads(report)["microseconds"]
    assert max(times["ingot"], times["ingot.onnxruntime"]) < times["onnxruntime"]
