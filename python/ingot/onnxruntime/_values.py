"""OrtValue, which wraps an input or an output."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._devices import require_host
from ._elements import element_of
from ._errors import Fail, InvalidArgument


class OrtValue:
    """A tensor, which shares its memory with a NumPy array, or a sequence that a model gave."""

    def __init__(self, contents: Any) -> None:
        self._contents = contents

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        require_host(device_type)
        element_of(numpy_obj.dtype)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], onnx_element_type: int
    ) -> OrtValue:
        """Takes the array's bits for elements of that type."""
        dtype = element_of(onnx_element_type).dtype
        if dtype.itemsize != data.itemsize:
            raise InvalidArgument(f"elements of {data.dtype} cannot stand for those of {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: object = None,
    ) -> OrtValue:
        require_host(device_type)
        return cls(np.zeros(tuple(shape), element_of(element_type).dtype))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        if hasattr(data, "resolve_neg"):  # DLPack does not carry PyTorch's flag for a negated view.
            data = data.resolve_neg()
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        if not self.is_tensor():
            raise Fail("this OrtValue is not a tensor")
        return self._contents

    def update_inplace(self, data: NDArray[Any] | OrtValue) -> None:
        own, given = self.numpy(), np.asarray(data)
        if given.dtype != own.dtype or given.size != own.size:
            raise Fail(
                f"an OrtValue of {own.dtype}{list(own.shape)} cannot take the elements of "
                f"{given.dtype}{list(given.shape)}"
            )
        own[...] = given.reshape(own.shape)

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        first = self._contents[0] if self.is_tensor_sequence() and self._contents else self.numpy()
        return element_of(first.dtype).number

    def data_type(self) -> str:
        tensor = element_of(self.element_type()).tensor_type
        return tensor if self.is_tensor() else f"seq({tensor})"

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._contents is not None

    def is_tensor(self) -> bool:
        return isinstance(self._contents, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        items = self._contents
        return isinstance(items, list) and all(isinstance(each, np.ndarray) for each in items)

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)
