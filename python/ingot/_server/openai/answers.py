"""Writes what OpenAI's endpoints answer."""

import base64
import secrets
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..http.responses import to_event, to_json
from .requests import GenerationRequest

if TYPE_CHECKING:
    from ..models.choices import Choices

Object = dict[str, Any]


def _choice(index: int, content: Object, finish_reason: str | None = None) -> Object:
    return {"index": index, **content, "logprobs": None, "finish_reason": finish_reason}


def _usage(choices: "Choices") -> Object:
    prompt, cached, generated = choices.count_tokens()
    return {
        "prompt_tokens": prompt,
        "completion_tokens": generated,
        "total_tokens": prompt + generated,
        "prompt_tokens_details": {"cached_tokens": cached},
    }


class CompletionAnswer:
    id_prefix = "cmpl"
    whole_kind = chunk_kind = "text_completion"

    def __init__(self, request: GenerationRequest, choices: "Choices") -> None:
        self._request = request
        self._choices = choices
        self._head = {
            "id": f"{self.id_prefix}-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": request.model,
        }

    async def whole(self) -> bytes:
        choices = [
            _choice(index, self._whole_content(each.text), each.finish_reason)
            for index, each in enumerate(await self._choices.whole())
        ]
        usage = _usage(self._choices)
        return to_json(
            {**self._head, "object": self.whole_kind, "choices": choices, "usage": usage}
        )

    async def events(self) -> AsyncIterator[bytes]:
        for choice in self._openings():
            yield self._chunk([choice])
        async for index, piece in self._choices.pieces():
            if piece.text or piece.finish_reason:
                content = self._chunk_content(piece.text)
                yield self._chunk([_choice(index, content, piece.finish_reason)])
        if self._request.streams_usage:
            yield self._chunk([], _usage(self._choices))
        yield b"data: [DONE]\n\n"

    def _chunk(self, choices: list[Object], usage: Object | None = None) -> bytes:
        return to_event(
            {**self._head, "object": self.chunk_kind, "choices": choices, "usage": usage}
        )

    def _openings(self) -> list[Object]:
        return []

    def _whole_content(self, text: str) -> Object:
        return {"text": text}

    def _chunk_content(self, text: str) -> Object:
        return {"text": text}


class ChatAnswer(CompletionAnswer):
    id_prefix = "chatcmpl"
    whole_kind = "chat.completion"
    chunk_kind = "chat.completion.chunk"

    def _openings(self) -> list[Object]:
        opening = {"delta": {"role": "assistant", "content": ""}}
        return [_choice(index, opening) for index in range(self._request.n)]

    def _whole_content(self, text: str) -> Object:
        return {"message": {"role": "assistant", "content": text, "refusal": None}}

    def _chunk_content(self, text: str) -> Object:
        return {"delta": {"content": text} if text else {}}


def write_embeddings(
    model: str, vectors: NDArray[np.float32], tokens: int, is_base64: bool
) -> bytes:
    data = [
        {
            "object": "embedding",
            "index": index,
            "embedding": base64.b64encode(row.data).decode() if is_base64 else row.tolist(),
        }
        for index, row in enumerate(vectors)
    ]
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return to_json({"object": "list", "data": data, "model": model, "usage": usage})
