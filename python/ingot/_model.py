"""Loading a bundle, and running it."""

from __future__ import annotations

import functools
import itertools
import math
import numbers
import os
from typing import Any, NamedTuple

from . import _native
from ._command import log_note
from ._errors import BadInputError
from ._native import Cancellation
from ._types import Inputs, PathLike, encode_path, whole_number


class Port(NamedTuple):
    """An input, an output or a state, as the model declares it."""

    name: str
    type: str
    """Such as "f32", "i64" or "bool"."""
    shape: tuple[int | str, ...]
    """A dynamic size is text, such as "batch" or "past + seq"."""


def _checked_seed(seed: int | None) -> int | None:
    if seed is None:
        return None
    if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**64:
        raise BadInputError(f"seed takes a whole number from 0 to 2**64 - 1, not {seed!r}")
    return int(seed)


def _stream_handle(stream: object) -> int:
    """The number that ingot_call wants: 0 for no stream, and 1 for CUDA's default stream."""
    if stream is None:
        return 0
    handle = stream
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    for name in ("cuda_stream", "ptr"):  # PyTorch's, and CuPy's.
        handle = getattr(stream, name, handle)
    if (
        not isinstance(handle, numbers.Integral)
        or isinstance(handle, bool)
        or not 0 <= int(handle) < 2**64
    ):
        raise BadInputError(f"stream takes a CUDA stream, or its handle as an int, not {stream!r}")
    return max(int(handle), 1)


def _duration(name: str, value: float | str | None) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if not isinstance(value, numbers.Real) or not 0 < value < math.inf:
        raise BadInputError(f"{name} takes a positive, finite number of seconds, not {value!r}")
    return f"{value:.9f}s"


def _limits(timeout: float | None, cancellation: object) -> tuple[float, Cancellation | None]:
    if not (cancellation is None or isinstance(cancellation, Cancellation)):
        raise BadInputError(f"cancellation takes an ingot.Cancellation, not {cancellation!r}")
    if timeout is None:
        return math.inf, cancellation
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real) or not timeout >= 0:
        raise BadInputError(f"timeout takes a number of seconds from 0 up, not {timeout!r}")
    return float(timeout), cancellation


class Model:
    """A loaded bundle, which any number of threads may share. `load` makes one.

    A pickle of it holds the whole bundle, and gives the model as `load` did.
    """

    def __init__(
        self, native: _native.Model, threads: int, seed: int | None, device: str | int | None
    ) -> None:
        self._native = native
        self._threads = threads
        self._seed = seed
        self._device = device
        self._is_fresh = True
        self.inputs = [Port(*port) for port in native.inputs()]
        self.outputs = [Port(*port) for port in native.outputs()]
        self.states = [Port(*port) for port in native.states()]
        self.target = native.target()
        self.metadata = {
            key.decode(errors="replace"): value.decode(errors="replace")
            for key, value in native.metadata()
        }
        """The ONNX file's metadata_props."""
        self.labels = {
            output: [
                each.decode(errors="replace") if isinstance(each, bytes) else each
                for each in labels
            ]
            for output, labels in native.labels().items()
        }
        """By output: the strings that its integers stand for, or the keys of its columns."""
        self.generates = native.generates()
        """Whether it is a generation bundle, which `Generator` takes."""
        self.has_independent_samples = native.has_independent_samples()
        """Whether the compiler has proved that calls may be joined along axis 0."""
        self.notes = [note for note, _ in native.notes()]
        self.devices = native.devices()
        self.rank = native.rank()
        """The rank that a launcher has given this process, or else 0."""
        ids = {rank: native.process_id(rank) for rank in range(self.devices)}
        self.process_ids = {rank: pid for rank, pid in ids.items() if pid}
        """The process of each rank that this model has started."""
        # States belong to one sequence of calls, so a model that has any keeps to one context.
        # Any other has at least two, so that one long call does not hold up all the rest.
        count = 1 if self.states else max(native.concurrency(threads), 2)
        self._contexts = _native.Context(native, threads, seed, count)
        # Runs on streams take no time on the host, and share one context so that `wait` finds them.
        self._on_streams = (
            self._contexts if count == 1 else _native.Context(native, threads, seed, 1)
        )
        # Several contexts take their numbers from one series, so that no two calls draw alike.
        self._call_numbers = itertools.repeat(None) if self.states else itertools.count()

    @functools.cached_property
    def files(self) -> dict[str, bytes]:
        """From the folder that was compiled: the tokenizer, the chat template and settings."""
        return {name.decode(errors="replace"): data for name, data in self._native.files()}

    def run(
        self,
        inputs: Inputs,
        *,
        out: Inputs | None = None,
        stream: object = None,
        timeout: float | None = None,
        cancellation: Cancellation | None = None,
    ) -> dict[str, Any]:
        """Returns each output by its name. It reads dense inputs where they lie, without the GIL.

        Calls from several threads run at once, as many as the processors have room for, and the
        others wait. If the model has states or is for several devices, all take turns.

        Args:
            inputs: Arrays by name. If any is on the GPU, each output is a `DeviceTensor`.
            out: Arrays to write outputs into, by name. They are returned for those outputs.
            stream: A CUDA stream or its handle. The run takes its turn on it, and does not wait
                for the GPU unless the host needs a value from it.
            timeout: Seconds, waiting included, after which the call ends with a `DeadlineError`.
                It then leaves the states as they were.
            cancellation: Ends the call in the same way, once any thread calls its `request()`.
        """
        handle = _stream_handle(stream)
        seconds, cancellation = _limits(timeout, cancellation)
        contexts = self._on_streams if handle else self._contexts
        number = next(self._call_numbers)
        outputs = contexts.run(
            self._native, inputs, out, handle, True, number, seconds, cancellation
        )
        self._is_fresh = False
        return outputs

    def wait(self) -> None:
        """Waits for the runs that are on streams, and raises the error of any that has failed."""
        self._on_streams.wait()

    def reset_state(self) -> None:
        """Makes the next `run` start from fresh states, as the first did."""
        if self.states:
            self._contexts.reset_state()
        self._is_fresh = True

    def copy_state_from(self, source: Model | Context) -> None:
        """As `Context.copy_state_from`, for the states that `run` uses."""
        _copy_state(source, self)
        self._is_fresh = False

    def truncate_state(self, length: int) -> None:
        """As `Context.truncate_state`."""
        self._contexts.truncate_state(whole_number("length", length))

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        if self.states and not self._is_fresh:
            raise BadInputError(
                "a copy of this model would lose the values of its states; call `reset_state` first"
            )
        again = functools.partial(load, threads=self._threads, device=self._device, seed=self._seed)
        return again, (self._native.read_bundle(),)


class Context:
    """Threads, working memory and states for one sequence of calls, such as one conversation."""

    def __init__(
        self, model: Model, *, threads: int | None = None, seed: int | None = None
    ) -> None:
        """`threads` and `seed` are as for `load`, and by default the model's."""
        threads = model._threads if threads is None else threads
        seed = model._seed if seed is None else _checked_seed(seed)
        self._model = model._native
        self._native = _native.Context(model._native, threads, seed, 1)
        # This starts the threads, so that a wrong number of them is refused here.
        self._native.reset_state()

    def run(
        self,
        inputs: Inputs,
        *,
        copy: bool = True,
        out: Inputs | None = None,
        stream: object = None,
        timeout: float | None = None,
        cancellation: Cancellation | None = None,
    ) -> dict[str, Any]:
        """As `Model.run`. With `copy=False` the outputs are read-only views of the context's
        memory, and the next call is refused until they are gone."""
        handle, limits = _stream_handle(stream), _limits(timeout, cancellation)
        return self._native.run(self._model, inputs, out, handle, copy, None, *limits)

    def wait(self) -> None:
        """As `Model.wait`."""
        self._native.wait()

    def reset_state(self) -> None:
        self._native.reset_state()

    def copy_state_from(self, source: Model | Context) -> None:
        """Replaces the states by a copy of those of `source`: this context's model, or another of
        its contexts. No other thread may use `source` meanwhile."""
        _copy_state(source, self)

    def truncate_state(self, length: int) -> None:
        """Keeps the first `length` positions of each state, such as the tokens of a KV cache.

        It refuses a model with a state that does not simply grow.
        """
        self._native.truncate_state(whole_number("length", length))


def _copy_state(source: Model | Context, destination: Model | Context) -> None:
    def contexts_of(holder: Model | Context) -> _native.Context:
        return holder._contexts if isinstance(holder, Model) else holder._native

    if not isinstance(source, Model | Context):
        raise BadInputError(f"states are copied from a Model or a Context, not {source!r}")
    contexts_of(destination).copy_state(contexts_of(source))


def load(
    bundle: PathLike | bytes,
    *,
    threads: int = 0,
    device: str | int | None = None,
    weights: PathLike | None = None,
    seed: int | None = None,
    coordinator: str | None = None,
    timeout: float | str | None = None,
    connect_timeout: float | str | None = None,
    collective_timeout: float | str | None = None,
    token_file: PathLike | None = None,
    tls_ca: PathLike | None = None,
    tls_cert: PathLike | None = None,
    tls_key: PathLike | None = None,
) -> Model:
    """Loads a bundle, which holds native code and is to be trusted like an executable.

    A bundle for N devices runs as N processes, called ranks, which this starts. Under a launcher it
    starts only this process's rank. Each of the launcher's processes then makes the same calls with
    the same whole inputs, and each gets the whole outputs. A lost rank is a `DeadlineError`.

    Args:
        bundle: Its path, or its bytes.
        threads: For each call. 0 is INGOT_THREADS, or else as many as the process may use.
        device: "cpu" or a GPU's number. By default INGOT_DEVICE, or else the best present.
        weights: A safetensors file or a checkpoint, whose values replace the bundle's weights.
        seed: Makes random operators repeatable. Each call still draws new numbers.
        coordinator: Where rank 0 listens, as "HOST:PORT". By default, as the launcher says.
        timeout: A rank that is silent for this long is lost. Seconds, or a text such as "2m".
        connect_timeout: How long to wait for all ranks to join.
        collective_timeout: How long to wait for a rank that is alive but slow.
        token_file: The secret that admits a process to the job.
        tls_ca: An authority by which to check rank 0, which then needs `tls_cert` and `tls_key`.
    """
    seed = _checked_seed(seed)
    if isinstance(bundle, str | os.PathLike) and os.path.isdir(bundle):
        raise BadInputError(
            f"{os.fspath(bundle)} is a directory; make a bundle of it with `ingot compile`"
        )
    job = {
        "coordinator": coordinator,
        "timeout": _duration("timeout", timeout),
        "connect_timeout": _duration("connect_timeout", connect_timeout),
        "collective_timeout": _duration("collective_timeout", collective_timeout),
        "token_file": token_file,
        "tls_ca": tls_ca,
        "tls_cert": tls_cert,
        "tls_key": tls_key,
    }
    native = _native.Model(
        bundle if isinstance(bundle, bytes) else encode_path(bundle),
        isinstance(bundle, bytes),
        None if device is None else str(device),
        None if weights is None else encode_path(weights),
        {name: encode_path(value) for name, value in job.items() if value is not None},
        log_note,
    )
    for note, subject in native.notes():
        log_note(note, subject)
    return Model(native, threads, seed, device)
