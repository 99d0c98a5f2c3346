"""The routes under /v1."""

import contextlib
from collections.abc import Callable

import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..errors import bad_request
from ..http.responses import EventStream, PartsResponse, to_json
from ..models.choices import Choices
from ..models.encoder import Encoder, Text
from ..models.loaded import Decoder, Predictor
from ..models.pooling import Vectors
from ..models.prompts import TokenIds
from ..models.served import Models, ServedModel
from ..offload import Offload
from . import requests
from .answers import ChatAnswer, CompletionAnswer, write_embeddings

# Tokenizing this many characters takes less time than handing them to a thread.
_MOST_INLINE_CHARACTERS = 2048
# A request queues this many texts at a time, so that others get their turn in between.
_TEXTS_A_TURN = 128


def _description(model: ServedModel) -> dict[str, object]:
    return {"id": model.name, "object": "model", "created": model.created, "owned_by": "ingot"}


class OpenAiEndpoints:
    def __init__(self, models: Models, offload: Offload) -> None:
        self._models = models
        self._offload = offload

    def routes(self) -> list[Route]:
        return [
            Route("/v1/embeddings", self.embeddings, methods=["POST"]),
            Route("/v1/chat/completions", self.chat, methods=["POST"]),
            Route("/v1/completions", self.completions, methods=["POST"]),
            Route("/v1/models", self.models),
            Route("/v1/models/{name:path}", self.model),
        ]

    async def models(self, request: Request) -> Response:
        data = [_description(model) for model in self._models.values()]
        return PartsResponse([to_json({"object": "list", "data": data})])

    async def model(self, request: Request) -> Response:
        return PartsResponse([to_json(_description(self._models[request.path_params["name"]]))])

    async def completions(self, request: Request) -> Response:
        return await self._generate(request, requests.read_completion, CompletionAnswer)

    async def chat(self, request: Request) -> Response:
        return await self._generate(request, requests.read_chat, ChatAnswer)

    async def embeddings(self, request: Request) -> Response:
        body = request.state.body
        asked = await self._offload.for_json(len(body), requests.read_embedding, body)
        with self._find(request, asked.model).admit() as loaded:
            if not isinstance(loaded, Predictor) or loaded.encoder is None:
                why = "it generates" if isinstance(loaded, Decoder) else loaded.why_no_embeddings
                raise bad_request(f"model '{asked.model}' gives no embeddings: {why}", "model")
            texts = await self._tokenize(loaded.encoder, asked.inputs)
            vectors = await self._embed(loaded, loaded.encoder, texts)
        if asked.dimensions not in (None, vectors.shape[1]):
            message = f"'dimensions' is not supported, except for the model's {vectors.shape[1]}"
            raise bad_request(message, "dimensions")
        tokens = sum(len(text.ids) for text in texts)
        # Base64 takes a small part of the time that numbers do.
        size = vectors.size // 4 if asked.is_base64 else vectors.size * 8
        arguments = asked.model, vectors, tokens, asked.is_base64
        return PartsResponse([await self._offload.for_json(size, write_embeddings, *arguments)])

    def _find(self, request: Request, name: str) -> ServedModel:
        model = self._models[name]
        request.state.model = name
        return model

    async def _generate(
        self,
        request: Request,
        read: Callable[[bytearray], requests.GenerationRequest],
        answer_type: type[CompletionAnswer],
    ) -> Response:
        asked = await self._offload.for_json(len(request.state.body), read, request.state.body)
        model = self._find(request, asked.model)
        with contextlib.ExitStack() as held:
            loaded = held.enter_context(model.admit(len(asked.prompts) * asked.n))
            if not isinstance(loaded, Decoder):
                raise bad_request(f"model '{model.name}' does not generate text", "model")
            if not loaded.has_tokenizer:
                raise bad_request(f"model '{model.name}' has no tokenizer to give text", "model")
            choices = held.enter_context(Choices(model.name, loaded.generator))
            await self._offload.in_thread(choices.submit, asked.prompts, asked.n, asked.sampling)
            answer = answer_type(asked, choices)
            if asked.streams:
                return EventStream(answer.events(), held.pop_all())
            return PartsResponse([await answer.whole()])

    async def _tokenize(self, encoder: Encoder, inputs: list[str | TokenIds]) -> list[Text]:
        def tokenize() -> list[Text]:
            return [encoder.tokenize(each) for each in inputs]

        is_short = len(inputs) <= 16 and sum(map(len, inputs)) <= _MOST_INLINE_CHARACTERS
        return tokenize() if is_short else await self._offload.in_thread(tokenize)

    @staticmethod
    async def _embed(loaded: Predictor, encoder: Encoder, texts: list[Text]) -> Vectors:
        # Texts of like lengths need little padding.
        order = sorted(range(len(texts)), key=lambda i: len(texts[i].ids))
        vectors: dict[int, Vectors] = {}
        for start in range(0, len(order), _TEXTS_A_TURN):
            turn = order[start : start + _TEXTS_A_TURN]
            results = await loaded.batcher.run(encoder, [texts[i] for i in turn])
            vectors.update(zip(turn, results, strict=True))
        return np.array([vectors[i] for i in range(len(texts))])
