"""The kinds of argument that several functions take."""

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
