"""Traces a step in the module's present modes.

The trace takes the module's state as arguments, and returns each of those as the step leaves it. So
it has no state of its own, and shows what the module updates.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import Dim
from torch.fx.experimental import _config
from torch.nn.attention import SDPBackend, sdpa_kernel

from .branches import Branch, watching
from .gradients import Gradients
from .lowering import decompose, translate
from .state import keeping_attributes
from .step import Step, Tensors
from .value_checks import without_value_checks


class _Holder(torch.nn.Module):
    """Lets `functional_call` replace the module's tensors while the loss runs too."""

    def __init__(self, step: Step) -> None:
        super().__init__()
        self.module = step.module
        self._step = step

    def forward(self, inputs: Tensors) -> Tensors:
        return self._step.run(inputs)


class _Traced(torch.nn.Module):
    def __init__(
        self, step: Step, gradients: Gradients, output_names: list[str], branches: list[Branch]
    ) -> None:
        super().__init__()

        # As a closure, since the exporter would take an attribute for a part of this module.
        def run(inputs: list[torch.Tensor], state: list[torch.Tensor]) -> list[torch.Tensor]:
            names = (f"module.{name}" for name in step.state.tensors)
            present = dict(zip(names, state, strict=True))
            named = dict(zip(step.examples, inputs, strict=True))
            with (
                keeping_attributes(step.module),
                gradients.tracing(),
                watching(branches),
                without_value_checks(),
            ):
                outputs = torch.func.functional_call(_Holder(step), present, (named,))
            output_names[:] = outputs
            results = [each if each.requires_grad else each.detach() for each in outputs.values()]
            return [*results, *present.values()]

        self._run = run

    def forward(self, inputs: list[torch.Tensor], state: list[torch.Tensor]) -> list[torch.Tensor]:
        return self._run(inputs, state)


@dataclass
class Capture:
    program: Any
    """An ONNXProgram, from the inputs and the state to the outputs and the next state."""
    decomposed: Any
    """The ExportedProgram that it was translated from."""
    output_names: list[str]
    sizes: dict[str, list[Any]]
    """Of each input. One that may vary is a SymPy expression."""
    bounds: dict[Any, tuple[int, Any]]
    """The least and the greatest value of each of those for which the trace holds."""
    branches: list[Branch]

    def run(self, arguments: list[torch.Tensor]) -> list[torch.Tensor]:
        """Runs the graph in PyTorch, without writing back to the arguments."""
        signature, given = self.decomposed.graph_signature, iter(arguments)
        results = self.decomposed.graph_module(
            *(
                self.decomposed.constants[x.target] if x.target else next(given)
                for x in signature.input_specs
            )
        )
        return [
            x for x, spec in zip(results, signature.output_specs, strict=True) if not spec.target
        ]


def capture(
    step: Step, gradients: Gradients, axes: Mapping[str, set[int]], *, for_training: bool
) -> Capture:
    """The `axes` of each input stay dynamic, unless the module needs their sizes to be fixed."""
    inputs = [tensor.clone() for tensor in step.examples.values()]
    state = [
        each.detach().requires_grad_(each.requires_grad) for each in step.state.tensors.values()
    ]
    shapes = [dict.fromkeys(axes[name], Dim.AUTO) or None for name in step.examples]
    output_names: list[str] = []
    branches: list[Branch] = []
    # Otherwise a dynamic size is taken to be at least 2, and attention is a kernel of its own.
    with _config.patch(backed_size_oblivious=True), sdpa_kernel(SDPBackend.MATH):
        exported = torch.export.export(
            _Traced(step, gradients, output_names, branches),
            (inputs, state),
            dynamic_shapes=(shapes, [None] * len(state)),
            strict=False,
        )
        decomposed = decompose(exported)
        program = translate(decomposed, for_training=for_training)
    arguments = {node.name: node for node in exported.graph.find_nodes(op="placeholder")}
    sizes = {
        name: [
            getattr(getattr(size, "node", 0), "expr", size)
            for size in arguments[key].meta["val"].shape
        ]
        for name, key in zip(step.examples, exported.graph_signature.user_inputs, strict=False)
    }
    bounds = {
        # PyTorch's own tests for contiguity rule out 0 and 1.
        size: (int(limits.lower) if limits.lower > 2 else 0, limits.upper)
        for size, limits in decomposed.range_constraints.items()
    }
    return Capture(program, decomposed, output_names, sizes, bounds, branches)
