"""Weights as published files store them: sparse, in halves, and outside the model."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.support.graph import Graph, f32, i64, normal
from tests.support.reference import assert_close, evaluate


def with_sparse_weight(indices, shape=(2, 3)):
    g = Graph()
    model = g.model(y=g.Add(g.input("x", [3]), "w"))
    values, indices = numpy_helper.from_array(f32([5, 7]), "w"), numpy_helper.from_array(indices)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, shape))
    return model


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]], ids=["positions", "coordinates"])
def test_a_sparse_weight(ingot, indices):
    y = ingot.evaluate(with_sparse_weight(i64(indices)), {"x": f32([1, 1, 1])})["y"]
    assert y.tolist() == [[1, 6, 1], [1, 1, 8]]


@pytest.mark.parametrize(
    ("indices", "shape", "message"),
    [
        ([1, 6], (2, 3), "the index 6"),
        ([[0, 3], [1, 2]], (2, 3), "the index 3"),
        ([1], (2, 3), "2 values, but indices of shape [1]"),
        ([1, 5], (2**40, 3), "is sparse, and has more than"),
    ],
)
def test_a_malformed_sparse_weight_is_refused(ingot, indices, shape, message):
    assert message in ingot.compile_refusal(with_sparse_weight(i64(indices), shape))


def test_half_weights_serve_halves_and_floats(ingot, variant):
    def layer(dtype):
        g = Graph()
        number = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        w, scale = (
            g.Cast(normal(*shape).astype(np.float16), to=number) for shape in ((40, 9), (9,))
        )
        product = g.MatMul(g.Cast(g.input("x", ["n", 40]), to=number), w)
        y = g.Softmax(g.LayerNormalization(product, scale))
        return g.model(y=g.Cast(y, to=TensorProto.FLOAT))

    inputs = {"x": normal(5, 40)}
    expected = evaluate(layer(np.float32), inputs)
    assert_close(ingot.evaluate(layer(np.float32), inputs, *variant), expected)
    assert_close(ingot.evaluate(layer(np.float16), inputs, *variant), expected, 5e-3)


def test_external_data_beyond_four_gibibytes(ingot, tmp_path):
    # The file is all holes, except for the last row of a table of 4 GiB and a vector behind it.
    rows, columns = 2**20 + 1, 1024
    last_row, vector = normal(2, columns)
    with (tmp_path / "weights.bin").open("wb") as file:
        file.seek((rows - 1) * columns * 4)
        file.write(last_row.tobytes() + vector.tobytes())
    g = Graph()
    picked = g.Slice("table", [rows - 2], [rows])
    model = g.model(y=g.Add(g.Mul(g.input("x", [columns]), "vector"), picked))
    for name, shape, offset in (("table", [rows, columns], 0), ("vector", [columns], rows)):
        tensor = model.graph.initializer.add(name=name, dims=shape, data_type=TensorProto.FLOAT)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights.bin")
        tensor.external_data.add(key="offset", value=str(offset * columns * 4))
    x = normal(columns)
    assert_close(ingot.evaluate(model, {"x": x}), {"y": x * vector + [0 * last_row, last_row]})
