"""ONNX's own operator cases, each through `ingot compile` and `ingot run` with no other flags."""

import concurrent.futures
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

from tests.command import Ingot

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
ORDINARY_TYPES = {
    TensorProto.BOOL,
    *(getattr(TensorProto, name) for name in ("FLOAT16", "FLOAT", "DOUBLE")),
    *(getattr(TensorProto, f"{sign}INT{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)),
}


def load_model(name):
    return onnx.load(CASES / f"test_{name}" / "model.onnx")


def is_ordinary(name):
    graph = load_model(name).graph
    ends = [*graph.input, *graph.output]
    return all(value.type.tensor_type.elem_type in ORDINARY_TYPES for value in ends)


ALL = sorted(folder.name.removeprefix("test_") for folder in CASES.iterdir())
ORDINARY = [name for name in ALL if is_ordinary(name)]

WRONG_VALUES = "Not equal to tolerance"
IMAGES = ["bmp_rgb", "jpeg2k_rgb", "jpeg_bgr", "jpeg_grayscale", "jpeg_rgb"]
IMAGES += ["png_rgb", "pnm_rgb", "tiff_rgb", "webp_rgb"]

# Why some cases fail, what their failure says, and which they are. One that passes is an error.
KNOWN_FAILURES = [
    (
        "Decoding image files is not a compiler's work.",
        "ImageDecoder",
        [f"image_decoder_decode_{image}" for image in IMAGES],
    ),
    (
        "The expected values come from NumPy's random generator, which ONNX does not prescribe.",
        "Mismatched elements",
        [
            f"bernoulli{kind}{form}"
            for kind in ("", "_double", "_seed")
            for form in ("", "_expanded")
        ]
        + [f"training_dropout{kind}" for kind in ("", "_default", "_default_mask", "_mask")],
    ),
    (
        "The expected values were computed with an epsilon of 0.01, which the model lacks.",
        WRONG_VALUES,
        ["adam_multiple"],
    ),
    (
        "The case expects a rounding error of 2e-7 where the answer is 0, to within 1e-7.",
        WRONG_VALUES,
        ["dft_inverse", "dft_inverse_opset19"],
    ),
    (
        "The case's indices are for a smaller shape than the result's; MaxPool's never are.",
        WRONG_VALUES,
        ["maxunpool_export_with_output_shape"],
    ),
    (
        "The expected values wrap around where the specification says to saturate.",
        "Mismatched elements",
        [f"qlinearmatmul_{rank}D_int8_float{bits}" for rank in (2, 3) for bits in (16, 32)],
    ),
    (
        "Data chooses between branches whose results differ in rank.",
        "differ in number, type or rank",
        ["affine_grid_3d_align_corners_expanded"],
    ),
]
FAILURES = {name: text for _, text, names in KNOWN_FAILURES for name in names}


def check_case(name, ingot):
    folder = CASES / f"test_{name}"
    graph = load_model(name).graph

    def read(kind, values):
        files = (folder / "test_data_set_0" / f"{kind}_{i}.pb" for i in range(len(values)))
        arrays = (numpy_helper.to_array(onnx.load_tensor(file)) for file in files)
        return {value.name: array for value, array in zip(values, arrays, strict=True)}

    actual = ingot.evaluate(folder / "model.onnx", read("input", graph.input))
    for output, expected in read("output", graph.output).items():
        if expected.dtype.kind == "f":
            # These are the tolerances of ONNX's own runner.
            np.testing.assert_allclose(actual[output], expected, rtol=1e-3, atol=1e-7, strict=True)
        else:
            np.testing.assert_array_equal(actual[output], expected, strict=True)


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    """Starts all selected cases, as many at a time as there are processors, on one kernel cache."""
    root = tmp_path_factory.mktemp("conformance")

    def attempt(name):
        (root / name).mkdir()
        ingot = Ingot(root / name)
        ingot.environment["INGOT_CACHE_DIR"] = str(root / "cache")
        check_case(name, ingot)

    tests = (test for test in request.session.items if test.originalname == test_case.__name__)
    names = [test.callspec.params["name"] for test in tests]
    pool = concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    yield {name: pool.submit(attempt, name) for name in names}
    pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("name", ORDINARY)
def test_case(name, outcomes):
    if name in FAILURES:
        with pytest.raises(AssertionError, match=FAILURES[name]):
            outcomes[name].result()
    else:
        outcomes[name].result()


def test_the_list_of_failures_is_short_and_names_real_cases():
    assert FAILURES.keys() <= set(ORDINARY)
    assert len(FAILURES) <= 0.05 * len(ORDINARY)
