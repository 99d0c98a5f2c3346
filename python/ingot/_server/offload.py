"""Keeps long work off the event loop, which must stay free to answer health checks."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from .errors import RequestError

T = TypeVar("T")

# Reading or writing this much JSON takes a millisecond or two.
_MOST_INLINE_BYTES = 32 << 10


def give_way_to_the_loop() -> None:
    """Lowers the priority of this thread, and of all that it starts.

    Models keep all cores busy. At an equal priority the event loop would fall behind under
    overload, just when it has to refuse requests and answer health checks.
    """
    os.nice(10)


def _start_helper() -> None:
    """The helper outlasts a signal to its process group, for the drain, but not the server."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    give_way_to_the_loop()
    server = multiprocessing.parent_process()
    assert server is not None

    def follow() -> None:
        server.join()
        os._exit(0)

    threading.Thread(target=follow, daemon=True).start()


def _new_helper() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_helper)


class Offload:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(2, "ingot-text")
        self._helper: ProcessPoolExecutor | None = None

    async def in_thread(self, function: Callable[..., T], *arguments: Any) -> T:
        """For work that lets go of the GIL, as tokenizers, zlib and Python's own code do."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    async def for_json(self, size: int, function: Callable[..., T], *arguments: Any) -> T:
        """`json` holds the GIL from start to end, so `size` bytes of it may need another process.

        What passes in and out must be a few large objects, since pickle holds the GIL too.
        """
        if size <= _MOST_INLINE_BYTES:
            return function(*arguments)
        helper = self._helper = self._helper or _new_helper()
        try:
            return await asyncio.get_running_loop().run_in_executor(helper, function, *arguments)
        except BrokenProcessPool:
            if self._helper is helper:
                self._helper = None
            raise RequestError(503, "the process that handles large JSON has died") from None

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        if self._helper is not None:
            self._helper.shutdown(cancel_futures=True)
