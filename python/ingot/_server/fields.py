"""Reads the JSON of a request, so that nothing in it is ignored by accident."""

import json
import math
from typing import Any, TypeVar

from .errors import RequestError, bad_request, quoted

T = TypeVar("T")

_KINDS = {
    bool: "true or false",
    dict: "an object",
    float: "a number",
    int: "a whole number",
    list: "an array",
    str: "a string",
}


def checked_text(text: str, name: str) -> str:
    """JSON can spell half of a surrogate pair, which is no character."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise bad_request(f"'{name}' is not valid Unicode", name) from None
    return text


class Fields:
    """An object, whose fields are each taken once. A null counts as absent."""

    def __init__(self, value: object, path: str = "") -> None:
        if not isinstance(value, dict):
            raise bad_request(f"{quoted(path) if path else 'the body'} must be an object")
        self._left = {name: each for name, each in value.items() if each is not None}
        self._prefix = f"{path}." if path else ""

    @classmethod
    def parse(cls, body: bytes | bytearray) -> "Fields":
        try:
            return cls(json.loads(body))
        except (ValueError, RecursionError) as error:
            raise bad_request(f"the body is not valid JSON: {error}") from None

    def __contains__(self, name: str) -> bool:
        return name in self._left

    def has(self, name: str, kind: type) -> bool:
        return type(self._left.get(name)) is kind

    def error(self, name: str, complaint: str) -> RequestError:
        path = self._prefix + name[:100]
        return bad_request(f"'{path}' {complaint}", path)

    def any(self, name: str) -> Any:
        if name not in self._left:
            raise self.error(name, "is missing")
        return self._left.pop(name)

    def required(self, name: str, kind: type[T]) -> T:
        value = self.any(name)
        if type(value) is not kind and (kind, type(value)) != (float, int):
            raise self.error(name, f"must be {_KINDS[kind]}")
        if isinstance(value, str):
            checked_text(value, self._prefix + name)
        return value

    def optional(self, name: str, kind: type[T], default: T) -> T:
        return self.required(name, kind) if name in self else default

    def number(self, name: str, kind: type, least: float, most: float = math.inf) -> Any:
        """None if it is absent."""
        if name not in self:
            return None
        value: float = self.required(name, kind)
        if not least <= value <= most or value == math.inf:
            bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            raise self.error(name, f"must be {bounds}, not {quoted(value)}")
        return value

    def within(self, name: str) -> "Fields":
        return Fields(self._left.pop(name, {}), self._prefix + name)

    def each(self, name: str, most: int) -> list["Fields"]:
        items = self.required(name, list)
        if len(items) > most:
            raise self.error(name, f"has {len(items)} entries, and may have {most}")
        return [Fields(item, f"{self._prefix}{name}[{i}]") for i, item in enumerate(items)]

    def ignore(self, *names: str) -> None:
        """For fields that cannot change the answer."""
        for name in names:
            self._left.pop(name, None)

    def allow_only(self, neutral: dict[str, list[object]]) -> None:
        """For unsupported fields, with the values at which they ask for nothing."""
        for name in [name for name in neutral if name in self]:
            if self._left[name] in neutral[name]:
                del self._left[name]

    def finish(self) -> None:
        for name in self._left:
            error = self.error(name, "is not supported")
            raise RequestError(400, error.message, "unsupported_parameter", error.param)
