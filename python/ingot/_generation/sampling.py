"""The settings of one request, and their defaults."""

import numbers
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from .._errors import BadInputError
from .._types import whole_number
from .prompts import checked_tokens


class Settings(TypedDict, total=False):
    """The keywords of `generate`, `stream` and `submit`. None is the same as leaving one out."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    repetition_penalty: float | None
    seed: int | None
    stop: str | Sequence[str | int] | None
    ignore_eos: bool | None


class Sampling(NamedTuple):
    """As ingot_request_options has them, which checks the ranges."""

    max_tokens: int
    temperature: float
    top_k: int
    top_p: float
    presence_penalty: float
    frequency_penalty: float
    repetition_penalty: float
    seed: int
    ignore_eos: int
    stop_tokens: list[int]
    stop_strings: list[str]


def model_defaults(generation_config: Mapping[str, Any]) -> dict[str, Any]:
    """What transformers would use of a generation_config.json."""
    defaults: dict[str, Any] = {"repetition_penalty": 1}
    if generation_config.get("do_sample"):
        defaults |= {"temperature": 1, "top_k": 50, "top_p": 1}
    defaults = {name: generation_config.get(name, value) for name, value in defaults.items()}
    if defaults.get("top_k") == -1:  # That is how vLLM switches it off.
        defaults["top_k"] = 0
    return defaults


def choose_sampling(settings: Settings, defaults: Mapping[str, Any], vocabulary: int) -> Sampling:
    if unknown := settings.keys() - Settings.__annotations__.keys():
        known = ", ".join(Settings.__annotations__)
        raise TypeError(f"there is no setting {min(unknown)!r}; the settings are {known}")
    given = _without_none(settings)
    if "temperature" not in given:
        asks_for_sampling = bool(given.keys() & {"top_k", "top_p", "seed"})
        given = {"temperature": int(asks_for_sampling)} | _without_none(defaults) | given

    stops = _stops(given.get("stop", []))
    sampling = Sampling(
        max_tokens=whole_number("max_tokens", given.get("max_tokens", sys.maxsize), least=1),
        temperature=_number(given, "temperature", 0),
        top_k=whole_number("top_k", given.get("top_k", 0)),
        # In C a zero would switch it off. Here it keeps only the likeliest token.
        top_p=_number(given, "top_p", 1) or sys.float_info.min,
        presence_penalty=_number(given, "presence_penalty", 0),
        frequency_penalty=_number(given, "frequency_penalty", 0),
        repetition_penalty=_number(given, "repetition_penalty", 1),
        seed=_seed(given.get("seed")),
        ignore_eos=int(bool(given.get("ignore_eos"))),
        stop_tokens=checked_tokens(
            "stop", [s for s in stops if not isinstance(s, str)], vocabulary
        ),
        stop_strings=[stop for stop in stops if isinstance(stop, str)],
    )
    if sampling.repetition_penalty == 0:
        raise BadInputError("repetition_penalty is a number above 0, not 0")
    return sampling


def _without_none(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _number(given: Mapping[str, Any], name: str, default: float) -> float:
    value = given.get(name, default)
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if is_number and abs(value) < 2**1000:
        return float(value)
    raise BadInputError(f"{name} takes a finite number, not {value!r}")


def _seed(seed: object) -> int:
    if seed is None:
        return int.from_bytes(os.urandom(8), "little")
    return whole_number("seed", seed, least=-(2**63), most=2**64 - 1) % 2**64


def _stops(stop: object) -> list[Any]:
    stops = [stop] if isinstance(stop, str) else stop
    if not isinstance(stops, list | tuple) or "" in stops:
        raise BadInputError("stop takes a text that is not empty, or a list of those and token ids")
    return list(stops)
