"""I/O binding: inputs and buffers for outputs, which stay from one run to the next."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._devices import require_host
from ._elements import element_of
from ._errors import Fail, InvalidArgument
from ._values import OrtValue

if TYPE_CHECKING:
    from ._session import InferenceSession

Arrays = dict[str, NDArray[Any]]


def _array_at(address: int, element_type: Any, sizes: Sequence[int]) -> NDArray[Any]:
    dtype, shape = element_of(element_type).dtype, tuple(map(int, sizes))
    if min(shape, default=0) < 0:
        raise InvalidArgument(f"no tensor has the shape {list(shape)}")
    if 0 in shape:
        return np.empty(shape, dtype)
    if not address:
        raise InvalidArgument(f"the buffer for a tensor of {list(shape)} is a null pointer")
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memory, dtype).reshape(shape)


def _copy_into(buffer: NDArray[Any], name: str, result: NDArray[Any]) -> None:
    if (buffer.dtype, buffer.shape) != (result.dtype, result.shape):
        raise InvalidArgument(
            f"output '{name}' is {result.dtype}{list(result.shape)}, and its buffer is "
            f"{buffer.dtype}{list(buffer.shape)}"
        )
    buffer[...] = result


class IOBinding:
    """It copies nothing when it binds. A run reads whatever the memory holds by then."""

    def __init__(self, session: InferenceSession) -> None:
        declared = *session.get_inputs(), *session.get_overridable_initializers()
        self._input_names = [each.name for each in declared]
        self._inputs: dict[str, Any] = {}
        self._buffers: Arrays = {}
        self._outputs: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._input_names:
            taken = ", ".join(map(repr, self._input_names))
            raise Fail(f"unknown input '{name}': the model takes {taken}")
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue.numpy())

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_host(device_type)
        self.bind_cpu_input(name, _array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = ortvalue.numpy()
        self._outputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without a buffer, each run makes a new tensor."""
        require_host(device_type)
        if buffer_ptr is None:
            self._buffers.pop(name, None)
            self._outputs[name] = OrtValue(None)
        elif element_type is None or shape is None:
            raise InvalidArgument("a buffer needs its `element_type` and its `shape`")
        else:
            self.bind_ortvalue_output(name, OrtValue(_array_at(buffer_ptr, element_type, shape)))

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        return list(self._outputs.values())

    def get_outputs_as_ortvaluevector(self) -> list[OrtValue]:
        return self.get_outputs()

    def copy_outputs_to_cpu(self) -> list[Any]:
        if not all(each.has_value() for each in self._outputs.values()):
            raise Fail("there are no outputs to copy until a run succeeds")
        return [each._contents.copy() for each in self._outputs.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """The host's memory needs no waiting for."""

    def synchronize_outputs(self) -> None:
        """The host's memory needs no waiting for."""

    def _run(self, run: Callable[[list[str], Arrays, Arrays], list[Any]]) -> None:
        """`run` takes the names of outputs, the inputs, and buffers for some of those outputs."""
        if not self._outputs:
            raise Fail("no output is bound")
        # A buffer that is also an input, as a cache may be, gets its output after the run.
        shared = self._shared_buffers()
        direct = {name: each for name, each in self._buffers.items() if name not in shared}
        names = list(self._outputs)
        for name, result in zip(names, run(names, self._inputs, direct), strict=True):
            if name in shared:
                _copy_into(self._buffers[name], name, result)
            elif name not in direct:
                self._outputs[name] = OrtValue(result)

    def _shared_buffers(self) -> set[str]:
        inputs = [each for each in self._inputs.values() if isinstance(each, np.ndarray)]
        return {
            name
            for name, buffer in self._buffers.items()
            if any(np.may_share_memory(buffer, each) for each in inputs)
        }
