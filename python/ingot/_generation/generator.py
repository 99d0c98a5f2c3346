"""Generating text from a generation bundle."""

from __future__ import annotations

import functools
import numbers
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _native
from .._errors import BadInputError, Error, QueueFullError, missing_extra
from .._model import Model, load
from .._types import PathLike, whole_number
from . import settings as model_settings
from .detokenizer import Detokenizer
from .encoder import Encoder
from .notifier import Notifier
from .prompts import Prompt, checked_messages, checked_text, checked_tokens, items_of
from .request import Generation, Piece, Request, join
from .sampling import Sampling, Settings, choose_sampling, model_defaults

if TYPE_CHECKING:
    from typing import Self, Unpack

_MOST = 2**30


class Statistics(NamedTuple):
    """The first four describe the present, and the rest are totals."""

    running: int
    waiting: int
    blocks: int
    """Of the KV cache."""
    used_blocks: int
    """By running requests. The others may still hold prefixes."""
    prompt_tokens: int
    cached_tokens: int
    """Those of the prompts that the KV cache had already."""
    generated_tokens: int
    drafted_tokens: int
    """By speculation."""
    accepted_tokens: int
    preemptions: int
    calls: int
    """Of the model."""


class _Engine(NamedTuple):
    native: _native.Generator
    notifier: Notifier


def _close(engines: Mapping[int, _Engine]) -> None:
    for engine in list(engines.values()):
        engine.native.close()


def _size_text(size: int | str | None) -> str | None:
    if size is None or (isinstance(size, str) and size.isprintable()):
        return size
    return str(whole_number("cache_memory", size, least=1))


class Generator:
    """Serves many prompts at once, from any number of threads. On a CPU, a prompt with a seed gets
    the same answer whatever else is being served.

    A prompt is a text, a list of token ids, or a list of messages such as
    `{"role": "user", "content": "Hello"}`. `generate` describes the settings.
    """

    def __init__(
        self,
        bundle: PathLike | bytes | Model,
        threads: int = 0,
        cache_memory: int | str | None = None,
        *,
        max_sequences: int = 32,
        max_waiting: int | None = None,
        chunk_tokens: int = 512,
        speculation: int = 0,
        **load_options: Any,
    ) -> None:
        """
        Args:
            bundle: What `ingot.load` takes or returns. `load_options` are its other keywords.
            threads: 0 is INGOT_THREADS, or else as many as the process may use.
            cache_memory: The KV cache's bytes, or a size such as "512M". By default it has room for
                two whole contexts, within 1G to 8G and half of the memory that is available.
            max_sequences: How many requests run at once.
            max_waiting: How many more may be unfinished, before `QueueFullError` refuses one.
            chunk_tokens: The most tokens of prompts in one call of the model.
            speculation: The most tokens to guess ahead from the n-grams of a sequence.
        """
        if isinstance(bundle, Model) and load_options:
            raise BadInputError(f"the model is loaded already, so {min(load_options)}= is too late")
        self._max_sequences = whole_number("max_sequences", max_sequences, 1, _MOST - 1)
        self._max_requests = 0
        if max_waiting is not None:
            self._max_requests = max_sequences + whole_number("max_waiting", max_waiting, 0, _MOST)
        model = bundle if isinstance(bundle, Model) else load(bundle, **load_options)
        self._start = functools.partial(
            _native.Generator,
            model._native,
            whole_number("threads", threads, 0, _MOST) or model._threads,
            _size_text(cache_memory),
            self._max_sequences,
            self._max_requests,
            whole_number("chunk_tokens", chunk_tokens, 1, _MOST),
            whole_number("speculation", speculation, 0, _MOST),
        )
        self._engines: dict[int, _Engine] = {}
        self._close = weakref.finalize(self, _close, self._engines)
        self.model = model
        self.context = self._engine().native.context()
        """The most tokens in a prompt and its answer."""
        self.vocabulary = self._engine().native.vocabulary()
        config = model_settings.read_settings(model.files, "generation_config.json")
        self._defaults = model_defaults(config)
        self._encoder = self._open_encoder()

    def generate(self, prompts: Iterable[Prompt], **settings: Unpack[Settings]) -> list[Generation]:
        """Answers all of the prompts together.

        Without a `temperature`, the model's generation_config.json supplies the defaults. If that
        does not ask for sampling, nor do `top_k`, `top_p` or `seed`, generation is greedy.

        Args:
            max_tokens: The most tokens in an answer. The context limits it too.
            temperature: Divides the logits. 0 is greedy.
            top_k: Keeps the k likeliest tokens.
            top_p: Then keeps the likeliest tokens that together have this probability.
            presence_penalty: Is subtracted from the logit of each token that the answer has.
            frequency_penalty: Likewise, once for each time that the answer has it.
            repetition_penalty: Scales the logits of the tokens in the prompt and the answer.
            seed: Makes the draws repeatable. Without it, each prompt gets a random one.
            stop: A text that ends the answer, or a list of such texts and of token ids.
            ignore_eos: Goes on past the model's end tokens.
        """
        work = [(self.encode(prompt), self._sampling(settings)) for prompt in _listed(prompts)]
        requests: list[Request] = []
        try:
            requests.extend(self._submit(tokens, sampling) for tokens, sampling in work)
            return self._collect(requests, any(sampling.stop_strings for _, sampling in work))
        finally:
            for request in requests:
                request.cancel()

    def stream(self, prompt: Prompt, **settings: Unpack[Settings]) -> Iterator[Piece]:
        """Answers one prompt piece by piece. The pieces are texts of whole characters, which join
        to the text of `generate`. Leaving the iterator cancels the request."""
        return _pieces(self.submit(prompt, None, **settings), has_text=self._encoder is not None)

    def submit(
        self,
        prompt: Prompt,
        notify: Callable[[], object] | None = None,
        **settings: Unpack[Settings],
    ) -> Request:
        """Queues a prompt, and does not wait for the model. Another thread calls `notify` whenever
        the request has something to read, perhaps even before this returns."""
        return self._submit(self.encode(prompt), self._sampling(settings), notify)

    def encode(self, prompt: Prompt) -> list[int]:
        """The tokens that the model gets. A text or a message never gives a special token."""
        try:
            if isinstance(prompt, str):
                return self._text_encoder().encode_text(checked_text(prompt))
            items = items_of(prompt)
            if items and isinstance(items[0], Mapping):
                return self._text_encoder().encode_messages(checked_messages(items))
            return checked_tokens("prompt", items, self.vocabulary)
        except RecursionError:
            raise BadInputError("the messages are nested too deeply") from None
        except ModuleNotFoundError as error:
            raise missing_extra("a chat template", error.name, "generate") from error

    def statistics(self) -> Statistics:
        """It never waits for a call of the model."""
        return Statistics(*self._engine().native.statistics())

    def close(self) -> None:
        """Cancels all requests, and frees the engine's thread and the KV cache."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _engine(self) -> _Engine:
        """A forked child lacks the parent's threads, so it starts an engine of its own."""
        if os.getpid() not in self._engines:
            if not self._close.alive:
                raise BadInputError("the generator is closed")
            native = self._start()
            self._engines.setdefault(os.getpid(), _Engine(native, Notifier(native)))
        return self._engines[os.getpid()]

    def _open_encoder(self) -> Encoder | None:
        try:
            return Encoder(self.model.files) if "tokenizer.json" in self.model.files else None
        except ModuleNotFoundError:
            return None

    def _text_encoder(self) -> Encoder:
        if self._encoder is None:
            raise self._why_no_text()
        return self._encoder

    def _why_no_text(self) -> Error:
        if "tokenizer.json" in self.model.files:
            return missing_extra("text", "tokenizers", "generate")
        return BadInputError(
            "the bundle has no tokenizer, so it takes only token ids; compile a folder that has a "
            "tokenizer.json"
        )

    def _sampling(self, settings: Settings) -> Sampling:
        sampling = choose_sampling(settings, self._defaults, self.vocabulary)
        if sampling.stop_strings and self._encoder is None:
            raise self._why_no_text()
        return sampling

    def _submit(
        self, tokens: list[int], sampling: Sampling, notify: Callable[[], object] | None = None
    ) -> Request:
        engine = self._engine()
        # The request alone holds this wrapper, so notifications end with it.
        listener = None if notify is None else functools.partial(notify)
        tag = 0 if listener is None else engine.notifier.add(listener)
        native = engine.native.submit(tokens, sampling, tag)
        if native is None:
            raise QueueFullError(f"the queue is full: {self._max_requests} requests are unfinished")
        detokenizer = None
        if self._encoder is not None:
            detokenizer = Detokenizer(self._encoder.tokenizer, self._encoder.special_tokens, tokens)
        return Request(native, len(tokens), sampling, detokenizer, keep_alive=(self, listener))

    def _collect(self, requests: list[Request], has_stop_strings: bool) -> list[Generation]:
        """Only stop strings need Python to look at each token as it comes."""
        parts: dict[Request, list[Generation]] = {request: [] for request in requests}
        unfinished = requests[::-1]
        while unfinished:
            unfinished[-1].wait(1 if has_stop_strings else sys.maxsize)
            # Requests start in their order, so no others can be running.
            oldest = unfinished[-self._max_sequences :]
            for request in oldest:
                parts[request].append(request.read())
            unfinished[-len(oldest) :] = [r for r in oldest if not parts[r][-1].finish_reason]
        return [join(each) for each in parts.values()]


def _listed(prompts: Any) -> list[Any]:
    """One prompt by itself counts as a list of one."""
    if isinstance(prompts, str):
        return [prompts]
    items = items_of(prompts)
    return [items] if items and isinstance(items[0], Mapping | numbers.Number) else items


def _pieces(request: Request, has_text: bool) -> Iterator[Piece]:
    try:
        part = Generation("", [], None)
        while part.finish_reason is None:
            request.wait()
            part = join([part, request.read()])
            if part.text or part.finish_reason or not has_text:
                yield Piece.of(part)
                part = Generation("", [], part.finish_reason)
    finally:
        request.cancel()
