"""What ONNX's cases leave out: one bundle for many values of its sizes and axes, bad values of
these, and options that no case has."""

import itertools

import numpy as np
import pytest

from tests.support.graph import Graph, f32, i64, normal
from tests.support.reference import assert_close, evaluate

FAR = 2**63 - 1


def check(ingot, model, inputs):
    assert_close(ingot.evaluate(model, inputs), evaluate(model, inputs))


def test_a_slice_takes_its_bounds_axis_and_step_from_data(ingot):
    g = Graph()
    x = g.input("x", ["n", 5])
    lists = [g.input(name, [1], np.int64) for name in ("start", "end", "axis", "step")]
    bundle = ingot.compile(g.model(y=g.Slice(x, *lists, name="cut")))

    def feed(*values):
        return {"x": normal(7, 5)} | {name: i64([v]) for name, v in zip(lists, values, strict=True)}

    ranges = [(1, FAR, 2), (-2, -FAR, -1), (FAR, 0, -3), (4, 2, 1), (-100, -1, FAR)]
    for (start, end, step), axis in itertools.product(ranges, (0, -1)):
        x = normal(7, 5)
        y = x[start:end:step] if axis == 0 else x[:, start:end:step]
        assert_close(ingot.run(bundle, feed(start, end, axis, step)), {"y": y})
    assert "cut" in ingot.run_refusal(bundle, feed(0, 1, 2, 1))
    assert "cut" in ingot.run_refusal(bundle, feed(0, 1, 0, 0))


@pytest.mark.parametrize("end", [2**31 - 1, 2**63 - 1])
def test_a_backward_slice_to_the_greatest_integer_reaches_the_start(ingot, end):
    g = Graph()
    x, given = g.input("x", ["n"]), g.input("end", [1], np.int64)
    ends = {"fixed": i64([end]), "fed": given}
    model = g.model(**{k: g.Slice(x, i64([-2]), e, i64([0]), i64([-1])) for k, e in ends.items()})
    outputs = ingot.evaluate(model, {"x": normal(5), "end": i64([end])})
    assert_close(outputs, dict.fromkeys(ends, normal(5)[-2::-1]))


def test_a_reshape_takes_its_shape_from_data(ingot):
    g = Graph()
    x, shape = g.input("x", ["n", 6]), g.input("shape", [3], np.int64)
    bundle = ingot.compile(g.model(y=g.Relu(g.Reshape(x, shape, name="regroup"))))
    x = normal(4, 6)
    for shape, meant in ([2, 3, 4], (2, 3, 4)), ([0, -1, 2], (4, 3, 2)), ([-1, 0, 1], (4, 6, 1)):
        y = np.maximum(x, 0).reshape(meant)
        assert_close(ingot.run(bundle, {"x": x, "shape": i64(shape)}), {"y": y})
    for shape in [5, -1, 1], [-1, -1, 24], [-2, 3, 4], [2, 3, 5], [FAR, FAR, FAR], [2, 12, 0]:
        assert "regroup" in ingot.run_refusal(bundle, {"x": x, "shape": i64(shape)})


def test_reductions_take_their_axes_from_data(ingot):
    g = Graph()
    x, axes = g.input("x", ["n", 3, "m"]), g.input("axes", [2], np.int64)
    mean = g.ReduceMean(x, axes, keepdims=0, name="mean")
    sums = g.CumSum(x, g.Gather(axes, 0))
    bundle = ingot.compile(g.model(mean=mean, back=g.Unsqueeze(mean, axes), sums=sums))
    x = normal(2, 3, 19)
    for axes in (0, 1), (-1, 0), (1, 2):
        expected = {"mean": x.mean(axes), "back": x.mean(axes, keepdims=True)}
        expected["sums"] = x.cumsum(axes[0])
        assert_close(ingot.run(bundle, {"x": x, "axes": i64(axes)}), expected)
    for axes in (0, 3), (1, -2):
        assert "mean" in ingot.run_refusal(bundle, {"x": x, "axes": i64(axes)})


def test_durations_decide_a_length(ingot):
    """How a speech synthesiser spreads each phoneme over its frames."""
    g = Graph()
    x, durations = g.input("x", [4, "n"]), g.input("durations", ["n"], np.int64)
    frames = g.Range(0, g.ReduceSum(durations, keepdims=0), 1)
    begun = g.Cast(g.Less(frames, g.Unsqueeze(g.CumSum(durations, 0), [1])), to=1)
    path = g.Sub(begun, g.Slice(g.Pad(begun, [1, 0, 0, 0]), [0], [-1], [0]))
    bundle = ingot.compile(g.model(y=g.MatMul(x, path)))
    for durations in [2, 0, 31], [1], [0, 0]:
        x = normal(4, len(durations))
        inputs = {"x": x, "durations": i64(durations)}
        assert_close(ingot.run(bundle, inputs), {"y": np.repeat(x, durations, 1)})


def test_values_decide_how_many_are_selected(ingot):
    g = Graph()
    x = g.input("x", ["n", 3], np.int64)
    rows, firsts, inverse, counts = g.Unique(x, axis=0, results=4)
    outputs = {"rows": rows, "firsts": firsts, "inverse": inverse, "counts": counts}
    bundle = ingot.compile(g.model(**outputs, places=g.NonZero(x)))
    for x in g.random.integers(-1, 2, (200, 3)), np.zeros((2, 3), np.int64), i64([]).reshape(0, 3):
        expected = dict(zip(outputs, np.unique(x, True, True, True, axis=0), strict=True))
        assert_close(ingot.run(bundle, {"x": x}), expected | {"places": i64(np.nonzero(x))}, 0)


def test_top_k_checks_k(ingot):
    g = Graph()
    x, k = g.input("x", ["n", 2]), g.input("k", [1], np.int64)
    bundle = ingot.compile(g.model(y=g.TopK(x, k, axis=0, results=2, name="best")[0]))
    x = normal(50, 2)
    for k in 0, 7, 50:
        assert_close(ingot.run(bundle, {"x": x, "k": i64([k])}), {"y": -np.sort(-x, 0)[:k]})
    for k in -1, 51:
        assert "best" in ingot.run_refusal(bundle, {"x": x, "k": i64([k])})


@pytest.mark.parametrize("length", [257, 1200, 2**17])
def test_long_fourier_transforms(ingot, length):
    g = Graph()
    spectrum = g.DFT(g.input("x", ["n", length - 3, 1]), length, onesided=1)
    model = g.model(spectrum=spectrum, back=g.DFT(spectrum, length, inverse=1, onesided=1))
    x = normal(2, length - 3, 1)
    wanted = np.fft.rfft(x, length, axis=1)
    expected = {
        "spectrum": f32(np.concatenate([wanted.real, wanted.imag], -1)),
        "back": np.pad(x, [(0, 0), (0, 3), (0, 0)]),
    }
    assert_close(ingot.evaluate(model, {"x": x}), expected)


def test_unpooling_puts_maxima_back(ingot):
    g = Graph()
    x = g.input("x", ["n", 3, "height", "width"])
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    maxima, places = g.MaxPool(x, results=2, **window)
    model = g.model(y=g.MaxUnpool(maxima, places, g.Shape(x), **window))
    x = normal(2, 3, 5, 7)
    best = x[..., :4, :6].reshape(2, 3, 2, 2, 3, 2).max((3, 5))
    assert_close(ingot.evaluate(model, {"x": x}), {"y": x * np.isin(x, best)})


def test_pools_over_images_and_regions(ingot):
    g = Graph()
    x, rois = g.input("x", [2, 3, "height", "width"]), g.input("rois", ["n", 5])
    pooled = g.MaxRoiPool(x, rois, pooled_shape=[2, 1], spatial_scale=0.5)
    model = g.model(pooled=pooled, norm=g.GlobalLpPool(x, p=3))
    x = normal(2, 3, 6, 8)
    rois = f32([[1, 2, 0, 9, 4], [0, 12, 8, 40, 14]])
    bins = [[x[1, :, 0:2, 1:6], x[1, :, 1:3, 1:6]], [x[0, :, 4:6, 6:8], np.zeros((3, 1, 1))]]
    expected = {
        "pooled": f32([np.stack([part.max((1, 2)) for part in roi], 1) for roi in bins])[..., None],
        "norm": (np.abs(x) ** 3).sum((2, 3), keepdims=True) ** (1 / 3),
    }
    assert_close(ingot.evaluate(model, {"x": x, "rois": rois}), expected)


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_each_region_has_its_own_number_of_samples(ingot, mode):
    g = Graph()
    x, rois = g.input("x", [2, 3, 9, 12]), g.input("rois", ["n", 4])
    y = g.RoiAlign(x, rois, g.input("batch", ["n"], np.int64), mode=mode, output_height=2)
    rois = f32([[0.5, 1, 11, 7.2], [3, 3, 3.5, 4], [-4, 6, 2, 14]])
    check(ingot, g.model(y=y), {"x": normal(2, 3, 9, 12), "rois": rois, "batch": i64([1, 0, 1])})


def test_a_deformable_convolution_in_groups(ingot):
    g = Graph()
    inputs = {"x": normal(2, 4, 7, 6), "offsets": normal(2, 24, 3, 5), "mask": normal(2, 12, 3, 5)}
    x, offsets, mask = g.inputs(inputs)
    options = {"strides": [2, 1], "pads": [1, 0, 0, 0], "kernel_shape": [3, 2]}
    y = g.DeformConv(
        x, g.weight(6, 2, 3, 2), offsets, g.weight(6), mask, group=2, offset_group=2, **options
    )
    check(ingot, g.model(y=y), inputs)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiasing_a_dynamic_image(ingot, mode):
    g = Graph()
    x = g.input("x", [2, "height", "width"])
    y = g.Resize(x, "", "", [4, 9], axes=[1, 2], mode=mode, antialias=1)
    check(ingot, g.model(y=y), {"x": normal(2, 15, 6)})


def test_a_row_that_data_chooses_broadcasts(ingot):
    g = Graph()
    x, i = g.input("x", [5, 3]), g.input("i", [], np.int32)
    row = g.Slice(x, g.Unsqueeze(i, [0]), g.Unsqueeze(g.Add(i, np.int32(1)), [0]))
    bundle = ingot.compile(g.model(y=g.Sub(x, row)))
    x = normal(5, 3)
    for i in 0, 4, -2:
        assert_close(ingot.run(bundle, {"x": x, "i": np.int32(i)}), {"y": x - x[i]})


def test_a_running_log_sum_exp_keeps_its_precision_over_any_range(ingot):
    g = Graph(29)
    bundle = ingot.compile(g.model(y=g.LogCumSumExp(g.input("x", [2, "n"]), axis=1)))
    for n in (1, 2, 1025):
        x = normal(2, n) + f32([[0], [3]]) * np.arange(-n, 0, dtype=np.float32)
        expected = f32(np.logaddexp.accumulate(x.astype(np.float64), 1))
        np.testing.assert_allclose(ingot.run(bundle, {"x": x})["y"], expected, 1e-6, 1e-6)


def test_a_grouped_matmul_refuses_a_group_that_does_not_exist(ingot):
    g = Graph(29)
    x, groups = g.input("x", ["n", 4]), g.input("groups", ["n", 2], np.int64)
    model = g.model(y=g.GroupedMatMul(x, normal(3, 4, 5), groups, name="experts"))
    bundle, x = ingot.compile(model), normal(2, 4)
    inputs = {"x": x, "groups": i64([[2, 2], [0, 2]])}
    assert_close(ingot.run(bundle, inputs), evaluate(model, inputs))
    for group in (-1, 3):
        assert "experts" in ingot.run_refusal(bundle, {"x": x, "groups": i64([[0, 1], [group, 0]])})
