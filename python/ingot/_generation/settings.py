"""The JSON files that a bundle keeps from the model's folder."""

import json
from collections.abc import Mapping
from typing import Any

from .._errors import BadInputError


def read_settings(files: Mapping[str, bytes], name: str) -> dict[str, Any]:
    """Empty if the bundle has no such file."""
    try:
        settings = json.loads(files.get(name, b"{}"))
    except ValueError as error:
        raise BadInputError(f"the bundle's {name} is not JSON: {error}") from error
    if not isinstance(settings, dict):
        raise BadInputError(f"the bundle's {name} is not a JSON object")
    return settings


def _spelling(token: object) -> str | None:
    spelling = token.get("content") if isinstance(token, dict) else token
    return spelling if isinstance(spelling, str) else None


def _tokenizer_settings(files: Mapping[str, bytes]) -> dict[str, Any]:
    older = read_settings(files, "special_tokens_map.json")
    newer = read_settings(files, "tokenizer_config.json")
    return older | {name: value for name, value in newer.items() if value is not None}


def named_tokens(files: Mapping[str, bytes]) -> dict[str, str]:
    """Such as {"eos_token": "</s>"}."""
    settings = _tokenizer_settings(files)
    if isinstance(extra := settings.get("extra_special_tokens"), dict):
        settings |= extra
    return {
        name: spelling
        for name, value in settings.items()
        if name.endswith("_token") and (spelling := _spelling(value))
    }


def declared_special_tokens(files: Mapping[str, bytes]) -> set[str]:
    """Those that transformers treats as special, whatever tokenizer.json says of them."""
    settings = _tokenizer_settings(files)
    tokens = [*named_tokens(files).values()]
    tokens += [
        each for each in settings.get("added_tokens_decoder", {}).values() if each.get("special")
    ]
    for name in "additional_special_tokens", "extra_special_tokens":
        if isinstance(listed := settings.get(name), list):
            tokens += listed
    return {spelling for token in tokens if (spelling := _spelling(token))}


def chat_template(files: Mapping[str, bytes]) -> str | None:
    if "chat_template.jinja" in files:
        return files["chat_template.jinja"].decode(errors="replace")
    for name in "tokenizer_config.json", "chat_template.json":
        template = read_settings(files, name).get("chat_template")
        if isinstance(template, list):
            template = {each["name"]: each["template"] for each in template}.get("default")
        if isinstance(template, str):
            return template
    return None
