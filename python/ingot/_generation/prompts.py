"""The three forms of a prompt, and their checks."""

import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from .._errors import BadInputError

Message: TypeAlias = Mapping[str, Any]
Prompt: TypeAlias = str | Sequence[int] | Sequence[Message]


def items_of(prompt: object) -> list[Any]:
    if isinstance(prompt, Iterable) and not isinstance(prompt, bytes | bytearray | Mapping | set):
        return list(prompt)
    raise BadInputError(
        "a prompt is a text, a list of token ids or a list of messages, not "
        f"{type(prompt).__name__}"
    )


def checked_text(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadInputError("the prompt is not valid Unicode: it has a lone surrogate") from None
    return text


def checked_tokens(kind: str, items: list[Any], vocabulary: int) -> list[int]:
    try:
        if bool in set(map(type, items)):
            raise TypeError("one is a bool")
        tokens = list(map(operator.index, items))
    except TypeError as error:
        raise BadInputError(f"{kind} tokens are whole numbers, and {error}") from None
    for token in min(tokens, default=0), max(tokens, default=0):
        if not 0 <= token < vocabulary:
            raise BadInputError(
                f"the {kind} token {token} is outside the model's vocabulary of {vocabulary} tokens"
            )
    return tokens


def checked_messages(items: list[Any]) -> list[dict[str, Any]]:
    """A copy of plain JSON values, so that a template can reach no other object."""
    try:
        text = json.dumps(items, ensure_ascii=False, default=_as_dict)
        copy = json.loads(text)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInputError(f"messages hold only what JSON can: {error}") from None
    checked_text(text)
    return [_checked_message(number, message) for number, message in enumerate(copy)]


def _as_dict(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"one has a {type(value).__name__}")


def _checked_message(number: int, message: object) -> dict[str, Any]:
    if not (isinstance(message, dict) and isinstance(message.get("role"), str)):
        raise BadInputError(f"message {number} is not a dict with a 'role' that is a text")
    content = message.get("content")
    if isinstance(content, list) and all(map(_is_text_part, content)):
        content = "".join(part["text"] for part in content)
    if not (isinstance(content, str) or (content is None and message.get("tool_calls"))):
        raise BadInputError(f"the 'content' of message {number} is not a text or a list of texts")
    fields = message | {"content": content}
    return {name: value for name, value in fields.items() if value is not None}


def _is_text_part(part: object) -> bool:
    return (
        isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str)
    )
