"""Operators whose definition or reference ONNX has corrected, beyond what its own cases show."""

import itertools

import numpy as np
import pytest

from tests.support.graph import Graph, f32, i64, normal
from tests.support.reference import assert_close, evaluate


def attend(ingot, opset, values, queries, more=None, **attributes):
    """One head of size 1, with equal scores."""
    inputs = {
        "q": np.zeros((1, 1, queries, 1), np.float32),
        "k": np.zeros((1, 1, len(values), 1), np.float32),
        "v": f32(values).reshape(1, 1, -1, 1),
    } | (more or {})
    g = Graph(opset)
    g.inputs(inputs)
    optional = [name if name in inputs else "" for name in ("mask", "", "", "lengths")]
    y = g.Attention("q", "k", "v", *optional[: 1 if opset < 24 else 4], **attributes)
    return ingot.evaluate(g.model(y=y), inputs)["y"].ravel().tolist()


def test_causal_attention_ends_at_each_sequences_length(ingot):
    y = attend(ingot, 24, [3, 6, 9, 100], 1, {"lengths": i64([3])}, is_causal=1)
    assert y == pytest.approx([6])


def test_attention_has_a_sliding_window(ingot):
    assert attend(ingot, 25, [0, 2, 4, 6], 4, is_causal=1, left_window_size=1) == [0, 1, 3, 5]


@pytest.mark.parametrize(("opset", "expected"), [(23, 3), (24, 2)])
def test_a_mask_for_one_key_broadcasts_only_in_opset_23(ingot, opset, expected):
    assert attend(ingot, opset, [2, 4], 1, {"mask": np.array([[True]])}) == [expected]


@pytest.mark.parametrize("boolean", [True, False])
def test_left_padding_gives_zeros_and_spoils_no_other_row(ingot, variant, boolean):
    kept = np.arange(20) >= np.array([0, 7, 20]).reshape(3, 1, 1, 1)
    mask = kept if boolean else f32(np.where(kept, 0, -np.inf))
    inputs = {"q": normal(3, 4, 20, 8), "k": normal(3, 2, 20, 8), "v": normal(3, 2, 20, 16)}
    g = Graph(23)
    g.input("mask", ["batch", 1, 1, "seq"], mask.dtype)
    for name, array in inputs.items():
        g.input(name, ["batch", array.shape[1], "seq", array.shape[3]])
    model = g.model(y=g.Attention("q", "k", "v", "mask", is_causal=1))
    actual = ingot.evaluate(model, inputs | {"mask": mask}, *variant)
    assert not actual["y"][1, :, :7].any()
    assert_close(actual, evaluate(model, inputs | {"mask": mask.repeat(20, axis=2)}))


def test_a_nan_in_a_query_is_not_taken_for_a_masked_row(ingot):
    queries = f32([np.nan, 0]).reshape(1, 1, 2, 1)
    y = attend(ingot, 23, [2, 4], 2, {"q": queries, "mask": np.ones((2, 2), bool)})
    np.testing.assert_array_equal(y, [np.nan, 3])


def test_aligned_corners_meet_at_any_scale(ingot):
    g = Graph()
    x = g.input("x", ["n"])
    options = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    actual = ingot.evaluate(g.model(y=g.Resize(x, "", [0.5], **options)), {"x": f32(range(7))})
    assert actual["y"].tolist() == [0, 3, 6]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_every_way_to_resize_by_a_scale_that_gives_no_whole_size(ingot, mode):
    ways = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
    ways += ["asymmetric", "tf_crop_and_resize"]
    g = Graph()
    x = g.input("x", ["n"])
    outputs = {
        f"{way} {scale}": g.Resize(
            x, [0.125, 0.875], [scale], mode=mode, coordinate_transformation_mode=way
        )
        for way, scale in itertools.product(ways, (0.125, 0.375, 1.625))
    }
    model, inputs = g.model(**outputs), {"x": normal(11)}
    assert_close(ingot.evaluate(model, inputs), evaluate(model, inputs))


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_norms_hold_where_squares_do_not(ingot, scale):
    g = Graph()
    x = g.input("x", [2])
    model = g.model(norm=g.ReduceL2(x), unit=g.LpNormalization(x))
    expected = {"norm": f32([5 * scale]), "unit": f32([0.6, 0.8])}
    assert_close(ingot.evaluate(model, {"x": f32([3 * scale, 4 * scale])}), expected)


def test_exponential_units_keep_small_arguments(ingot):
    g = Graph()
    x = g.input("x", [1])
    model, inputs = g.model(elu=g.Elu(x), selu=g.Selu(x), celu=g.Celu(x)), {"x": f32([-1e-9])}
    assert_close(ingot.evaluate(model, inputs), evaluate(model, inputs))


def test_a_sample_outside_the_image_is_zero_beside_a_pixel_that_is_not_finite(ingot):
    inputs = {"image": f32([[[[np.nan, 1], [1, np.inf]]]]), "grid": f32([[[[-3, -3], [3, 3]]]])}
    g = Graph()
    model = g.model(y=g.GridSample(*g.inputs(inputs)))
    assert ingot.evaluate(model, inputs)["y"].ravel().tolist() == [0, 0]
