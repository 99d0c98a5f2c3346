"""What /metrics shows, in Prometheus's format."""

from collections.abc import Iterator

import prometheus_client
from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from .. import Generator

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

REQUESTS = Counter("ingot_requests", "Finished requests", ["model", "route", "status"])
REQUEST_SECONDS = Histogram(
    "ingot_request_seconds",
    "From a request's head to its end",
    ["model", "route"],
    buckets=_SECONDS,
)
FIRST_TOKEN_SECONDS = Histogram(
    "ingot_first_token_seconds", "From a prompt to its first token", ["model"], buckets=_SECONDS
)
BATCH_SAMPLES = Histogram(
    "ingot_batch_samples", "Samples in each call", ["model"], buckets=[2**i for i in range(9)]
)
UNFINISHED = Gauge("ingot_unfinished_requests", "Requests that wait or run", ["model"])
READY = Gauge("ingot_model_ready", "Whether the model is loaded", ["model"])
RELOADS = Counter("ingot_model_reloads", "Loads that followed a lost rank", ["model"])
CONNECTIONS = Gauge("ingot_connections", "Open connections")
BUFFERED_BYTES = Gauge("ingot_buffered_bytes", "Large bodies of requests and responses in memory")

# By the field of `Generator.statistics()`.
_ENGINE = {
    "running": (GaugeMetricFamily, "ingot_running_sequences", "Sequences that generate"),
    "waiting": (GaugeMetricFamily, "ingot_waiting_sequences", "Sequences that wait for room"),
    "blocks": (GaugeMetricFamily, "ingot_cache_blocks", "Blocks of the KV cache"),
    "used_blocks": (GaugeMetricFamily, "ingot_used_cache_blocks", "Blocks that sequences hold"),
    "prompt_tokens": (CounterMetricFamily, "ingot_prompt_tokens", "Tokens of prompts"),
    "cached_tokens": (CounterMetricFamily, "ingot_cached_tokens", "Those found in the cache"),
    "generated_tokens": (CounterMetricFamily, "ingot_generated_tokens", "Tokens generated"),
    "preemptions": (CounterMetricFamily, "ingot_preemptions", "Sequences that gave up their cache"),
}


class _Engines(Collector):
    def __init__(self) -> None:
        self.by_model: dict[str, Generator] = {}

    def collect(self) -> Iterator[Metric]:
        statistics = {name: each.statistics() for name, each in list(self.by_model.items())}
        for field, (family, name, meaning) in _ENGINE.items():
            metric = family(name, meaning, labels=["model"])
            for model, values in statistics.items():
                metric.add_metric([model], getattr(values, field))
            yield metric


ENGINES = _Engines()
prometheus_client.REGISTRY.register(ENGINES)
prometheus_client.disable_created_metrics()
