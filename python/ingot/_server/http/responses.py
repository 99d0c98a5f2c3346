"""Responses, which go out in pieces so that a slow reader holds no second copy."""

import contextlib
import json
from collections.abc import AsyncIterator, Mapping, Sequence

from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ..errors import RequestError

_PIECE_BYTES = 256 << 10
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}

Part = bytes | memoryview


def to_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def to_event(value: object) -> bytes:
    return b"data: " + to_json(value) + b"\n\n"


class PartsResponse(Response):
    """Its body is the parts, one after another."""

    def __init__(
        self,
        parts: Sequence[Part],
        media_type: str = "application/json",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        size = sum(map(len, parts))
        super().__init__(None, 200, {"content-length": str(size), **(headers or {})}, media_type)
        self._parts = [b"".join(parts)] if size <= _PIECE_BYTES else parts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        pieces = [
            memoryview(part)[start : start + _PIECE_BYTES]
            for part in self._parts
            for start in range(0, len(part), _PIECE_BYTES)
        ]
        for number, piece in enumerate(pieces, 1):
            more = number < len(pieces)
            await send({"type": "http.response.body", "body": bytes(piece), "more_body": more})


class EventStream(StreamingResponse):
    """Server-sent events. `held` is closed when they end, for whatever reason."""

    def __init__(self, events: AsyncIterator[bytes], held: contextlib.ExitStack) -> None:
        super().__init__(events, 200, {"cache-control": "no-cache"}, "text/event-stream")
        self._held = held

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._held:
            await self.stream_response(send)


def error_object(error: RequestError, path: str) -> object:
    """In the form of the protocol to which the path belongs."""
    if path == "/v2" or path.startswith("/v2/"):
        return {"error": error.message}
    usual = "invalid_request_error" if error.status < 500 else "server_error"
    kind = _ERROR_TYPES.get(error.status, usual)
    return {
        "error": {"message": error.message, "type": kind, "param": error.param, "code": error.code}
    }


def error_response(error: RequestError, path: str) -> Response:
    headers = {
        401: {"www-authenticate": "Bearer"},
        408: {"connection": "close"},
        429: {"retry-after": "1"},
        503: {"retry-after": "1"},
    }
    body = to_json(error_object(error, path))
    return Response(body, error.status, headers.get(error.status), "application/json")
