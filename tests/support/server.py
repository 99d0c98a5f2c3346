"""Runs `ingot serve` on a free port of loopback, and speaks plain HTTP to it."""

import http.client
import json
import re
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.command import DEADLINE_SECONDS
from tests.support.processes import session_members, wait_until


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


def request_bytes(path, body, *headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body


def read_reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Reply(response.status, response.headers, response.read())


class Server:
    """It leads a session, whose other members are its helper and its ranks."""

    def __init__(self, *arguments, environment=None):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-m", "ingot", "serve", "--port=0", "--json", *map(str, arguments)],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,
        )
        announcement = self.process.stdout.readline()
        assert announcement, self.log()
        self.url = json.loads(announcement)["url"]
        self.port = urlsplit(self.url).port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.__exit__(None, None, None)
        self._log.close()
        wait_until(lambda: not self.descendants(), seconds=30)

    def log(self):
        return Path(f"/proc/self/fd/{self._log.fileno()}").read_text()

    def descendants(self):
        return [pid for pid in session_members(self.process.pid) if pid != self.process.pid]

    def ranks(self):
        return [
            pid
            for pid in self.descendants()
            if Path(f"/proc/{pid}/comm").read_text().strip() == "ingot-rank"
        ]

    def resident_bytes(self):
        """Of all its processes, without the files that they map."""
        pids = session_members(self.process.pid)
        statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
        return 1024 * sum(map(int, re.findall(r"RssAnon:\s+(\d+)", statuses)))

    def connect(self, data=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), DEADLINE_SECONDS)
        connection.sendall(data)
        return connection

    def request(self, path, body=None, headers=None):
        """A POST if there is a body, which becomes JSON unless it is bytes."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, DEADLINE_SECONDS)
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        try:
            connection.request("GET" if body is None else "POST", path, data, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def send_together(self, path, bodies):
        """The replies to requests that all wait in the kernel when the server next looks."""
        self.process.send_signal(signal.SIGSTOP)
        connections = [self.connect(request_bytes(path, body)) for body in bodies]
        self.process.send_signal(signal.SIGCONT)
        replies = [read_reply(connection) for connection in connections]
        for connection in connections:
            connection.close()
        return replies

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        lines = re.findall(
            rf"^{name}(\{{.*\}})? (\S+)$", self.request("/metrics").body.decode(), re.M
        )
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for own, value in lines if all(each in own for each in wanted))

    def wait_for(self, value, name, **labels):
        wait_until(lambda: self.metric(name, **labels) == value, seconds=60)
