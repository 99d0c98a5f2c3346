"""Reads the bodies of OpenAI's requests. A field that is not read here is refused by name."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..fields import Fields, checked_text
from ..models.prompts import Messages, Prompt, TokenIds

_MOST_INPUTS = 2048
_MOST_MESSAGES = 4096
_MOST_TOKEN_IDS = 1 << 21
_MOST_STOPS = 16
_MOST_STOP_CHARACTERS = 1024
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}

_HINTS = (
    "metadata",
    "parallel_tool_calls",
    "prediction",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "store",
    "user",
)
_NEUTRAL_IN_COMPLETIONS: dict[str, list[object]] = {
    "echo": [False],
    "logit_bias": [{}],
    "min_p": [0],
    "suffix": [""],
}
_NEUTRAL_IN_CHAT: dict[str, list[object]] = {
    "function_call": ["none", "auto"],
    "functions": [[]],
    "logit_bias": [{}],
    "logprobs": [False],
    "min_p": [0],
    "modalities": [["text"]],
    "response_format": [{"type": "text"}],
    "tool_choice": ["none", "auto"],
    "tools": [[]],
    "top_logprobs": [0],
}


@dataclass(frozen=True)
class GenerationRequest:
    model: str
    prompts: list[Prompt]
    n: int
    sampling: dict[str, Any]
    streams: bool
    streams_usage: bool


@dataclass(frozen=True)
class EmbeddingRequest:
    model: str
    inputs: list[str | TokenIds]
    is_base64: bool
    dimensions: int | None


def _read_stops(fields: Fields) -> list[str] | None:
    if "stop" not in fields:
        return None
    given = fields.any("stop")
    stops = given if isinstance(given, list) else [given]
    if len(stops) > _MOST_STOPS or not all(
        isinstance(stop, str) and len(stop) <= _MOST_STOP_CHARACTERS for stop in stops
    ):
        limits = f"at most {_MOST_STOPS} strings, of at most {_MOST_STOP_CHARACTERS} characters"
        raise fields.error("stop", f"must be {limits}")
    return [checked_text(stop, "stop") for stop in stops if stop] or None


def read_sampling(fields: Fields) -> dict[str, Any]:
    """The keywords of `Generator.submit` that are given. The last three are not OpenAI's."""
    sampling = {
        "max_tokens": fields.number("max_tokens", int, 1, 2**31 - 1),
        "temperature": fields.number("temperature", float, 0, 2),
        "top_p": fields.number("top_p", float, 0, 1),
        "presence_penalty": fields.number("presence_penalty", float, -2, 2),
        "frequency_penalty": fields.number("frequency_penalty", float, -2, 2),
        "seed": fields.number("seed", int, -(2**63), 2**64 - 1),
        "stop": _read_stops(fields),
        "top_k": fields.number("top_k", int, -1, 2**31 - 1),
        "repetition_penalty": fields.number("repetition_penalty", float, 0.01, 100),
        "ignore_eos": fields.optional("ignore_eos", bool, False),
    }
    if sampling["top_k"] == -1:
        sampling["top_k"] = 0
    return {name: value for name, value in sampling.items() if value is not None}


def _read_inputs(fields: Fields, name: str) -> list[str | TokenIds]:
    given = fields.any(name)
    is_many = isinstance(given, list) and given and isinstance(given[0], str | list)
    items = given if is_many else [given]
    if len(items) > _MOST_INPUTS:
        raise fields.error(name, f"has {len(items)} entries, and may have {_MOST_INPUTS}")
    if all(isinstance(item, str) for item in items):
        return [checked_text(item, name) for item in items]
    if not all(isinstance(item, list) and set(map(type, item)) == {int} for item in items):
        raise fields.error(name, "must be a string, an array of token ids, or an array of either")
    if sum(map(len, items)) > _MOST_TOKEN_IDS:
        raise fields.error(name, f"may have {_MOST_TOKEN_IDS} token ids in all")
    if not all(min(item) >= 0 and max(item) < 2**31 for item in items):
        raise fields.error(name, "has a token id outside the vocabulary")
    return [np.array(item, np.int64) for item in items]


def _read_part(part: Fields) -> str:
    if part.required("type", str) != "text":
        raise part.error("type", "must be 'text', since the model reads nothing else")
    text = part.required("text", str)
    part.finish()
    return text


def _read_message(fields: Fields) -> dict[str, str]:
    role = fields.required("role", str)
    if role not in _ROLES:
        raise fields.error("role", f"must be one of {', '.join(_ROLES)}")
    message = {"role": _ROLES[role]}
    if "name" in fields:
        message["name"] = fields.required("name", str)
    fields.allow_only({"annotations": [[]], "tool_calls": [[]]})
    if fields.has("content", list):
        message["content"] = "".join(map(_read_part, fields.each("content", _MOST_MESSAGES)))
    elif "tool_calls" not in fields:
        message["content"] = fields.required("content", str)
    fields.finish()
    return message


def _finish_generation(
    fields: Fields, prompts: list[Prompt], defaults: dict[str, Any]
) -> GenerationRequest:
    stream_options = fields.within("stream_options")
    request = GenerationRequest(
        model=fields.required("model", str),
        prompts=prompts,
        n=fields.number("n", int, 1, 128) or 1,
        sampling={"temperature": 1.0} | defaults | read_sampling(fields),
        streams=fields.optional("stream", bool, False),
        streams_usage=stream_options.optional("include_usage", bool, False),
    )
    stream_options.ignore("include_obfuscation")
    stream_options.finish()
    fields.ignore(*_HINTS)
    fields.allow_only({"best_of": [request.n]})
    fields.finish()
    return request


def read_completion(body: bytearray) -> GenerationRequest:
    fields = Fields.parse(body)
    fields.allow_only(_NEUTRAL_IN_COMPLETIONS)
    return _finish_generation(fields, [*_read_inputs(fields, "prompt")], {"max_tokens": 16})


def read_chat(body: bytearray) -> GenerationRequest:
    fields = Fields.parse(body)
    fields.allow_only(_NEUTRAL_IN_CHAT)
    messages: Messages = [_read_message(each) for each in fields.each("messages", _MOST_MESSAGES)]
    if not messages:
        raise fields.error("messages", "is empty")
    most = fields.number("max_completion_tokens", int, 1, 2**31 - 1)
    if most is None:
        return _finish_generation(fields, [messages], {})
    fields.ignore("max_tokens")  # The older name gives way.
    return _finish_generation(fields, [messages], {"max_tokens": most})


def read_embedding(body: bytearray) -> EmbeddingRequest:
    fields = Fields.parse(body)
    encoding = fields.optional("encoding_format", str, "float")
    if encoding not in ("float", "base64"):
        raise fields.error("encoding_format", "must be 'float' or 'base64'")
    request = EmbeddingRequest(
        model=fields.required("model", str),
        inputs=_read_inputs(fields, "input"),
        is_base64=encoding == "base64",
        dimensions=fields.number("dimensions", int, 1),
    )
    if not all(map(len, request.inputs)):
        raise fields.error("input", "has an empty string")
    fields.ignore("user")
    fields.finish()
    return request
