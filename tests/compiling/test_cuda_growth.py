"""The work of a CUDA kernel, as the emulator counts its accesses, grows no faster than n log n."""

import ctypes
import math
import os

import ingot as api
import numpy as np
import pytest

from tests.cuda.emulated_bundle import EmulatedBundle
from tests.cuda.mock_gpu import in_new_process
from tests.support.graph import Graph, i64, normal

SMALL, LARGE = 2**13, 2**16

OPERATIONS = {
    "sort": lambda g, x, _: g.TopK(x, g.Shape(x), results=2)[1],
    "top-k": lambda g, x, _: g.TopK(x, [40], results=2)[1],
    "scan": lambda g, x, _: g.CumSum(x, i64(0)),
    "nonzero": lambda g, x, _: g.NonZero(g.Relu(x)),
    "compress": lambda g, x, _: g.Compress(x, g.Greater(x, 0.0), axis=0),
    "unique": lambda g, _, ids: g.Unique(ids),
    "scatter": lambda g, x, ids: g.ScatterElements(x, ids, x, reduction="add"),
    "scatter to one place": lambda g, x, ids: g.ScatterElements(
        x, g.Sub(ids, ids), x, reduction="add"
    ),
}


def accesses_and_outputs(bundle, calls):
    count = ctypes.CDLL(os.environ["INGOT_EMULATED_KERNELS"])[
        "_ZN5ingot9emulation13CountAccessesEv"
    ]
    count.restype = ctypes.c_size_t
    model, results = api.load(bundle), []
    for inputs in calls:
        before = count()
        outputs = model.run(inputs)
        results.append((count() - before, np.array(outputs["y"])))
    return results


@pytest.mark.parametrize("name", OPERATIONS)
def test_work_grows_no_faster_than_n_log_n(ingot, name):
    g = Graph()
    model = g.model(y=OPERATIONS[name](g, g.input("x", ["n"]), g.input("ids", ["n"], np.int64)))
    calls = [
        {"x": np.round(4 * normal(n)), "ids": g.random.integers(n, size=n)} for n in (SMALL, LARGE)
    ]
    expected = ingot.evaluate(model, calls[1])["y"]
    bundle = EmulatedBundle(ingot, model)
    bundle.install(libraries=False)
    (small, _), (large, output) = in_new_process(
        ingot.environment, accesses_and_outputs, bundle.path, calls
    )
    np.testing.assert_array_equal(output, expected)
    # The margin is for the change of tile between the two sizes. It is too small for n log² n.
    assert small < large < 1.15 * small * LARGE * math.log(LARGE) / (SMALL * math.log(SMALL))
