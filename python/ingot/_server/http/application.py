"""The way of every request: check who calls, read the body, route, answer, and count.

A handler raises its errors, and is cancelled if the client leaves. In `request.state` it finds the
`body`, names the `model` for the metrics, and clears `is_repeatable` if it changes states.
"""

import asyncio
import logging
import time
import traceback

from starlette.exceptions import HTTPException
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from ..._errors import Error
from .. import metrics
from ..errors import RequestError, from_ingot, quoted
from ..offload import Offload
from ..options import Options
from ..pacing import take_turn
from .access import HEALTH_PATHS, KeyHolders, LocalPrograms
from .bodies import BodyReader, Budget, ClientLeftError, Share
from .responses import error_object, error_response, to_event

# As in nginx's logs. No client sees it.
_CLIENT_LEFT = 499

_log = logging.getLogger("ingot")


def _as_request_error(error: BaseException, scope: Scope) -> RequestError:
    if isinstance(error, RequestError):
        return error
    if isinstance(error, Error):
        return from_ingot(error)
    if isinstance(error, HTTPException):
        message = f"{error.detail.lower()}: {scope['method']} {quoted(scope['path'])}"
        return RequestError(error.status_code, message)
    if isinstance(error, asyncio.CancelledError):
        return RequestError(503, "the server is shutting down")
    # The exception's text might quote a prompt.
    frames = "".join(traceback.format_tb(error.__traceback__))
    _log.error("a request failed with %s:\n%s", type(error).__name__, frames)
    return RequestError(500, f"the server failed with {type(error).__name__}; its log has more")


class _Exchange:
    """One request and its response."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, budget: Budget) -> None:
        self.scope = scope
        self.share = Share(budget)
        self.status: int | None = None
        self._receive = receive
        self._send = send
        self._is_stream = False
        self._is_over = False
        self._has_left = False

    async def route(self, router: Router) -> None:
        task = asyncio.current_task()
        assert task is not None

        async def watch() -> None:
            await self._receive()  # The body has been read, so this waits for the end.
            if not self._is_over:
                self._has_left = True
                task.cancel()

        watcher = asyncio.create_task(watch())
        try:
            await router(self.scope, self._receive, self._send_counted)
        finally:
            watcher.cancel()

    async def fail(self, cause: BaseException) -> None:
        if self._has_left or isinstance(cause, ClientLeftError):
            self.status = _CLIENT_LEFT
            return
        error, path = _as_request_error(cause, self.scope), self.scope["path"]
        has_begun, self.status = self.status is not None, error.status
        if not has_begun:
            await error_response(error, path)(self.scope, self._receive, self._send)
        elif self._is_stream:
            event = to_event(error_object(error, path))
            await self._send({"type": "http.response.body", "body": event})

    async def _send_counted(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            length = dict(message["headers"]).get(b"content-length")
            self.share.grow_for_response(int(length or 0), self.scope["state"]["is_repeatable"])
            self._is_stream = length is None
            self.status = message["status"]
        await self._send(message)
        if message["type"] == "http.response.body":
            self._is_over = not message.get("more_body")
            if not self._is_over:
                await asyncio.sleep(0)  # Sending to a quick reader never waits by itself.


class Application:
    def __init__(
        self,
        routes: list[Route],
        access: KeyHolders | LocalPrograms,
        options: Options,
        offload: Offload,
    ) -> None:
        self._router = Router(routes, redirect_slashes=False)
        self._access = access
        self._bodies = BodyReader(options, offload)
        self._budget = Budget(options.max_body)
        self._logs_requests = options.log_requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.monotonic()
        scope["app"] = self  # The router then raises its errors, and leaves their form to us.
        scope["state"] |= {"model": "", "is_repeatable": True}
        exchange = _Exchange(scope, receive, send, self._budget)
        try:
            if scope["path"] not in HEALTH_PATHS:
                await take_turn()
            headers = dict(scope["headers"])
            self._access.check(scope["path"], headers)
            scope["state"]["body"] = await self._bodies.read(headers, receive, exchange.share)
            await exchange.route(self._router)
        except (Exception, asyncio.CancelledError) as error:
            await exchange.fail(error)
            # An error that has crossed a future is in a cycle with the frames that hold the body.
            error.__traceback__ = None
        finally:
            scope["state"].pop("body", None)  # An idle connection keeps its last scope.
            exchange.share.set(0)
            self._count(scope, exchange.status, time.monotonic() - start)

    def _count(self, scope: Scope, status: int | None, seconds: float) -> None:
        model = scope["state"]["model"]
        route = scope["endpoint"].__name__ if "endpoint" in scope else ""
        metrics.REQUESTS.labels(model, route, status).inc()
        metrics.REQUEST_SECONDS.labels(model, route).observe(seconds)
        if self._logs_requests:
            path = quoted(scope["path"])
            _log.info("%s %s %s %.1f ms", scope["method"], path, status, 1e3 * seconds)
