"""Loading a bundle, and running it."""

from __future__ import annotations

from typing import NamedTuple

from . import _native
from ._types import Inputs, Outputs, PathLike, encode_path


class Port(NamedTuple):
    """An input, an output or a state, as the model declares it."""

    name: str
    type: str
    """Such as "f32", "i64" or "bool"."""
    shape: tuple[int | str, ...]
    """A dynamic size is text, such as "batch" or "past + seq"."""


class Model:
    """A loaded bundle, which any number of threads may share. `load` makes one."""

    def __init__(self, native: _native.Model, threads: int) -> None:
        self._native = native
        self._threads = threads
        self.inputs = [Port(*port) for port in native.inputs()]
        self.outputs = [Port(*port) for port in native.outputs()]
        self.states = [Port(*port) for port in native.states()]
        self.target = native.target()
        self.notes = native.notes()
        # States belong to one sequence of calls, so a model that has any keeps to one context.
        self._stateful = _native.Context(native, threads) if self.states else None
        self._idle: list[_native.Context] = []

    def run(self, inputs: Inputs) -> Outputs:
        """Returns each output by its name. It reads the inputs where they lie, without the GIL.

        Calls from several threads run at once, each in a context of its own, unless the model has
        states. Then they take turns.
        """
        if self._stateful is not None:
            return self._stateful.run(inputs, True)
        try:
            context = self._idle.pop()
        except IndexError:
            context = _native.Context(self._native, self._threads)
        try:
            return context.run(inputs, True)
        finally:
            self._idle.append(context)

    def reset_state(self) -> None:
        """Makes the next `run` start from fresh states, as the first did."""
        if self._stateful is not None:
            self._stateful.reset_state()


class Context:
    """Threads, working memory and states for one sequence of calls, such as one conversation."""

    def __init__(self, model: Model, *, threads: int | None = None) -> None:
        self._native = _native.Context(
            model._native, model._threads if threads is None else threads
        )

    def run(self, inputs: Inputs, *, copy: bool = True) -> Outputs:
        """As `Model.run`. With `copy=False` the outputs are read-only views of the context's
        memory, and the next call is refused until they are gone."""
        return self._native.run(inputs, copy)

    def reset_state(self) -> None:
        self._native.reset_state()


def load(
    bundle: PathLike | bytes,
    *,
    threads: int = 0,
    device: str | int | None = None,
    weights: PathLike | None = None,
) -> Model:
    """Loads a bundle, which holds native code and is to be trusted like an executable.

    Args:
        bundle: Its path, or its bytes.
        threads: For each call. 0 is INGOT_THREADS, or else as many as the process may use.
        device: "cpu" or a GPU's number. By default INGOT_DEVICE, or else the best present.
        weights: A safetensors file or a checkpoint, whose values replace the bundle's weights.
    """
    native = _native.Model(
        bundle if isinstance(bundle, bytes) else encode_path(bundle),
        isinstance(bundle, bytes),
        None if device is None else str(device),
        None if weights is None else encode_path(weights),
    )
    return Model(native, threads)
