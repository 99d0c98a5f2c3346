"""The element types, as ONNX, NumPy and Ingot each name them."""

from typing import Any, NamedTuple

import numpy as np

from ._errors import InvalidArgument


class Element(NamedTuple):
    number: int  # ONNX's TensorProto.DataType.
    onnx: str
    numpy: str
    ingot: str

    @property
    def tensor_type(self) -> str:
        return f"tensor({self.onnx})"

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.numpy == "bfloat16":
            import ml_dtypes

            return np.dtype(ml_dtypes.bfloat16)
        return np.dtype(self.numpy)


_ELEMENTS = (
    Element(1, "float", "float32", "f32"),
    Element(2, "uint8", "uint8", "u8"),
    Element(3, "int8", "int8", "i8"),
    Element(4, "uint16", "uint16", "u16"),
    Element(5, "int16", "int16", "i16"),
    Element(6, "int32", "int32", "i32"),
    Element(7, "int64", "int64", "i64"),
    Element(8, "string", "object", ""),
    Element(9, "bool", "bool", "bool"),
    Element(10, "float16", "float16", "f16"),
    Element(11, "double", "float64", "f64"),
    Element(12, "uint32", "uint32", "u32"),
    Element(13, "uint64", "uint64", "u64"),
    Element(16, "bfloat16", "bfloat16", "bf16"),
)
BY_TENSOR_TYPE = {each.tensor_type: each for each in _ELEMENTS}
BY_INGOT_NAME = {each.ingot: each for each in _ELEMENTS}
_BY_NUMBER_OR_NAME = {key: each for each in _ELEMENTS for key in (each.number, each.numpy)}


def element_of(given: Any) -> Element:
    """Takes ONNX's number, or whatever NumPy takes for a dtype."""
    key = given if isinstance(given, int) else np.dtype(given).name
    if key not in _BY_NUMBER_OR_NAME:
        raise InvalidArgument(f"Ingot has no tensors of the element type {key}")
    return _BY_NUMBER_OR_NAME[key]
