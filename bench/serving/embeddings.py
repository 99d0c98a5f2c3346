"""all-MiniLM-L6-v2 behind the server, one text a request, against a program that has all texts.

That program does what sentence-transformers does: it sorts them by length, so that batches have
almost no padding. It gets the best of several batch sizes.
"""

import base64
import functools
import json
import random
import shutil
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import ingot
import numpy as np
from ingot._generation.tokenizer import Tokenizer
from numpy.typing import NDArray

from bench.harness.ingot import ROOT
from bench.harness.report import Report, share_spread, table
from bench.serving import clients
from tests.support.server import Server, request_bytes

# The fewest and the most words in a text.
WORDS = {"sentences": (8, 32), "passages": (90, 110), "mixed": (8, 180)}
_WORDS_A_ROUND = 30_000
_BATCH_SIZES = (8, 16, 32, 64)
_TOLERANCE = 1e-5
_FILES = {
    "Xenova/all-MiniLM-L6-v2": ["onnx/model.onnx", "config.json", "tokenizer.json"],
    "sentence-transformers/all-MiniLM-L6-v2": [
        "modules.json",
        "sentence_bert_config.json",
        "1_Pooling/config.json",
    ],
}


def _compile(scratch: Path) -> Path:
    folder = scratch / "minilm"
    (folder / "1_Pooling").mkdir(parents=True)
    for repository, names in _FILES.items():
        for name in names:
            source = huggingface_hub.hf_hub_download(repository, name)
            shutil.copy(source, folder / name.removeprefix("onnx/"))
    return Path(ingot.compile(folder, scratch / "minilm.ingot"))


def _texts(kind: str) -> list[str]:
    words, dice = (ROOT / "LICENSE").read_text().split(), random.Random(0)
    least, most = WORDS[kind]
    count = 2 * _WORDS_A_ROUND // (least + most)
    starts = [dice.randrange(len(words) - most) for _ in range(count)]
    return [" ".join(words[start : start + dice.randint(least, most)]) for start in starts]


class _Offline:
    def __init__(self, bundle: Path) -> None:
        self._model = ingot.load(bundle)
        self.tokenizer = Tokenizer(self._model.files["tokenizer.json"])
        self.vectors: NDArray[np.float32]

    def time(self, texts: Sequence[str], batch_size: int) -> float:
        start = time.perf_counter()
        tokens = [self.tokenizer.encode(text).ids for text in texts]
        order = sorted(range(len(texts)), key=lambda i: len(tokens[i]))
        batches = [order[i : i + batch_size] for i in range(0, len(order), batch_size)]
        vectors = np.concatenate([self._embed([tokens[i] for i in batch]) for batch in batches])
        self.vectors = vectors[np.argsort(order)]
        return time.perf_counter() - start

    def _embed(self, batch: list[list[int]]) -> NDArray[np.float32]:
        ids, mask, types = np.zeros((3, len(batch), len(batch[-1])), np.int64)
        for row, tokens in enumerate(batch):
            ids[row, : len(tokens)], mask[row, : len(tokens)] = tokens, 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
        hidden = self._model.run(inputs)["last_hidden_state"]
        sums = np.array([hidden[row, : len(tokens)].sum(0) for row, tokens in enumerate(batch)])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _vector(body: bytes) -> NDArray[np.float32]:
    values = json.loads(body)["data"][0]["embedding"]
    if isinstance(values, str):
        return np.frombuffer(base64.b64decode(values), np.float32)
    return np.array(values, np.float32)


def _race(
    offline: _Offline, port: int, kind: str, form: str, client_count: int, rounds: int
) -> dict[str, Any]:
    texts = _texts(kind)
    bodies = [{"model": "minilm", "input": text, "encoding_format": form} for text in texts]
    requests = [request_bytes("/v1/embeddings", body) for body in bodies]
    clients.run(port, requests[: 2 * client_count], client_count)
    batch_size = min(_BATCH_SIZES, key=functools.partial(offline.time, texts))
    turns = [
        (offline.time(texts, batch_size), clients.run(port, requests, client_count))
        for _ in range(rounds)
    ]
    served = np.array([_vector(body) for body in turns[-1][1].bodies])
    latencies = [latency for _, load in turns for latency in load.latencies]
    return {
        "tokens": statistics.mean(len(offline.tokenizer.encode(text).ids) for text in texts),
        "offline_batch": batch_size,
        "offline_texts_a_second": len(texts) / statistics.median(own for own, _ in turns),
        "served_texts_a_second": len(texts) / statistics.median(load.seconds for _, load in turns),
        "shares": [own / load.seconds for own, load in turns],
        "latency_seconds": np.percentile(latencies, [50, 99]).tolist(),
        "error": float(np.abs(served - offline.vectors).max()),
    }


def run(kinds: Sequence[str], form: str, client_count: int, rounds: int, scratch: Path) -> Report:
    bundle = _compile(scratch)
    offline = _Offline(bundle)
    with Server(bundle) as server:
        data = {
            kind: _race(offline, server.port, kind, form, client_count, rounds) for kind in kinds
        }
    header = ["Texts", "Mean tokens", "Offline, texts/s", "Served", "Share", "Latency, p50 and p99"]
    rows = [
        [
            kind,
            f"{each['tokens']:.0f}",
            f"{each['offline_texts_a_second']:.0f} (batch {each['offline_batch']})",
            f"{each['served_texts_a_second']:.0f}",
            share_spread(each["shares"]),
            ", ".join(f"{1e3 * seconds:.0f} ms" for seconds in each["latency_seconds"]),
        ]
        for kind, each in data.items()
    ]
    error = max(each["error"] for each in data.values())
    text = f"{table(header, rows)}\n\nThe embeddings differ by at most {error:.1e}."
    return Report(text, data, passed=error <= _TOLERANCE)
