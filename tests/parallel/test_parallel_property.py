"""Random graphs, meshes and strategies: real ranks give one device's outputs and gradients."""

import json
import os

import numpy as np
import pytest

from tests.support.random_networks import RandomNetwork
from tests.support.training import compile_for_training, train

SEEDS = range(*map(int, os.environ.get("PARALLEL_SEEDS", "12").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_ranks_match_one_device(ingot, seed):
    network = RandomNetwork(seed)
    strategy = ingot.new_path(".json")
    strategy.write_text(json.dumps(network.strategy_file()))
    level = ("-O0",) if seed % 4 == 0 else ()
    # With a rate of 1, a step subtracts just the gradient. Clipping takes the other entry points.
    flags = ("--steps", 1, "--lr", 1, "--batch-size", network.batch)
    flags += ("--clip-norm", 0.5) if seed % 3 == 0 else ()

    results = []
    for parallel in ((), ("--strategy", strategy, *level)):
        bundle = compile_for_training(ingot, network.model, "momentum", *parallel)
        run = train(ingot, bundle, {"x": network.x, "label": network.label}, *flags)
        results.append({**ingot.run(bundle, {"x": network.x}), **run.weights})
        results[-1]["loss"] = run.logged("loss")
    # Without --loss the weights are constants, whose shares are prepared at compile time.
    frozen = ingot.evaluate(network.model, {"x": network.x}, "--strategy", strategy, *level)

    one, many = results
    assert one.keys() == many.keys()
    for name, value in [*many.items(), *frozen.items()]:
        scale = max(np.abs(one[name]).max(), 1)
        np.testing.assert_allclose(value, one[name], rtol=0, atol=2e-4 * scale, err_msg=name)
