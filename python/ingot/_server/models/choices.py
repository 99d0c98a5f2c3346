"""The sequences that one request generates, as the event loop sees them."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any

import numpy as np

from ... import Generation, Generator, Request
from ..._generation.request import join
from .. import metrics
from ..errors import RequestError
from ..pacing import take_turn
from . import prompts

# The keywords of `Generator.submit`.
Sampling = dict[str, Any]


class Choices(contextlib.AbstractContextManager["Choices"]):
    """Leaving it cancels what is unfinished, which frees its cache."""

    def __init__(self, name: str, generator: Generator) -> None:
        self._generator = generator
        self._first_token_seconds = metrics.FIRST_TOKEN_SECONDS.labels(name)
        self._loop = asyncio.get_running_loop()
        self._news = asyncio.Event()
        self._requests: list[Request] = []
        self._has_ended = False
        self._copies = 1
        self._start = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._has_ended = True
        for request in self._requests:
            request.cancel()

    def submit(self, given: Sequence[prompts.Prompt], copies: int, sampling: Sampling) -> None:
        """Starts `copies` sequences for each prompt. This tokenizes, so it belongs in a thread."""
        self._copies = copies
        loop, news = self._loop, self._news

        def notify() -> None:
            if not news.is_set():
                loop.call_soon_threadsafe(news.set)

        for ids in [self._encode(prompt) for prompt in given]:
            for copy in range(copies):
                seed = (sampling["seed"] + copy) % 2**64 if "seed" in sampling else None
                own = sampling | {"seed": seed}
                self._requests.append(self._generator.submit(ids, notify=notify, **own))
                if self._has_ended:  # The client has left meanwhile.
                    return self.__exit__()

    async def pieces(self) -> AsyncIterator[tuple[int, Generation]]:
        """What is new, by the number of its sequence."""
        unfinished = dict(enumerate(self._requests))
        unstarted = set(unfinished)
        while unfinished:
            await self._news.wait()
            await take_turn()
            self._news.clear()
            for number, request in list(unfinished.items()):
                piece = request.read()
                if piece.finish_reason == "cancelled":
                    raise RequestError(503, "the model has been unloaded")
                if piece.tokens and number in unstarted:
                    unstarted.remove(number)
                    self._first_token_seconds.observe(time.monotonic() - self._start)
                if piece.finish_reason is not None:
                    del unfinished[number]
                if piece.text or piece.tokens or piece.finish_reason:
                    yield number, piece

    async def whole(self) -> list[Generation]:
        pieces: list[list[Generation]] = [[] for _ in self._requests]
        async for number, piece in self.pieces():
            pieces[number].append(piece)
        return [join(own) for own in pieces]

    def count_tokens(self) -> tuple[int, int, int]:
        """Those of the prompts, those of them that were cached, and those generated."""
        firsts = self._requests[:: self._copies]
        return (
            sum(request.prompt_tokens for request in firsts),
            sum(request.cached_tokens for request in firsts),
            sum(request.generated_tokens for request in self._requests),
        )

    def _encode(self, prompt: prompts.Prompt) -> list[int]:
        context = self._generator.context
        prompts.check_plausible_length(prompt, context)
        ids = self._generator.encode(prompt.tolist() if isinstance(prompt, np.ndarray) else prompt)
        prompts.check_length(len(ids), context)
        return ids
