"""The kinds of argument that several functions take."""

import numbers
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from ._errors import BadInputError

# Importing NumPy would slow each start of the command.
if TYPE_CHECKING:
    from numpy.typing import NDArray

PathLike: TypeAlias = str | os.PathLike[str]
# A value is a NumPy array, a PyTorch tensor, or anything else with DLPack or the buffer protocol.
Inputs: TypeAlias = Mapping[str, Any]
# For inputs, names for the axes that may vary.
DynamicAxes: TypeAlias = Mapping[str, Mapping[int, str]]
Outputs: TypeAlias = "dict[str, NDArray[Any]]"


def encode_path(path: PathLike) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise BadInputError(f"the path {path!r} has a null character")
    return encoded


def whole_number(name: str, value: object, least: int = 0, most: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise BadInputError(f"{name} takes a whole number from {least} up, not {value!r}")
    if int(value) > most:
        raise BadInputError(f"{name} takes a whole number up to {most}, not {value!r}")
    return int(value)
