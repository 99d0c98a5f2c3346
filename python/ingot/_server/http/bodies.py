"""Reads the body of a request within limits on its size, its time, and the memory of all bodies."""

import asyncio
import time
import zlib

from starlette.types import Receive

from .. import metrics
from ..errors import RequestError, bad_request, overloaded, quoted
from ..offload import Offload
from ..options import Options
from .access import Headers

# A client earns a second for each such amount that it sends.
_LEAST_BYTES_A_SECOND = 64 << 10
# The limit on connections bounds bodies of this size, so large ones never crowd them out.
_SMALL_BYTES = 64 << 10
_LARGE_BODIES = 8
_WINDOW_BITS = {b"gzip": 16 + zlib.MAX_WBITS, b"deflate": zlib.MAX_WBITS}
_INFLATED_PIECE_BYTES = 1 << 20


class ClientLeftError(Exception):
    pass


class Budget:
    """The memory of all bodies, from the first byte of a request to the last of its response."""

    def __init__(self, max_body: int) -> None:
        self.limit = _LARGE_BODIES * max_body
        self.used = 0
        metrics.BUFFERED_BYTES.set_function(lambda: self.used)


class Share:
    """One request's part of the budget."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._bytes = 0

    def grow_to(self, size: int) -> None:
        if size > _SMALL_BYTES and self._budget.used + size - self._bytes > self._budget.limit:
            raise overloaded("the server holds as many large bodies as it may")
        self.set(size)

    def grow_for_response(self, size: int, is_repeatable: bool) -> None:
        """One response may pass the limit, since it could otherwise never be had."""
        if is_repeatable and size > _SMALL_BYTES and self._budget.used > self._budget.limit:
            raise overloaded("the server holds as many large bodies as it may")
        self.set(self._bytes + size)

    def set(self, size: int) -> None:
        counted = size if size > _SMALL_BYTES else 0
        self._budget.used += counted - self._bytes
        self._bytes = counted


class BodyReader:
    def __init__(self, options: Options, offload: Offload) -> None:
        self._max_body = options.max_body
        self._timeout = options.client_timeout
        self._offload = offload

    async def read(self, headers: Headers, receive: Receive, share: Share) -> bytearray:
        encoding = headers.get(b"content-encoding", b"identity").lower()
        if encoding != b"identity" and encoding not in _WINDOW_BITS:
            name = quoted(encoding.decode("latin-1"))
            raise RequestError(415, f"the encoding {name} is not supported; use gzip or deflate")
        self._check_size(int(headers.get(b"content-length", 0)))
        body = await self._receive(receive, share)
        if encoding == b"identity":
            return body
        try:
            return await self._inflate(body, _WINDOW_BITS[encoding], share)
        except zlib.error as error:
            raise bad_request(f"the body is not valid {encoding.decode()}: {error}") from None

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            message = f"the body is larger than {self._max_body} bytes, the server's --max-body"
            raise RequestError(413, message, "request_too_large")

    async def _receive(self, receive: Receive, share: Share) -> bytearray:
        body = bytearray()
        start = time.monotonic()
        while True:
            earned = len(body) / _LEAST_BYTES_A_SECOND - (time.monotonic() - start)
            try:
                message = await asyncio.wait_for(receive(), self._timeout + min(earned, 0))
            except asyncio.TimeoutError:
                raise RequestError(408, "the body did not arrive in time") from None
            if message["type"] == "http.disconnect":
                raise ClientLeftError
            size = len(body) + len(message["body"])
            self._check_size(size)
            share.grow_to(size)
            body += message["body"]
            if not message["more_body"]:
                return body

    async def _inflate(self, packed: bytearray, window_bits: int, share: Share) -> bytearray:
        stream = zlib.decompressobj(window_bits)
        body = bytearray()
        for start in range(0, len(packed), _INFLATED_PIECE_BYTES):
            rest = bytes(packed[start : start + _INFLATED_PIECE_BYTES])
            while rest and not stream.unused_data:
                body += await self._offload.in_thread(
                    stream.decompress, rest, _INFLATED_PIECE_BYTES
                )
                self._check_size(len(body))
                share.grow_to(len(packed) + len(body))
                rest = stream.unconsumed_tail
        if not stream.eof or stream.unused_data:
            raise zlib.error("it is cut short, or has more after its end")
        return body
