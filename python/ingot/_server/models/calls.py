"""Calls of a bundle on tensors: joined where its samples are independent, and otherwise alone."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import Cancellation, Context, Model
from .. import metrics
from ..errors import bad_request, overloaded, quoted
from ..options import Options
from .batching import Runner

Tensors = dict[str, NDArray[Any]]


class SequenceStep(NamedTuple):
    """A call's place among those that share states."""

    id: int | str
    starts: bool
    ends: bool


@dataclass(frozen=True)
class Call:
    inputs: Tensors
    step: SequenceStep | None = None


def _as_runtime_wants(array: NDArray[Any]) -> NDArray[Any]:
    """A tensor may start at any byte of a body, and may spell true as any byte but 0."""
    if array.dtype == np.bool_:
        return np.asarray(array.view(np.uint8) != 0)
    return np.require(array, requirements="A")


def _prepared(inputs: Tensors) -> Tensors:
    return {name: _as_runtime_wants(array) for name, array in inputs.items()}


class StatelessCalls:
    def __init__(self, name: str, batch_sizes: range) -> None:
        """`batch_sizes` are those that joining may start from and lead to."""
        self._batch_sizes = batch_sizes
        self._samples = metrics.BATCH_SAMPLES.labels(name)

    def _count_samples(self, call: Call) -> int | None:
        """None if the call cannot be joined, as where an input is broadcast along the batch."""
        counts = {len(array) if array.ndim else 0 for array in call.inputs.values()}
        return min(counts) if len(counts) == 1 and min(counts) in self._batch_sizes else None

    def choose(self, waiting: Sequence[Call]) -> Sequence[int]:
        chosen, first = [0], waiting[0].inputs
        total = self._count_samples(waiting[0])
        for position, call in enumerate(waiting[1:], 1):
            if total is None or total + 1 not in self._batch_sizes:
                break
            count = self._count_samples(call)
            if count is None or total + count not in self._batch_sizes:
                continue
            if all(call.inputs[name].shape[1:] == first[name].shape[1:] for name in first):
                chosen.append(position)
                total += count
        return chosen

    def run(
        self, batch: Sequence[Call], runner: Runner, cancellation: Cancellation
    ) -> Sequence[Tensors]:
        if len(batch) == 1:
            outputs = runner.run(_prepared(batch[0].inputs), cancellation=cancellation)
            self._samples.observe(self._count_samples(batch[0]) or 1)
            return [outputs]
        inputs = {
            name: np.concatenate([call.inputs[name] for call in batch]) for name in batch[0].inputs
        }
        outputs = runner.run(_prepared(inputs), cancellation=cancellation)
        ends = np.cumsum([self._count_samples(call) or 0 for call in batch])
        self._samples.observe(int(ends[-1]))
        # Copies, so that one slow reader does not keep the whole batch in memory.
        return [
            {name: array[start:end].copy() for name, array in outputs.items()}
            for start, end in zip([0, *ends], ends, strict=False)
        ]


class StatefulCalls:
    """Each sequence has states of its own, and a call outside any starts from fresh ones.

    One thread makes all calls, in their order of arrival.
    """

    def __init__(self, model: Model, options: Options) -> None:
        self._model = model
        self._most = options.max_sequences
        self._timeout = options.client_timeout
        # With the time of its last call, by which they are sorted.
        self._open: dict[int | str, tuple[Context, float]] = {}

    def choose(self, waiting: Sequence[Call]) -> Sequence[int]:
        return [0]

    def run(
        self, batch: Sequence[Call], runner: Runner, cancellation: Cancellation
    ) -> Sequence[Tensors]:
        inputs, step = _prepared(batch[0].inputs), batch[0].step
        if step is None:
            runner.reset_state()
            return [runner.run(inputs, cancellation=cancellation)]
        context = self._start(step.id) if step.starts else self._find(step.id)
        outputs = context.run(inputs, cancellation=cancellation)
        self._open.pop(step.id, None)
        if not step.ends:
            self._open[step.id] = context, time.monotonic()
        return [outputs]

    def _find(self, sequence: int | str) -> Context:
        if sequence not in self._open:
            raise bad_request(f"sequence {quoted(sequence)} is not open; set sequence_start")
        return self._open[sequence][0]

    def _start(self, sequence: int | str) -> Context:
        if sequence not in self._open and len(self._open) >= self._most:
            oldest, (_, last_call) = next(iter(self._open.items()))
            if time.monotonic() - last_call < self._timeout:
                raise overloaded(f"{self._most} sequences are open, the server's --max-sequences")
            del self._open[oldest]
        return Context(self._model)
