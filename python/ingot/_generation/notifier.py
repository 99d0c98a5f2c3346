"""Calls each request's `notify` from one thread, so that the engine's never waits for the GIL."""

import itertools
import threading
import weakref
from collections.abc import Callable

from .. import _native


class Notifier:
    def __init__(self, engine: _native.Generator) -> None:
        self._engine = engine
        self._tags = itertools.count(1)
        self._listeners: weakref.WeakValueDictionary[int, Callable[[], object]]
        self._listeners = weakref.WeakValueDictionary()

    def add(self, listener: Callable[[], object]) -> int:
        """Returns the tag for a request, whose news reach `listener` as long as that lives."""
        tag = next(self._tags)
        self._listeners[tag] = listener
        if tag == 1:
            threading.Thread(target=self._serve, name="ingot-notifier", daemon=True).start()
        return tag

    def _serve(self) -> None:
        while tags := self._engine.poll():
            for tag in tags:
                self._notify(tag)

    def _notify(self, tag: int) -> None:
        try:
            if listener := self._listeners.get(tag):
                listener()
        except Exception:
            import logging

            logging.getLogger("ingot").exception("a request's notify() has failed")
