"""ONNX's own operator cases, which the `onnx` package generates.

As a program, this writes their files into one .npz of bytes, for the importer's unit test.
"""

import functools
import sys
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


@dataclass(frozen=True)
class Case:
    model: onnx.ModelProto
    inputs: dict
    outputs: dict
    rtol: float
    atol: float

    @property
    def has_only_tensors(self):
        ends = [*self.model.graph.input, *self.model.graph.output]
        return all(value.type.HasField("tensor_type") for value in ends)


def _by_name(ports, values):
    def as_array(value):
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        return np.asarray(value) if isinstance(value, np.generic) else value

    return {port.name: as_array(value) for port, value in zip(ports, values, strict=False)}


@functools.cache
def cases():
    with warnings.catch_warnings(action="ignore"):
        generated = sorted(collect_testcases(), key=lambda case: case.name)
    return {
        case.name.removeprefix("test_"): Case(
            case.model,
            _by_name(case.model.graph.input, case.data_sets[0][0]),
            _by_name(case.model.graph.output, case.data_sets[0][1]),
            case.rtol,
            case.atol,
        )
        for case in generated
    }


def with_defaults(model):
    """A model of one node, with each attribute that it leaves to its default."""
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    (node,) = changed.graph.node
    opset = next(opset.version for opset in model.opset_import if opset.domain == node.domain)
    given = {attribute.name for attribute in node.attribute}
    for name, attribute in onnx.defs.get_schema(
        node.op_type, opset, node.domain
    ).attributes.items():
        if name not in given and attribute.default_value.name:
            node.attribute.append(attribute.default_value)
    return changed


def files():
    for name, case in cases().items():
        if case.has_only_tensors:
            yield f"{name}/model", case.model
            if len(case.model.graph.node) == 1:
                yield f"{name}/defaults", with_defaults(case.model)
            for kind, arrays in (("input", case.inputs), ("output", case.outputs)):
                for position, array in enumerate(arrays.values()):
                    yield f"{name}/{kind}_{position}", numpy_helper.from_array(array)


if __name__ == "__main__":
    serialized = {name: proto.SerializeToString() for name, proto in files()}
    np.savez(sys.argv[1], **{name: np.frombuffer(s, np.uint8) for name, s in serialized.items()})
