"""The protocol's element types, and a tensor's two forms: JSON numbers, and raw bytes."""

import importlib
import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import bad_request

# By Ingot's name. Strings are arrays of Python objects.
DATATYPES = {
    "bool": "BOOL",
    **{f"i{bits}": f"INT{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"UINT{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"FP{bits}" for bits in (16, 32, 64)},
    "bf16": "BF16",
    "string": "BYTES",
}
_JSON_TYPES: dict[str, set[type]] = {"b": {bool}, "i": {int}, "u": {int}, "O": {str}}
_LENGTH_BYTES = 4


def dtype_of(datatype: str) -> np.dtype[Any]:
    if datatype == "BF16":
        return np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    return np.dtype(object if datatype == "BYTES" else datatype.lower().replace("fp", "float"))


def _flattened(name: str, data: list[Any], shape: list[int]) -> list[Any]:
    """Data is either flat, or nested exactly as the shape says."""
    if not (data and isinstance(data[0], list)):
        return data
    rows = [data]
    for size in shape:
        if not all(isinstance(row, list) and len(row) == size for row in rows):
            raise bad_request(f"input '{name}': the data is not nested as the shape {shape} says")
        rows = list(itertools.chain.from_iterable(rows))
    return rows


def from_json(name: str, datatype: str, shape: list[int], data: list[Any]) -> NDArray[Any]:
    values, dtype = _flattened(name, data, shape), dtype_of(datatype)
    if len(values) != math.prod(shape):
        counts = f"{math.prod(shape)} elements, and the data has {len(values)}"
        raise bad_request(f"input '{name}': the shape {shape} has {counts}")
    if not set(map(type, values)) <= _JSON_TYPES.get(dtype.kind, {int, float}):
        raise bad_request(f"input '{name}': the data has an element that is not {datatype}")
    try:
        if dtype.kind in "iu" and values:
            bounds = np.iinfo(dtype)
            if min(values) < bounds.min or max(values) > bounds.max:
                raise OverflowError
        with np.errstate(over="raise"):
            return np.array(values, dtype).reshape(shape)
    except (OverflowError, FloatingPointError):
        raise bad_request(
            f"input '{name}': an element is outside the range of {datatype}"
        ) from None


def from_bytes(name: str, datatype: str, shape: list[int], data: memoryview) -> NDArray[Any]:
    if datatype == "BYTES":
        return np.array([_one_string(name, data)], object).reshape(shape)
    dtype = dtype_of(datatype)
    if len(data) != (size := math.prod(shape) * dtype.itemsize):
        counts = f"{size} bytes, and binary_data_size is {len(data)}"
        raise bad_request(f"input '{name}': the shape {shape} of {datatype} has {counts}")
    return np.frombuffer(data, dtype).reshape(shape)


def _one_string(name: str, data: memoryview) -> str:
    """The only input of strings is a decoder's prompt."""
    if int.from_bytes(data[:_LENGTH_BYTES], "little") != len(data) - _LENGTH_BYTES:
        raise bad_request(f"input '{name}': the data is not one string after its length")
    try:
        return str(data[_LENGTH_BYTES:], "utf-8")
    except UnicodeDecodeError:
        raise bad_request(f"input '{name}' is not UTF-8") from None


def to_json(array: NDArray[Any]) -> list[Any]:
    is_bf16 = array.dtype.name == "bfloat16"
    return (array.astype(np.float32) if is_bf16 else array).ravel().tolist()


def to_bytes(array: NDArray[Any]) -> memoryview:
    if array.dtype != object:
        return array.ravel().view(np.uint8).data
    strings = (each.encode() for each in array.flat)
    return memoryview(b"".join(len(s).to_bytes(_LENGTH_BYTES, "little") + s for s in strings))
