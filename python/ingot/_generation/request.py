"""One prompt's answer, as it grows."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import NamedTuple

from .. import _native
from .detokenizer import Detokenizer
from .sampling import Sampling
from .stop_strings import StopStrings

_FINISH_REASONS = (None, "stop", "length", "cancelled")  # By INGOT_FINISH_*.

# Python handles Ctrl-C only between waits.
_WAIT_SECONDS = 0.1
_TOKENS_PER_READ = 64


class Generation(NamedTuple):
    """An answer, without its prompt."""

    text: str
    """Without special tokens and the stop string. It is empty if there is no tokenizer."""
    tokens: list[int]
    """With the token that ended it."""
    finish_reason: str | None
    """"stop", "length" or "cancelled". It is None in a part that more will follow."""


def join(parts: Iterable[Generation]) -> Generation:
    texts, tokens, reasons = zip(*parts, strict=True)
    return Generation("".join(texts), [each for part in tokens for each in part], reasons[-1])


class Piece(str):
    """A part of a streamed text, which also has the attributes of a `Generation`."""

    text: str
    tokens: list[int]
    finish_reason: str | None

    @classmethod
    def of(cls, part: Generation) -> Piece:
        piece = cls(part.text)
        piece.text, piece.tokens, piece.finish_reason = part
        return piece


class Request:
    """What `Generator.submit` returns. Threads may share it. Dropping it cancels it."""

    def __init__(
        self,
        native: _native.Request,
        prompt_tokens: int,
        sampling: Sampling,
        detokenizer: Detokenizer | None,
        keep_alive: object,
    ) -> None:
        self.prompt_tokens = prompt_tokens
        self.generated_tokens = 0
        """How many `read` has given so far."""
        self._native = native
        self._detokenizer = detokenizer
        self._stops = StopStrings(sampling.stop_strings)
        self._keep_alive = keep_alive
        self._finish_reason: str | None = None
        self._lock = threading.Lock()

    @property
    def cached_tokens(self) -> int:
        """How much of the prompt the KV cache had already. The first token that is read tells."""
        return self._native.cached_tokens()

    def read(self) -> Generation:
        """What is new since the last read, without waiting. It raises the error of a failure."""
        with self._lock:
            parts = [Generation("", [], self._finish_reason)]
            while self._finish_reason is None:
                parts.append(self._take(self._native.read(_TOKENS_PER_READ)))
                if not parts[-1].tokens:
                    break
            return join(parts)

    def wait(self, tokens: int = 1) -> None:
        """Waits until the request has that many unread tokens, or has finished."""
        while not self._native.wait(tokens, _WAIT_SECONDS):
            pass

    def cancel(self) -> None:
        """Frees its part of the KV cache. What it has generated can still be read."""
        self._native.cancel()

    def _take(self, tokens: list[int]) -> Generation:
        reason = _FINISH_REASONS[self._native.finish()]
        text = ""
        for count, token in enumerate(tokens, 1):
            if self._detokenizer is None or (reason == "stop" and count == len(tokens)):
                break
            text += self._stops.add(self._detokenizer.add(token))
            if self._stops.has_stopped:
                # The engine may be further, and the result must not depend on that.
                self.cancel()
                tokens, reason = tokens[:count], "stop"
                break
        if reason and self._detokenizer and not self._stops.has_stopped:
            text += self._stops.add(self._detokenizer.finish()) + self._stops.finish()
        self.generated_tokens += len(tokens)
        self._finish_reason = reason
        return Generation(text, tokens, reason)
