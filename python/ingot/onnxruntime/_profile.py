"""The trace of `enable_profiling`, which has the session's start and each run, but no nodes."""

import json
import os
import threading
import time


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}_{id(self):x}.json"
        self._events: list[dict[str, object]] = []

    def add(self, name: str, start_ns: int) -> None:
        """Records what has lasted from then until now."""
        self._events.append(
            {
                "cat": "Session",
                "pid": os.getpid(),
                "tid": threading.get_native_id(),
                "ts": (start_ns - self.start_ns) // 1000,
                "dur": (time.time_ns() - start_ns) // 1000,
                "ph": "X",
                "name": name,
                "args": {},
            }
        )

    def write(self) -> str:
        with open(self._path, "w") as file:
            json.dump(self._events, file)
        return self._path
