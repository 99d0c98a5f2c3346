"""Starts a compile in the background, and finds the processes that it starts in turn."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

from tests.support.command import COMMAND, DEADLINE_SECONDS


def wait_until(condition, seconds=DEADLINE_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)


def _session_of(pid):
    """None if the process has ended."""
    try:
        state, _, _, session, *_ = (
            Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        )
    except OSError:
        return None
    return None if state == b"Z" else int(session)


def session_members(leader):
    """The ids of the live processes of a session."""
    pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    return [pid for pid in pids if _session_of(pid) == leader]


def listening_addresses(pid):
    """The host, as the kernel spells it, and the port of each TCP socket that it listens on."""
    own = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        # The process runs on, and may close a file once it is listed.
        with contextlib.suppress(FileNotFoundError):
            own.add(str(link.readlink()))
    tables = Path(f"/proc/{pid}/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()]
    listening = [
        row[1].split(":") for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own
    ]
    return [(host, int(port, 16)) for host, port in listening]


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

    def descendants(self):
        return [pid for pid in session_members(self.process.pid) if pid != self.process.pid]

    def signal(self, descendant, number):
        with contextlib.suppress(ProcessLookupError):
            if _session_of(descendant) == self.process.pid:
                os.kill(descendant, number)

    def finish(self):
        """Waits for the command, and checks that it leaves no process behind."""
        stdout, stderr = self.process.communicate(timeout=DEADLINE_SECONDS)
        wait_until(lambda: not self.descendants(), seconds=30)
        return subprocess.CompletedProcess(
            self.process.args, self.process.returncode, stdout, stderr
        )
