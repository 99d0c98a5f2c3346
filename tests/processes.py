"""Starts a compile in the background, and finds the processes that it starts in turn."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

from tests.command import COMMAND, DEADLINE_SECONDS


def wait_until(condition, seconds=DEADLINE_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)


class Background:
    """The command, as leader of a session: it and its descendants are the only members."""

    def __init__(self, ingot, *arguments):
        self.process = subprocess.Popen(
            [str(word) for word in (COMMAND, *arguments)],
            cwd=ingot.folder,
            env=ingot.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A shell starts its background jobs with SIGINT ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        for descendant in self.descendants():
            self.signal(descendant, signal.SIGKILL)
        self.process.__exit__(None, None, None)

    def _is_live_descendant(self, pid):
        try:
            state, _, _, session, *_ = (
                Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            )
        except OSError:
            return False
        return state != b"Z" and int(session) == self.process.pid != pid

    def descendants(self):
        pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
        return [pid for pid in pids if self._is_live_descendant(pid)]

    def signal(self, descendant, number):
        with contextlib.suppress(ProcessLookupError):
            if self._is_live_descendant(descendant):
                os.kill(descendant, number)

    def finish(self):
        """Waits for the command, and checks that it leaves no process behind."""
        stdout, stderr = self.process.communicate(timeout=DEADLINE_SECONDS)
        wait_until(lambda: not self.descendants(), seconds=30)
        return subprocess.CompletedProcess(
            self.process.args, self.process.returncode, stdout, stderr
        )
