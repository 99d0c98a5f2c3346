"""Ends a text at a stop string, which may span any number of tokens."""

from collections.abc import Sequence


class StopStrings:
    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = stops
        self._held = ""
        self.has_stopped = False

    def add(self, text: str) -> str:
        """Returns what is now certain to precede any stop string, and holds the rest back."""
        text = self._held + text
        starts = [start for stop in self._stops if (start := text.find(stop)) >= 0]
        if starts:
            self.has_stopped, self._held = True, ""
            return text[: min(starts)]
        certain = min((_start_of_prefix(text, stop) for stop in self._stops), default=len(text))
        self._held = text[certain:]
        return text[:certain]

    def finish(self) -> str:
        return self._held


def _start_of_prefix(text: str, stop: str) -> int:
    """Of the longest end of `text` with which `stop` begins."""
    start = text.find(stop[0], max(len(text) - len(stop), 0))
    while start >= 0 and not stop.startswith(text[start:]):
        start = text.find(stop[0], start + 1)
    return len(text) if start < 0 else start
