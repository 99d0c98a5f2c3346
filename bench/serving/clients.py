"""Clients that each wait for one answer at a time. They share the server's cores, so they do
little: requests are made beforehand, and answers are read afterwards."""

import contextlib
import re
import selectors
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass

_LENGTH = re.compile(rb"content-length: (\d+)\r\n(?:[^\r]+\r\n)*\r\n")


@dataclass(frozen=True)
class Load:
    seconds: float
    bodies: list[bytes]
    latencies: list[float]


def run(port: int, requests: Sequence[bytes], clients: int) -> Load:
    waiting = iter(enumerate(requests))
    bodies, latencies = [b""] * len(requests), []
    received: dict[socket.socket, tuple[int, float, bytearray]] = {}

    def send_next(connection: socket.socket) -> None:
        received.pop(connection, None)
        for number, request in waiting:
            received[connection] = number, time.perf_counter(), bytearray()
            return connection.sendall(request)

    def read(connection: socket.socket) -> None:
        number, sent, data = received[connection]
        if not (more := connection.recv(1 << 16)):
            raise ConnectionError("the server has closed a connection")
        data += more
        if (head := _LENGTH.search(data)) and len(data) == head.end() + int(head[1]):
            if not data.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(data.decode())
            bodies[number] = bytes(data[head.end() :])
            latencies.append(time.perf_counter() - sent)
            send_next(connection)

    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as stack:
        address = "127.0.0.1", port
        sockets = [stack.enter_context(socket.create_connection(address)) for _ in range(clients)]
        start = time.perf_counter()
        for connection in sockets:
            selector.register(connection, selectors.EVENT_READ, connection)
            send_next(connection)
        while received:
            for key, _ in selector.select():
                read(key.data)
        return Load(time.perf_counter() - start, bodies, latencies)
