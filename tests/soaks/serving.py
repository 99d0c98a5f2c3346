"""Offers the server twice the load that it can bear, from clients of which some stall or vanish.

    ./dev soak-serving --seconds 600

Each request must get the right answer or a refusal, memory must stay flat, and each health check
must be answered within 100 ms.
"""

import argparse
import asyncio
import collections
import contextlib
import json
import multiprocessing
import random
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from tests.support import networks
from tests.support.command import Ingot
from tests.support.decoders import Decoder
from tests.support.graph import Graph
from tests.support.served_models import save_decoder, save_encoder, words
from tests.support.server import Server, request_bytes

CLIENT_TIMEOUT = 5
ANSWER_TIMEOUT = 120
MOST_HEALTH_SECONDS = 0.1
MOST_GROWTH = 0.05
# Of the requests that are offered, in addition to the sound ones.
MISBEHAVING = 0.1
WIDTH = 512


def layers(g, x):
    for _ in range(6):
        wide = g.Relu(g.MatMul(x, g.weight(WIDTH, 4 * WIDTH, deviation=0.05)))
        x = g.Add(x, g.MatMul(wide, g.weight(4 * WIDTH, WIDTH, deviation=0.01)))
    return x


def compile_bundles(ingot):
    """Each has about as many weights as a small real model, so the models set the limit."""
    g = Graph()
    mlp = g.model(y=layers(g, g.input("x", ["batch", WIDTH])))
    g = Graph()
    ids = g.input("input_ids", ["batch", "seq"], np.int64)
    encoder = g.model(
        last_hidden_state=layers(g, g.Gather(g.weight(networks.VOCABULARY, WIDTH), ids))
    )
    sources = {
        "mlp": mlp,
        "encoder": save_encoder(ingot.new_path(""), encoder),
        "decoder": save_decoder(ingot.new_path(""), Decoder(layers=4, heads=8, head_size=64)),
    }
    return [ingot.compile(m).rename(ingot.folder / f"{name}.ingot") for name, m in sources.items()]


def sound_requests(dice):
    def text(vocabulary, most):
        return words(dice.choices(range(3, vocabulary), k=dice.randint(1, most)))

    def chat(stream):
        messages = [{"role": "user", "content": text(300, 150)}]
        settings = {"temperature": 0, "max_tokens": dice.randint(1, 32), "stream": stream}
        return request_bytes(
            "/v1/chat/completions", {"model": "decoder", "messages": messages} | settings
        )

    def embedding():
        texts = [text(networks.VOCABULARY, 38) for _ in range(dice.randint(1, 4))]
        return request_bytes("/v1/embeddings", {"model": "encoder", "input": texts})

    def tensors(rows, is_binary):
        x = np.random.default_rng(dice.randrange(99)).random((rows, WIDTH), np.float32)
        data = {"parameters": {"binary_data_size": x.nbytes}} if is_binary else {"data": x.tolist()}
        inputs = [{"name": "x", "datatype": "FP32", "shape": x.shape} | data]
        head = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": is_binary}})
        body = head.encode() + (x.tobytes() if is_binary else b"")
        return request_bytes(
            "/v2/models/mlp/infer", body, f"Inference-Header-Content-Length: {len(head)}"
        )

    return [
        *(chat(stream) for stream in [False, True] * 15),
        *(embedding() for _ in range(40)),
        *(tensors(dice.randint(1, 100), True) for _ in range(25)),
        *(tensors(dice.randint(1, 30), False) for _ in range(5)),
    ]


async def read_reply(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    if length := re.search(rb"\ncontent-length: (\d+)", head):
        return int(head.split()[1]), await reader.readexactly(int(length[1]))
    body = b""
    while size := int(await reader.readline(), 16):
        body += (await reader.readexactly(size + 2))[:-2]
    return int(head.split()[1]), body


def essence(body):
    """What must be the same in each answer to a request: its text, or its last number."""
    if b'"chat.completion' in body[:200]:
        assert b'"finish_reason":"' in body, body
        return b"".join(re.findall(rb'"content":"([^"]*)"', body))
    if b"binary_data_size" in body[:200]:
        return float(np.frombuffer(body[-4:], np.float32)[0])
    return float(re.findall(rb"([-+.e\d]+)\]", body[-200:])[-1])


class Clients:
    def __init__(self, port, dice):
        self.tally = collections.Counter()
        self._port, self._dice = port, dice
        self._requests = sound_requests(dice)
        self._expected = {}

    @contextlib.asynccontextmanager
    async def _connect(self, data):
        async with asyncio.timeout(ANSWER_TIMEOUT):
            reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
            try:
                writer.write(data)
                yield reader, writer
            finally:
                writer.transport.abort()

    async def sound(self, request=None):
        request = request or self._dice.choice(self._requests)
        async with self._connect(request) as (reader, _):
            status, body = await read_reply(reader)
        if status == 429:
            return "refused with 429"
        assert status == 200, body
        found = essence(body)
        expected = self._expected.setdefault(request, found)
        assert found == expected or abs(found - expected) < 1e-3, (found, expected)
        return "answered"

    async def faulty(self):
        path, body, expected = self._dice.choice(
            [
                ("/v1/embeddings", b'{"model": ', 400),
                ("/v1/completions", {"model": "absent", "prompt": "w3"}, 404),
                ("/v1/completions", {"model": "decoder", "prompt": "w3 " * 2000}, 400),
                ("/v2/models/mlp/infer", {"inputs": [{"name": "x", "shape": [1]}]}, 400),
            ]
        )
        async with self._connect(request_bytes(path, body)) as (reader, _):
            status, body = await read_reply(reader)
        assert status in (expected, 429), body
        return "faulty, and refused"

    async def vanishing(self):
        request = self._dice.choice(self._requests)
        async with self._connect(request[: self._dice.choice([None, None, 30, -9])]):
            await asyncio.sleep(self._dice.expovariate(1))
        return "vanished"

    async def stalling(self):
        """It stops in the head or in the body, or never reads."""
        request = self._dice.choice(self._requests)
        async with self._connect(request[: self._dice.choice([0, 30, -9, None])]) as (
            reader,
            writer,
        ):
            writer.transport.pause_reading()
            await asyncio.sleep(2 * CLIENT_TIMEOUT)
            writer.transport.resume_reading()
            with contextlib.suppress(ConnectionResetError):
                await reader.read()
        return "stalled, and was dropped"

    async def count(self, client):
        try:
            self.tally[await client()] += 1
        except Exception as error:
            self.tally[f"FAILED: {client.__name__}, with {error!r:.200}"] += 1

    async def measure_capacity(self, seconds=10, clients=96):
        """Answers a second, with enough clients to fill the batches."""
        for request in self._requests:
            await self.sound(request)
        start = time.monotonic()

        async def repeat():
            while time.monotonic() < start + seconds:
                await self.count(self.sound)

        await asyncio.gather(*(repeat() for _ in range(clients)))
        return self.tally.pop("answered") / (time.monotonic() - start)

    async def offer(self, rate, seconds):
        """Arrivals are random, and take no notice of answers."""
        kinds = [self.sound, self.faulty, self.vanishing, self.stalling]
        weights = [1, *[MISBEHAVING / 3] * 3]
        arrival = start = time.monotonic()
        async with asyncio.TaskGroup() as group:
            while (
                arrival := arrival + self._dice.expovariate(rate * sum(weights))
            ) < start + seconds:
                await asyncio.sleep(arrival - time.monotonic())
                group.create_task(self.count(self._dice.choices(kinds, weights)[0]))


def check_health(port, seconds):
    """In a process of its own, and on a new connection each time, as an orchestrator does."""

    async def check():
        start = time.monotonic()
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert (await read_reply(reader))[0] == 200
        writer.close()
        return time.monotonic() - start

    async def repeat():
        end, latencies = time.monotonic() + seconds, []
        while time.monotonic() < end:
            latencies.append(await check())
            await asyncio.sleep(0.05)
        return latencies

    return asyncio.run(repeat())


async def watch_memory(server, seconds):
    """The median of each quarter of the run."""
    sizes = []
    for _ in range(100):
        await asyncio.sleep(seconds / 100)
        sizes.append(server.resident_bytes())
    return [statistics.median(sizes[i : i + 25]) for i in range(0, 100, 25)]


async def soak(server, seconds, seed):
    """Prints what happened, and returns whether all was well."""
    clients = Clients(server.port, random.Random(seed))
    capacity = await clients.measure_capacity()
    print(f"The server bears {capacity:.0f} requests a second, and gets {2 * capacity:.0f}.")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as checker:
        _, memory, health = await asyncio.gather(
            clients.offer(2 * capacity, seconds),
            watch_memory(server, seconds),
            asyncio.wrap_future(checker.submit(check_health, server.port, seconds)),
        )
    for name, count in sorted(clients.tally.items()):
        print(f"{count:8}  {name}")
    print("Memory in each quarter:", ", ".join(f"{size / 1e6:.0f} MB" for size in memory))
    median, p99, most = 1e3 * np.percentile(health, [50, 99, 100])
    print(
        f"{len(health)} health checks: median {median:.0f} ms, p99 {p99:.0f} ms, most {most:.0f} ms"
    )

    for name in ("unfinished_requests", "used_cache_blocks", "buffered_bytes"):
        server.wait_for(0, f"ingot_{name}")
    server.process.terminate()
    assert (server.process.wait(), server.log()) == (0, "")
    # The queues and the KV cache fill during the first quarter.
    return (
        not any(name.startswith("FAILED") for name in clients.tally)
        and memory[-1] <= (1 + MOST_GROWTH) * memory[1]
        and max(health) <= MOST_HEALTH_SECONDS
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="ingot-soak-") as folder:
        bundles = compile_bundles(Ingot(Path(folder)))
        limits = (f"--client-timeout={CLIENT_TIMEOUT}s", "--cache-memory=128M")
        with Server(*bundles, *limits) as server:
            passed = asyncio.run(soak(server, flags.seconds, flags.seed))
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
