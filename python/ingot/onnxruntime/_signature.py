"""A model's inputs, outputs and metadata, as ONNX Runtime reports them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._model import Model, Port
from ._elements import BY_INGOT_NAME
from ._options import SessionOptions

# What `ingot describe --json` prints, or its entry for one input or output.
Declaration: TypeAlias = Mapping[str, Any]
Size: TypeAlias = int | str | None

TENSOR_TYPES = "tensor(", "optional(tensor("
_NO_VERSION = 2**63 - 1


class NodeArg(NamedTuple):
    name: str
    type: str
    shape: list[Size]


class ModelMetadata(NamedTuple):
    custom_metadata_map: dict[str, str]
    producer_name: str = ""
    domain: str = ""
    version: int = _NO_VERSION
    description: str = ""
    graph_name: str = ""
    graph_description: str = ""


class Signature(NamedTuple):
    inputs: list[NodeArg]
    initializers: list[NodeArg]
    """The inputs that have a value of their own unless they are fed."""
    outputs: list[NodeArg]
    metadata: ModelMetadata


def _describe(model: Model, port: Port) -> NodeArg:
    labels = model.labels.get(port.name)
    if labels and port.type != "i64":
        keys = "string" if isinstance(labels[0], str) else "int64"
        return NodeArg(port.name, f"seq(map({keys},tensor(float)))", [])
    type_ = "tensor(string)" if labels else BY_INGOT_NAME[port.type].tensor_type
    return NodeArg(port.name, type_, list(port.shape))


def of_bundle(model: Model) -> Signature:
    def describe(ports: Sequence[Port]) -> list[NodeArg]:
        return [_describe(model, port) for port in ports]

    return Signature(
        describe(model.inputs), [], describe(model.outputs), ModelMetadata(model.metadata)
    )


def overridden_shape(declared: Declaration, options: SessionOptions) -> list[Size] | None:
    """An input's shape, with the sizes that the options fix. None if even its rank is open."""
    if declared["shape"] is None:
        return None
    return [
        size
        if isinstance(size, int)
        else options._sizes_by_label.get(
            size, options._sizes_by_denotation.get(denotation.lower(), size)
        )
        for size, denotation in zip(declared["shape"], declared["denotations"], strict=True)
    ]


def _output(declared: Declaration, port: NodeArg | None, labels: set[Size]) -> NodeArg:
    """The compiler fills in what the file leaves open, but its own symbols stay out of sight."""
    name, type_, shape = declared["name"], declared["type"], declared["shape"]
    if port is None or not (type_ == "" or type_.startswith(TENSOR_TYPES)):
        return NodeArg(name, type_, shape or [])
    if shape is None or len(shape) != len(port.shape):
        shape = [None] * len(port.shape)
    merged = [
        found if isinstance(found, int) or (size is None and found in labels) else size
        for size, found in zip(shape, port.shape, strict=True)
    ]
    return NodeArg(name, type_ or port.type, merged)


def of_onnx_file(declared: Declaration, options: SessionOptions, model: Model | None) -> Signature:
    """`model` is the file compiled for all inputs, if it can be."""
    inputs: list[NodeArg] = []
    initializers: list[NodeArg] = []
    for each in declared["inputs"]:
        argument = NodeArg(each["name"], each["type"], overridden_shape(each, options) or [])
        (initializers if each["has_initializer"] else inputs).append(argument)
    labels = {size for each in inputs for size in each.shape}
    ports = {each.name: each for each in of_bundle(model).outputs} if model else {}
    outputs = [_output(each, ports.get(each["name"]), labels) for each in declared["outputs"]]
    metadata = ModelMetadata(
        declared["metadata"],
        declared["producer"],
        declared["domain"],
        _NO_VERSION if declared["version"] is None else declared["version"],
        declared["description"],
        declared["graph_name"],
        declared["graph_description"],
    )
    return Signature(inputs, initializers, outputs, metadata)
