"""Races data-parallel training on two one-thread ranks against one such rank, and against DDP.

Two lone ranks that run side by side, and exchange nothing, show what the cores themselves allow.
"""

import importlib.metadata
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.harness import contenders, oracle
from bench.harness.report import Report, table
from bench.training import job
from bench.training.speed import JOBS, RATE

JOB, RANKS = JOBS["resnet18"], 2
_WARMUP, _RUNS = 1, 4


def run(*, rounds: int, scratch: Path) -> Report:
    from bench.training import networks

    model, data, batch = scratch / "model.onnx", scratch / "data.npz", RANKS * JOB.batch
    task = networks.build(JOB.network, batch, JOB.side)
    task.export(model)
    oracle.save(data, {"x": task.inputs.numpy(), "label": task.labels.numpy()})
    alone = [job.compile_classifier(model, JOB.optimizer, name=f"alone{i}") for i in range(RANKS)]
    together = job.compile_classifier(model, JOB.optimizer, "--devices", RANKS, name="together")

    def rate(bundle: Path, samples: int) -> float:
        flags = ("--data", data, "--batch-size", samples, "--lr", RATE, "--threads", 1)
        _, steps = job.train(bundle, *flags, "--steps", _WARMUP + _RUNS)
        return samples / float(statistics.median(step["seconds"] for step in steps[_WARMUP:]))

    def side_by_side() -> float:
        with ThreadPoolExecutor(RANKS) as threads:
            return sum(threads.map(lambda bundle: rate(bundle, JOB.batch), alone))

    with contenders.Peer("bench.parallel.ddp", scratch / "store", batch) as peer:
        turns: dict[str, Callable[[], float]] = {
            f"one rank, batch {JOB.batch}": lambda: rate(alone[0], JOB.batch),
            f"one rank, batch {batch}": lambda: rate(alone[0], batch),
            f"two ranks, batch {batch}": lambda: rate(together, batch),
            f"PyTorch DDP, batch {batch}": lambda: 1000 * batch / peer.turn(_WARMUP, _RUNS),
            f"two lone ranks, batch {JOB.batch} each": side_by_side,
        }
        rates: dict[str, list[float]] = {name: [] for name in turns}
        for number in range(rounds):
            print(f"Round {number + 1} of {rounds}", file=sys.stderr)
            for name in reversed(turns) if number % 2 else turns:
                rates[name].append(turns[name]())

    def row(name: str) -> list[str]:
        pairs = zip(rates[f"two ranks, batch {batch}"], rates[name], strict=True)
        ratios = [ours / other for ours, other in pairs]
        spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
        return [name, f"{statistics.median(rates[name]):.1f}", spread]

    version = importlib.metadata.version("torch")
    legend = f"ResNet-18, a thread for each rank. Ratios: the median (least-most). torch {version}."
    rows = table(["", "samples/s", "two ranks / this"], [row(name) for name in rates])
    return Report(text=f"{rows}\n\n{legend}", data={"torch": version, "samples_per_second": rates})
