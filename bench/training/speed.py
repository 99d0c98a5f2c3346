"""Races a training step against PyTorch's, eager and compiled, in alternating turns.

Ingot's time includes its input: for images, decoding JPEG from shards. PyTorch's batch lies ready.
"""

import importlib.metadata
import statistics
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.harness import contenders, ingot, oracle
from bench.harness.report import Report, megabytes, spread, table
from bench.training import job, shards


@dataclass(frozen=True)
class Job:
    network: str
    batch: int
    # The side of an image, or the number of tokens.
    side: int
    optimizer: str


JOBS = {
    "resnet18": Job("resnet18", 16, 224, "momentum"),
    "gpt": Job("gpt", 16, 128, "adamw"),
    "gpt-2048": Job("gpt", 2, 2048, "adamw"),
}
RATE = 1e-3
_WARMUP, _RUNS = 1, 2


@dataclass
class Race:
    network: str
    threads: int
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)
    compiled: list[float] = field(default_factory=list)
    waiting: float = 0
    our_bytes: int = 0
    their_bytes: int = 0
    their_idle_bytes: int = 0

    def hold(self, bundle: Path, data: list[object], rounds: int) -> None:
        flags = (*data, "--batch-size", JOBS[self.network].batch, "--lr", RATE)
        flags += ("--threads", self.threads, "--steps", _WARMUP + _RUNS)

        def our_turn(*_: int) -> float:
            summary, steps = job.train(bundle, *flags)
            self.waiting = max(self.waiting, summary["input_wait_fraction"])
            return float(1000 * statistics.median(step["seconds"] for step in steps[_WARMUP:]))

        arguments = ("bench.training.peer", self.network, self.threads)
        with (
            contenders.Peer(*arguments, "eager") as peer,
            contenders.Peer(*arguments, "compiled") as compiled,
        ):
            self.ours, self.theirs, self.compiled = contenders.alternate(
                [our_turn, peer.turn, compiled.turn], rounds, _WARMUP, _RUNS
            )
            self.their_bytes, self.their_idle_bytes = peer.peak_bytes(), int(peer.greeting)
        self.our_bytes = ingot.measure("train", bundle, *flags).peak_bytes

    def row(self) -> list[str]:
        beyond_imports = self.their_bytes - self.their_idle_bytes
        return [
            self.network,
            str(JOBS[self.network].batch),
            str(self.threads),
            *(f"{statistics.median(times):.0f} ms" for times in (self.ours, self.theirs)),
            *(
                spread(contenders.ratios(times, self.ours))
                for times in (self.theirs, self.compiled)
            ),
            megabytes(self.our_bytes),
            f"{megabytes(self.their_bytes)} ({megabytes(beyond_imports)})",
            f"{self.waiting:.2%}",
        ]


def _prepare(name: str, scratch: Path) -> tuple[Path, list[object]]:
    from bench.training import networks

    chosen = JOBS[name]
    task = networks.build(chosen.network, chosen.batch, chosen.side)
    task.export(scratch / "model.onnx")
    bundle = job.compile_classifier(scratch / "model.onnx", chosen.optimizer)
    if task.inputs.is_floating_point():
        return bundle, shards.write(scratch, "x")
    oracle.save(scratch / "data.npz", {"x": task.inputs.numpy(), "label": task.labels.numpy()})
    return bundle, ["--data", scratch / "data.npz"]


def run(*, models: list[str], thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    races = []
    for name in models:
        bundle, data = _prepare(name, scratch)
        for threads in thread_counts:
            print(f"Timing {name}, threads: {threads}", file=sys.stderr)
            races.append(Race(name, threads))
            races[-1].hold(bundle, data, rounds)
    header = ["network", "batch", "threads", "ingot", "torch", "torch / ingot"]
    header += ["torch.compile / ingot", "ingot's peak", "torch's peak (beyond its imports)"]
    header += ["waiting for input"]
    version = importlib.metadata.version("torch")
    legend = f"One training step, with torch {version}. Ratios: the median (least-most)."
    return Report(
        text=f"{table(header, [race.row() for race in races])}\n\n{legend}",
        data={"versions": {"torch": version}, "races": [asdict(race) for race in races]},
    )
