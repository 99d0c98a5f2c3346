"""3x3 convolutions in Winograd's form, against plain sums in NumPy."""

import numpy as np
import pytest

from tests.support import hard_numbers
from tests.support.graph import Graph, normal
from tests.support.training import train
from tests.vendor.case import convolve

SAME = [1, 1, 1, 1]


def padded(x, pads):
    return np.pad(x.astype(np.float64), [(0, 0), (0, 0), pads[::2], pads[1::2]])


def layer(shape, weight, pads):
    g = Graph()
    return g.model(y=g.Relu(g.Conv(g.input("x", shape), weight, normal(len(weight)), pads=pads)))


def expected(x, weight, pads):
    sums = convolve(padded(x, pads), weight.astype(np.float64))
    return np.maximum(sums + normal(len(weight))[:, None, None], 0)


def assert_near(actual, wanted):
    np.testing.assert_allclose(actual, wanted, atol=2e-5 * np.abs(wanted).max())


def compile_and_count(ingot, model, *flags):
    """The bundle, and how many times its graph comes back from tiles."""
    folder = ingot.new_path("")
    bundle = ingot.compile(model, "--dump-ir", folder, *flags)
    return bundle, max(
        path.read_text().count("ingot.from_tiles") for path in folder.rglob("*.mlir")
    )


@pytest.mark.parametrize(
    ("shape", "outputs", "pads"),
    [
        ((1, 64, 16, 16), 64, SAME),
        ((2, 75, 13, 18), 83, [0, 2, 1, 0]),
        ((1, 530, 6, 6), 144, SAME),
    ],
)
def test_whole_and_ragged_tiles(ingot, target, shape, outputs, pads):
    x, weight = normal(*shape), normal(outputs, shape[1], 3, 3)
    bundle, count = compile_and_count(ingot, layer(shape, weight, pads), "--target", target)
    assert count == 1
    assert_near(ingot.run(bundle, {"x": x})["y"], expected(x, weight, pads))


def test_images_of_any_size(ingot):
    weight = normal(64, 64, 3, 3)
    bundle, count = compile_and_count(ingot, layer(["n", 64, "h", "w"], weight, SAME))
    assert count == 1
    for batch, height, width in [(1, 1, 1), (3, 5, 9), (1, 8, 4)]:
        x = normal(batch, 64, height, width)
        assert_near(ingot.run(bundle, {"x": x})["y"], expected(x, weight, SAME))


def test_the_flag_leaves_plain_sums(ingot):
    model = layer((1, 64, 16, 16), normal(64, 64, 3, 3), SAME)
    assert compile_and_count(ingot, model, "--no-winograd")[1] == 0


def test_ordinary_pixels_do_take_the_fast_form(ingot):
    """Only its rounding tells it from the plain sum, which takes over around a NaN."""
    x, weight = normal(1, 64, 16, 16).copy(), normal(64, 64, 3, 3)
    x[0, 0, 1, 1] = np.nan
    model = layer(x.shape, weight, SAME)
    fast, plain = (
        ingot.evaluate(model, {"x": x}, *flags)["y"] for flags in ([], ["--no-winograd"])
    )
    differs = ((fast != plain) & ~np.isnan(plain)).any(axis=(0, 1))
    assert not differs[:4, :4].any()
    assert differs[4:].all()


@pytest.mark.parametrize(
    ("shape", "declared", "pads"),
    [
        ((2, 64, 13, 18), ["n", 64, "h", "w"], [0, 2, 1, 0]),
        ((1, 530, 8, 8), [1, 530, 8, 8], SAME),
    ],
)
def test_a_result_depends_only_on_its_own_window(ingot, target, shape, declared, pads):
    random = np.random.default_rng(0)
    weight = normal(144, shape[1], 3, 3)
    g = Graph()
    model = g.model(y=g.Conv(g.input("x", declared), weight, pads=pads))
    bundle, count = compile_and_count(ingot, model, "--target", target)
    assert count == 1
    for make in hard_numbers.TENSORS:
        x = make(random, shape)
        with np.errstate(invalid="ignore"):
            sums = convolve(padded(x, pads), weight.astype(np.float64))
        terms = convolve(padded(np.abs(x), pads), np.abs(weight))
        y = ingot.run(bundle, {"x": x})["y"]
        hard_numbers.assert_within_own_terms(y, sums, terms, make.__name__)


def test_a_mask_times_ones_counts_exactly_with_other_weights_too(ingot):
    mask = hard_numbers.mask_with_a_hole(None, (1, 64, 16, 16))
    ones = np.ones((64, 64, 3, 3), np.float32)
    counts = convolve(padded(mask, SAME), ones)

    def model(weight):
        g = Graph()
        sums = g.Conv(g.input("x", mask.shape), g.constant(weight, "w"), pads=SAME)
        return g.model(any=g.Greater(sums, 0.0), all=g.Equal(sums, 576.0))

    other = ingot.compile(model(normal(*ones.shape)))
    for outputs in (
        ingot.evaluate(model(ones), {"x": mask}),
        ingot.run(other, {"x": mask}, "--weights", ingot.inputs_file({"w": ones})),
    ):
        np.testing.assert_array_equal(outputs["any"], counts > 0)
        np.testing.assert_array_equal(outputs["all"], counts == 576)


def test_sums_that_become_integers_stay_exact(ingot):
    random = np.random.default_rng(0)
    x = random.integers(0, 256, (4, 48, 16, 16), np.uint8)
    weight = random.integers(-128, 128, (64, 48, 3, 3), np.int8)
    g = Graph()
    floats = [g.Cast(given, to=1) for given in g.inputs({"x": x, "w": weight})]
    model = g.model(y=g.Cast(g.Conv(*floats, pads=SAME), to=6))
    actual = ingot.evaluate(model, {"x": x, "w": weight})["y"]
    np.testing.assert_array_equal(actual, convolve(padded(x, SAME), weight.astype(np.float64)))


@pytest.mark.parametrize("pads", [SAME, [0, 0, 0, 1], [2, 0, 1, 1]])
def test_gradients(ingot, pads):
    """Of a mean squared error, through two layers: so of filters, and of an image."""
    x = normal(3, 64, 18, 21)
    weights = {"first": normal(80, 64, 3, 3) / 24, "second": normal(72, 80, 3, 3) / 24}
    g = Graph()
    first, second = (g.constant(value, name) for name, value in weights.items())
    hidden = g.Conv(g.input("x", ["batch", *x.shape[1:]]), first, pads=pads)
    model = g.model(y=g.Conv(hidden, second, pads=SAME))
    bundle, count = compile_and_count(ingot, model, "--loss", "mse")
    assert count == 3

    def filter_gradient(image, error):
        return convolve(image.swapaxes(0, 1), error.swapaxes(0, 1)).swapaxes(0, 1)

    middle = convolve(padded(x, pads), weights["first"].astype(np.float64))
    y = convolve(padded(middle, SAME), weights["second"].astype(np.float64))
    error = 2 * y / y.size
    mirrored = weights["second"][:, :, ::-1, ::-1].swapaxes(0, 1).astype(np.float64)
    wanted = {
        "first": filter_gradient(padded(x, pads), convolve(padded(error, SAME), mirrored)),
        "second": filter_gradient(padded(middle, SAME), error),
    }
    data = {"x": x, "label": np.zeros(y.shape, np.float32)}
    trained = train(ingot, bundle, data, "--batch-size", 3, "--lr", 1000).weights
    for name, gradient in wanted.items():
        assert_near((weights[name] - trained[name]) / 1000, gradient)


def test_a_gradient_of_zero_terms_is_zero(ingot):
    """The image is dark wherever the error reaches, through both layers."""
    x = normal(2, 64, 16, 16).copy()
    x[..., 3:11, 3:11] = 0
    weights = {"first": normal(80, 64, 3, 3) / 24, "second": normal(72, 80, 3, 3) / 24}
    g = Graph()
    first, second = (g.constant(value, name) for name, value in weights.items())
    y = g.Conv(g.Conv(g.input("x", x.shape), first, pads=SAME), second, pads=SAME)
    bundle = ingot.compile(g.model(y=g.Slice(y, [5, 5], [9, 9], [2, 3])), "--loss", "mse")
    data = {"x": x, "label": normal(2, 72, 4, 4)}
    trained = train(ingot, bundle, data, "--batch-size", 2, "--lr", 1e9).weights
    for name, weight in weights.items():
        np.testing.assert_array_equal(trained[name], weight)


def test_bf16_has_its_tiles_in_f32(ingot):
    def as_bf16(array):
        return (array.view(np.uint32) & 0xFFFF0000).view(np.float32)

    x, weight = as_bf16(normal(1, 64, 32, 32)), as_bf16(normal(64, 64, 3, 3) / 64)
    g = Graph()
    model = g.model(y=g.Conv(g.input("x", x.shape), weight, pads=SAME))
    flags = ("--precision", "bf16", "--target", "cpu:x86-64-v2")
    bundle, count = compile_and_count(ingot, model, *flags)
    assert count == 1
    wanted = convolve(padded(x, SAME), weight.astype(np.float64))
    np.testing.assert_allclose(ingot.run(bundle, {"x": x})["y"], wanted, rtol=2**-8, atol=1e-4)


def test_an_image_of_bytes_is_widened_first(ingot):
    pixels = np.random.default_rng(0).integers(0, 256, (1, 37, 29, 45), np.uint8)
    weight = normal(32, 45, 3, 3)
    g = Graph()
    x = g.Transpose(g.Cast(*g.inputs({"x": pixels}), to=1), perm=[0, 3, 1, 2])
    bundle, count = compile_and_count(ingot, g.model(y=g.Conv(x, weight, pads=SAME)))
    assert count == 1
    wanted = convolve(padded(pixels.transpose(0, 3, 1, 2), SAME), weight.astype(np.float64))
    assert_near(ingot.run(bundle, {"x": pixels})["y"], wanted)


def test_a_dynamic_image_on_both_sides_of_small(ingot):
    weight = normal(256, 256, 3, 3)
    bundle, tiled = compile_and_count(ingot, layer([1, 256, "h", "w"], weight, SAME))
    assert tiled == 1
    calls = [{"x": normal(1, 256, h, w)} for h, w in [(1, 1), (17, 16), (2, 3), (5, 5)]]
    for call, outputs in zip(calls, ingot.run_calls(bundle, calls), strict=True):
        assert_near(outputs["y"], expected(call["x"], weight, SAME))
