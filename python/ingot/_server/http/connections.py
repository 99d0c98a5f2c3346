"""Bounds the connections in number, and in how long they may keep the server waiting.

uvicorn does neither: it waits without end for a request's head, and for a client to read.
"""

import asyncio
import time
from typing import Any, ClassVar

from uvicorn.protocols.http.h11_impl import H11Protocol

from .. import metrics


class Connection(H11Protocol):
    most: ClassVar[int]

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # What the kernel has no room for then pauses the response.
        transport.set_write_buffer_limits(high=1)
        self._restart_wait()
        self._timer = self.loop.call_later(self.timeout_keep_alive, self._check)
        metrics.CONNECTIONS.inc()
        if len(self.connections) > self.most:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        metrics.CONNECTIONS.dec()
        self._timer.cancel()
        # After an error uvicorn would keep its timer, and leave the transport in a cycle.
        super().connection_lost(None)

    def on_response_complete(self) -> None:
        self._restart_wait()
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._restart_wait()
        super().pause_writing()

    def _restart_wait(self) -> None:
        self._since = time.monotonic()

    def _is_clients_turn(self) -> bool:
        """To send a head or to read. A body has its own deadline, which gets an answer."""
        return self.cycle is None or self.cycle.response_complete or self.flow.write_paused

    def _check(self) -> None:
        waited = time.monotonic() - self._since if self._is_clients_turn() else 0
        if waited >= self.timeout_keep_alive:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(self.timeout_keep_alive - waited, self._check)

    def _make_room(self) -> None:
        """Drops the one that has stalled longest, so that such clients cannot lock others out."""
        others: Any = self.connections
        stalled = [each for each in others if each._is_clients_turn() or each.cycle.more_body]
        oldest = min(stalled, key=lambda each: each._since)
        others.discard(oldest)
        oldest.transport.abort()
