"""Writes what the protocol's endpoints answer."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from ... import Port
from ..http.responses import to_json
from . import tensors

VERSION = "1"


class Output(NamedTuple):
    name: str
    datatype: str
    shape: tuple[int, ...]
    data: NDArray[Any] | int  # The values for JSON, or else how many bytes follow the header.


def describe_port(port: Port) -> dict[str, Any]:
    shape = [-1 if isinstance(size, str) else size for size in port.shape]
    return {"name": port.name, "datatype": tensors.DATATYPES[port.type], "shape": shape}


def configure_port(port: Port) -> dict[str, Any]:
    """As in Triton's model configuration."""
    described = describe_port(port)
    kind = described["datatype"].replace("BYTES", "STRING")
    return {"name": port.name, "data_type": f"TYPE_{kind}", "dims": described["shape"]}


def _describe_output(output: Output) -> dict[str, Any]:
    head = {"name": output.name, "datatype": output.datatype, "shape": output.shape}
    if isinstance(output.data, int):
        return head | {"parameters": {"binary_data_size": output.data}}
    return head | {"data": tensors.to_json(output.data)}


def write_header(head: dict[str, Any], outputs: list[Output]) -> bytes:
    return to_json(head | {"outputs": [_describe_output(output) for output in outputs]})
