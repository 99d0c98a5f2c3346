"""Puts a module's two graphs into one ONNX file, as docs/training-models.md describes."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper
from onnxscript import ir

from .._errors import BadInputError
from .capture import Capture
from .lowering import OWN_DOMAIN
from .step import LOSS, Step

RECORD_KEY = "ingot.module"
# Protocol buffers end at 2 GiB.
_MOST_BYTES_WITHIN = 2_000_000_000
Shapes = Mapping[str, Sequence[int | str]]


def _subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for graph in _subgraphs(node):
        yield from (output.name for output in graph.output)
        for inner in graph.node:
            yield from _reads(inner)


def _rename(graph: onnx.GraphProto, names: Mapping[str, str], prefix: str) -> None:
    """Also drops the exporter's metadata, which holds the user's paths and source code."""

    def renamed(name: str) -> str:
        return names.get(name, prefix + name) if name else name

    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name = renamed(value.name)
        value.ClearField("metadata_props")
    for field in ("value_info", "metadata_props"):
        graph.ClearField(field)
    for node in graph.node:
        node.input[:], node.output[:] = map(renamed, node.input), map(renamed, node.output)
        node.ClearField("metadata_props")
        for inner in _subgraphs(node):
            _rename(inner, names, prefix)


class _Graph:
    """A capture's ONNX graph, whose values have the module's names or else start with `prefix`."""

    def __init__(self, step: Step, capture: Capture, prefix: str) -> None:
        self.model = capture.program.model_proto
        graph = self.model.graph
        given = [*step.examples, *step.state.tensors]
        _rename(
            graph, {each.name: name for each, name in zip(graph.input, given, strict=True)}, prefix
        )
        self.inputs = {each.name: each for each in graph.input}
        self.outputs = dict(zip(capture.output_names, graph.output, strict=False))
        self._remove_idle_stops(set(step.state.parameters))
        self._name_nodes(set(step.state.tensors))

        origins: dict[str, str] = {}
        for node in graph.node:
            if node.op_type in ("Identity", "StopGradient"):
                origins[node.output[0]] = origins.get(node.input[0], node.input[0])
        after = zip(step.state.tensors, graph.output[len(self.outputs) :], strict=True)
        self.updates = {name: x for name, x in after if origins.get(x.name, x.name) != name}

    def _remove_idle_stops(self, parameters: set[str]) -> None:
        """Those that only a frozen parameter feeds go too, so that `--train` can still train it."""
        varying = set(parameters)
        for node in self.model.graph.node:
            if node.op_type == "StopGradient" and node.input[0] not in varying:
                node.op_type, node.domain = "Identity", ""
            if node.op_type != "StopGradient" and not varying.isdisjoint(_reads(node)):
                varying.update(node.output)

    def _name_nodes(self, state: set[str]) -> None:
        """Errors and profiles then show the layer that a node belongs to."""
        for node in self.model.graph.node:
            owners = [name.rpartition(".")[0] for name in node.input if name in state]
            node.name = "/".join(filter(None, [*owners[:1], node.name.removeprefix("node_")]))

    def extract(
        self, name: str, outputs: Mapping[str, onnx.ValueInfoProto], inputs: Shapes
    ) -> onnx.GraphProto:
        """The part that gives `outputs`, under the names that are their keys."""
        needed = {value.name for value in outputs.values()}
        nodes = []
        for node in reversed(self.model.graph.node):
            if not needed.isdisjoint(node.output):
                needed.update(_reads(node))
                nodes.append(node)
        nodes.reverse()
        nodes += [helper.make_node("Identity", [x.name], [key], key) for key, x in outputs.items()]

        def declare(key: str, like: onnx.ValueInfoProto, shape: Any = None) -> onnx.ValueInfoProto:
            tensor = like.type.tensor_type
            own = [dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim]
            return helper.make_tensor_value_info(key, tensor.elem_type, shape or own)

        return helper.make_graph(
            nodes,
            name,
            [declare(key, self.inputs[key], shape) for key, shape in inputs.items()],
            [declare(key, value) for key, value in outputs.items()],
            [tensor for tensor in self.model.graph.initializer if tensor.name in needed],
        )


def as_initializer(name: str, tensor: torch.Tensor) -> Any:
    return ir.tensor(tensor.detach().cpu().contiguous(), name=name)


def _check_updates(step: Step, training: _Graph, inference: _Graph) -> None:
    for name in inference.updates:
        raise BadInputError(
            f"the module changes '{name}' in evaluation mode too, and Ingot's evaluation changes "
            "nothing; make that depend on self.training"
        )
    for name, value in training.updates.items():
        if name in step.state.trained:
            raise BadInputError(
                f"the module's forward replaces '{name}', which requires a gradient"
            )
        if value.type != training.inputs[name].type:
            raise BadInputError(f"the module's forward changes the type or the shape of '{name}'")


def write(
    step: Step, captures: Mapping[str, Capture], shapes: Shapes, record: dict[str, Any], path: Path
) -> None:
    """`captures` has the keys "training" and "evaluation"."""
    training = _Graph(step, captures["training"], "training/value/")
    inference = _Graph(step, captures["evaluation"], "value/")
    _check_updates(step, training, inference)
    inputs = {name: shapes[name] for name in step.inputs}
    targets = {name: shape for name, shape in shapes.items() if name not in inputs}

    outputs = {
        name: x for name, x in inference.outputs.items() if name != LOSS or not step.has_loss
    }
    opsets = {
        each.domain: each.version for x in (training, inference) for each in x.model.opset_import
    }
    model = helper.make_model(
        inference.extract("inference", outputs, inputs),
        producer_name="pytorch",
        producer_version=torch.__version__,
        ir_version=inference.model.ir_version,
        opset_imports=[helper.make_opsetid(*each) for each in (opsets | {OWN_DOMAIN: 1}).items()],
    )
    model.metadata_props.add(key=RECORD_KEY, value=json.dumps(record))

    # A built-in loss takes the first output, which must be the same one in both graphs.
    order = sorted(training.outputs, key=lambda name: name != next(iter(outputs)))
    outputs = {f"training/{name}": training.outputs[name] for name in order}
    outputs |= {f"training/next/{name}": value for name, value in training.updates.items()}
    info = model.training_info.add(algorithm=training.extract("training", outputs, targets))
    for name in training.updates:
        info.update_binding.add(key=name, value=f"training/next/{name}")
    if step.has_loss:
        evaluation = _Graph(step, captures["evaluation"], "evaluation/value/")
        loss = {f"evaluation/{LOSS}": evaluation.outputs[LOSS]}
        model.training_info.add(algorithm=evaluation.extract("evaluation", loss, targets))

    for name, tensor in step.state.tensors.items():
        model.graph.initializer.append(ir.to_proto(as_initializer(name, tensor)))
    size = sum(tensor.nbytes for tensor in step.state.tensors.values())
    onnx.save(
        model, path, save_as_external_data=size > _MOST_BYTES_WITHIN, location=f"{path.name}.data"
    )
