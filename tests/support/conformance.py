"""Takes ONNX's operator cases through `ingot compile` and `ingot run`, with no other flags."""

import re

import numpy as np
from onnx import TensorProto

from tests.support import onnx_cases

ORDINARY_TYPES = {
    TensorProto.BOOL,
    *(getattr(TensorProto, name) for name in ("FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE")),
    *(getattr(TensorProto, f"{sign}INT{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)),
}

# The strict lists. Each entry has a pattern of names, and a case that it matches must not pass.

# Cases that Ingot refuses, with what the error says.
REFUSED = {
    "image_decoder_.*": "unsupported operators",
    "affine_grid_3d_align_corners_expanded": "differ in number, type or rank",
}

# Cases whose expected values Ingot disputes, with the reason.
DISPUTED = {
    "bernoulli.*|training_dropout(_default)?(_mask)?": (
        "The expected values come from NumPy's random generator, which ONNX does not prescribe."
    ),
    "dft_inverse(_opset19)?": (
        "The case expects a rounding error of 2e-7 where the answer is 0, to within 1e-7."
    ),
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "The case counts what ceil_mode adds beyond the padding. ONNX Runtime does not."
    ),
}


def listed(name, entries):
    return next((text for pattern, text in entries.items() if re.fullmatch(pattern, name)), None)


def is_ordinary(case):
    """Whether its inputs and outputs are all tensors of types that a bundle takes and gives."""
    ends = [*case.model.graph.input, *case.model.graph.output]
    return all(value.type.tensor_type.elem_type in ORDINARY_TYPES for value in ends)


def ordinary_names():
    return [name for name, case in onnx_cases.cases().items() if is_ordinary(case)]


def compare(actual, case):
    """At the tolerances of ONNX's own runner."""
    for name, expected in case.outputs.items():
        if expected.dtype.name == "bfloat16":
            wide = [x.view(expected.dtype).astype(np.float32) for x in (actual[name], expected)]
            np.testing.assert_allclose(*wide, max(case.rtol, 2**-6), case.atol, strict=True)
        elif expected.dtype.kind == "f":
            np.testing.assert_allclose(actual[name], expected, case.rtol, case.atol, strict=True)
        else:
            np.testing.assert_array_equal(actual[name], expected, strict=True)


def check(name, ingot):
    """Raises an AssertionError unless the case passes, or fails as it is listed."""
    case = onnx_cases.cases()[name]
    if error := listed(name, REFUSED):
        assert error in ingot.compile_refusal(case.model)
        return
    actual = ingot.evaluate(case.model, case.inputs)
    try:
        compare(actual, case)
    except AssertionError:
        if not listed(name, DISPUTED):
            raise
    else:
        assert not listed(name, DISPUTED), "it is listed as disputed, and passes"
