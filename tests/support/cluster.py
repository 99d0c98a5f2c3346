"""Jobs of several ranks to do harm to: supervised, or launched as a scheduler would."""

import contextlib
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

from tests.support.command import COMMAND
from tests.support.processes import session_members, wait_until

# Only turns a hang into a failure.
PATIENCE_SECONDS = 120


def wait_for(condition):
    wait_until(condition, PATIENCE_SECONDS)


def reserve_port():
    """A socket that keeps its port from all but a server that asks for that port."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return holder


class Process:
    """Leads a session, which holds all that it starts. Its output can be read while it runs."""

    def __init__(self, ingot, words, variables):
        self._stdout, self._stderr = ingot.new_path(".out"), ingot.new_path(".err")
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.popen = subprocess.Popen(
                [str(word) for word in words],
                cwd=ingot.folder,
                env=ingot.environment | {name: str(value) for name, value in variables.items()},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return self._stdout.read_text()

    @property
    def stderr(self):
        return self._stderr.read_text()

    @property
    def errors(self):
        return [line for line in self.stderr.splitlines() if line.startswith("ingot: error: ")]

    def is_running(self):
        return self.popen.poll() is None

    def session(self):
        return session_members(self.pid)

    def await_words(self, words):
        wait_for(lambda: words in self.stderr or not self.is_running())
        assert words in self.stderr, self.stderr

    def finish(self, status):
        """Checks how it exits, and that it leaves no process behind."""
        assert self.popen.wait(PATIENCE_SECONDS) == status, self.stderr
        wait_for(lambda: not self.session())
        return self

    def destroy(self):
        for pid in self.session():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.popen.wait()


class Job(contextlib.ExitStack):
    """One command for `size` ranks, and every process that is started for it."""

    def __init__(self, ingot, size, *arguments):
        super().__init__()
        self.ingot, self.size, self.command = ingot, size, (COMMAND, *arguments)
        self.port = self.enter_context(reserve_port()).getsockname()[1]
        self.supervisor = None
        self.ranks = {}

    def spawn(self, *words, **variables):
        process = Process(self.ingot, words, variables)
        self.callback(process.destroy)
        return process

    def supervise(self):
        self.supervisor = self.spawn(*self.command)
        return self.supervisor

    def outsider(self, rank, *flags, command=None, within=(), **variables):
        """Starts a process with plain variables, and does not count it among the ranks."""
        place = {"RANK": rank, "WORLD_SIZE": self.size}
        master = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": self.port}
        return self.spawn(*within, *(command or self.command), *flags, **place | master | variables)

    def launch(self, rank, *flags, **options):
        self.ranks[rank] = self.outsider(rank, *flags, **options)
        return self.ranks[rank]

    def launch_all(self, *flags, **options):
        # The last first, so that the others have to wait for their coordinator.
        for rank in reversed(range(self.size)):
            self.launch(rank, *flags, **options)

    def find(self, rank):
        """The id of the rank's process, or None if it has none just now."""
        if not self.supervisor:
            return self.ranks[rank].pid if self.ranks[rank].is_running() else None
        for pid in self.supervisor.session():
            with contextlib.suppress(OSError):
                if f"RANK={rank}".encode() in Path(f"/proc/{pid}/environ").read_bytes().split(
                    b"\0"
                ):
                    return pid
        return None

    def pid(self, rank):
        wait_for(lambda: self.find(rank))
        return self.find(rank)

    def reporters(self):
        """The processes that speak to the user."""
        return [self.supervisor] if self.supervisor else list(self.ranks.values())

    def step(self):
        """The last in log.jsonl."""
        with contextlib.suppress(FileNotFoundError), open(self.ingot.folder / "log.jsonl") as log:
            log.seek(max(0, os.fstat(log.fileno()).st_size - 1000))
            if whole_lines := log.read().split("\n")[:-1]:
                return json.loads(whole_lines[-1])["step"]
        return 0

    def await_step(self, step):
        reporters = self.reporters()
        wait_for(lambda: self.step() >= step or not all(each.is_running() for each in reporters))
        assert self.step() >= step, [each.stderr for each in reporters]

    def is_saving(self):
        folders = sorted(self.ingot.folder.glob("checkpoints/step-*"))
        return bool(folders) and not (folders[-1] / "manifest.json").exists()

    def finish(self, status=0):
        return [process.finish(status) for process in self.reporters()]
