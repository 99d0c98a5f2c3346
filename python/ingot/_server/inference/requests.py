"""Reads a request for inference: a JSON header, and then the bytes of its binary inputs."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ... import Port
from ..errors import bad_request, quoted
from ..fields import Fields, checked_text
from ..openai.requests import read_sampling
from . import tensors

_MOST_TENSORS = 1 << 16
_MOST_ELEMENTS = 1 << 56


class Signature(NamedTuple):
    inputs: list[Port]
    outputs: list[Port]
    has_states: bool = False
    generates: bool = False  # Then it takes one of its inputs, and the parameters of sampling.


class BinaryInput(NamedTuple):
    datatype: str
    shape: list[int]
    size: int


@dataclass(frozen=True)
class Header:
    id: str | None
    inputs: dict[str, NDArray[Any] | BinaryInput]
    outputs: dict[str, bool]  # Whether each is wanted as bytes.
    sequence: tuple[int | str, bool, bool] | None  # Its id, and whether this starts and ends it.
    sampling: dict[str, Any]

    def with_binary_data(self, data: memoryview) -> dict[str, NDArray[Any]]:
        """All inputs as arrays. Binary ones are views of `data`."""
        binary = {name: each for name, each in self.inputs.items() if isinstance(each, BinaryInput)}
        if (size := sum(each.size for each in binary.values())) != len(data):
            raise bad_request(f"the inputs have {size} bytes of binary data, and {len(data)} came")
        arrays = {}
        for name, each in self.inputs.items():
            if isinstance(each, BinaryInput):
                arrays[name] = tensors.from_bytes(
                    name, each.datatype, each.shape, data[: each.size]
                )
                data = data[each.size :]
            else:
                arrays[name] = each
        return arrays


def _find_port(fields: Fields, kind: str, ports: list[Port], seen: dict[str, Any]) -> Port:
    name = fields.required("name", str)
    if name in seen:
        raise bad_request(f"{kind} '{name}' is named twice")
    for port in ports:
        if port.name == name:
            return port
    names = quoted([port.name for port in ports])
    raise bad_request(f"the model has no {kind} {quoted(name)}; it has {names}")


def _read_shape(fields: Fields, port: Port) -> list[int]:
    shape = fields.required("shape", list)
    if len(shape) != len(port.shape) or not all(
        type(size) is int and size >= 0 and (isinstance(own, str) or size == own)
        for size, own in zip(shape, port.shape, strict=True)
    ):
        expected = ", ".join(map(str, port.shape))
        raise bad_request(
            f"input '{port.name}': expected shape [{expected}], given {quoted(shape)}"
        )
    if math.prod(filter(None, shape)) > _MOST_ELEMENTS:
        raise bad_request(f"input '{port.name}': the shape {quoted(shape)} is too large")
    return shape


def _read_input(fields: Fields, port: Port) -> NDArray[Any] | BinaryInput:
    datatype = tensors.DATATYPES[port.type]
    if (given := fields.required("datatype", str)) != datatype:
        raise bad_request(f"input '{port.name}': expected {datatype}, given {quoted(given)}")
    shape = _read_shape(fields, port)
    parameters = fields.within("parameters")
    size = parameters.number("binary_data_size", int, 0, _MOST_ELEMENTS)
    parameters.ignore("content_type")
    parameters.finish()
    if size is not None:
        fields.finish()
        return BinaryInput(datatype, shape, size)
    array = tensors.from_json(port.name, datatype, shape, fields.required("data", list))
    if datatype == "BYTES":
        checked_text(array.item(), port.name)
    fields.finish()
    return array


def _read_inputs(fields: Fields, signature: Signature) -> dict[str, NDArray[Any] | BinaryInput]:
    inputs: dict[str, NDArray[Any] | BinaryInput] = {}
    for each in fields.each("inputs", _MOST_TENSORS):
        port = _find_port(each, "input", signature.inputs, inputs)
        inputs[port.name] = _read_input(each, port)
    names = [port.name for port in signature.inputs]
    if signature.generates and len(inputs) != 1:
        raise bad_request(f"the model takes one input: {' or '.join(names)}")
    if not signature.generates and (missing := [name for name in names if name not in inputs]):
        raise bad_request(f"input '{missing[0]}' is missing")
    return inputs


def _read_outputs(fields: Fields, ports: list[Port], are_binary: bool) -> dict[str, bool]:
    outputs: dict[str, bool] = {}
    for each in fields.each("outputs", _MOST_TENSORS) if "outputs" in fields else []:
        port = _find_port(each, "output", ports, outputs)
        parameters = each.within("parameters")
        outputs[port.name] = parameters.optional("binary_data", bool, are_binary)
        parameters.allow_only({"classification": [0]})
        parameters.finish()
        each.finish()
    return outputs or {port.name: are_binary for port in ports}


def _read_sequence(parameters: Fields, has_states: bool) -> tuple[int | str, bool, bool] | None:
    parameters.allow_only({"sequence_id": [0, ""]})
    if "sequence_id" not in parameters:
        parameters.allow_only({"sequence_start": [False], "sequence_end": [False]})
        return None
    if not has_states:
        raise parameters.error("sequence_id", "is for models that have states")
    sequence = parameters.any("sequence_id")
    if type(sequence) not in (int, str) or len(str(sequence)) > 128:
        raise parameters.error("sequence_id", "must be a whole number or a short string")
    starts = parameters.optional("sequence_start", bool, False)
    return sequence, starts, parameters.optional("sequence_end", bool, False)


def read_header(text: bytearray, signature: Signature) -> Header:
    fields = Fields.parse(text)
    parameters = fields.within("parameters")
    are_binary = parameters.optional("binary_data_output", bool, False)
    header = Header(
        id=fields.required("id", str) if "id" in fields else None,
        inputs=_read_inputs(fields, signature),
        outputs=_read_outputs(fields, signature.outputs, are_binary),
        sequence=_read_sequence(parameters, signature.has_states),
        sampling=read_sampling(parameters) if signature.generates else {},
    )
    if len(header.id or "") > 1024:
        raise fields.error("id", "may have 1024 characters")
    parameters.ignore("content_type", "priority", "timeout")
    parameters.finish()
    fields.ignore("model_name", "model_version")
    fields.finish()
    return header
