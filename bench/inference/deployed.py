"""Races Ingot against its peers on models as they are deployed, each at the same precision.

No runtime is told the sizes of the dynamic axes before it is called.
"""

import importlib.metadata
import statistics
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.harness import contenders, ingot, oracle, peer
from bench.harness.report import Report, spread, table
from bench.models import deployed_cases
from bench.models.deployed_cases import Case

_PEERS = tuple(peer.LOADERS)
# How long the timed runs of a turn take the first peer.
_TURN_MILLISECONDS = 300
_MIN_RUNS = 2


@dataclass(frozen=True)
class Race:
    """One case on one number of threads."""

    case: str
    trained: bool
    threads: int
    error: float
    # By contender: the median of each round's turn.
    milliseconds: dict[str, list[float]]

    def ratios(self) -> list[float]:
        """The faster peer's time over Ingot's, in each round."""
        ours = self.milliseconds["ingot"]
        each = (contenders.ratios(self.milliseconds[name], ours) for name in _PEERS)
        return min(each, key=statistics.median)

    def row(self) -> list[str]:
        return [
            self.case if self.trained else f"{self.case} (seeded weights)",
            *(f"{statistics.median(times):.2f} ms" for times in self.milliseconds.values()),
            spread(self.ratios()),
            f"{self.error:.1e}",
        ]


def _time(case: Case, bundle: Path, threads: int, rounds: int) -> dict[str, list[float]]:
    model, inputs = deployed_cases.fetch(case)
    turns = {"ingot": contenders.ingot_turn(bundle, inputs, threads)}
    with ExitStack() as processes:
        for name in _PEERS:
            arguments = (name, model, inputs, threads, case.float_type)
            process = contenders.Peer("bench.harness.peer", *arguments)
            turns[name] = processes.enter_context(process).turn
        runs = max(_MIN_RUNS, round(_TURN_MILLISECONDS / turns[_PEERS[0]](1, 1)))
        times = contenders.alternate(list(turns.values()), rounds, 1 + runs // 4, runs)
    return dict(zip(turns, times, strict=True))


def _races(case: Case, thread_counts: list[int], rounds: int, scratch: Path) -> Iterator[Race]:
    model, inputs = deployed_cases.fetch(case)
    bundle, outputs = scratch / "model.ingot", scratch / "outputs.npz"
    ingot.call("compile", model, "-o", bundle, "--precision", case.float_type)
    ingot.call("run", bundle, "--inputs", inputs, "-o", outputs)
    error = oracle.rms_error(oracle.load(outputs), oracle.evaluate(model, oracle.load(inputs)))
    for threads in thread_counts:
        print(f"Timing {case.name}, threads: {threads}", file=sys.stderr)
        yield Race(case.name, case.trained, threads, error, _time(case, bundle, threads, rounds))


def _summary(races: list[Race]) -> dict[str, float]:
    medians = [statistics.median(race.ratios()) for race in races]
    return {"geometric mean": statistics.geometric_mean(medians), "least": min(medians)}


def _section(races: list[Race]) -> str:
    header = ["case", "ingot", *_PEERS, "faster baseline / ingot", "error"]
    rows = [race.row() for race in races]
    for name, ratio in _summary(races).items():
        rows.append([name, "", *("" for _ in _PEERS), f"{ratio:.2f}", ""])
    return f"Threads: {races[0].threads}.\n\n{table(header, rows)}"


def run(*, models: list[str], thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    cases = deployed_cases.CASES | deployed_cases.HELD_OUT
    races = [
        race for name in models for race in _races(cases[name], thread_counts, rounds, scratch)
    ]
    groups = {count: [race for race in races if race.threads == count] for count in thread_counts}
    versions = {name: importlib.metadata.version(name) for name in _PEERS}
    legend = (
        "A case is named for its model, its precision and the sizes of its dynamic axes.\n"
        "ONNX Runtime has no bf16 on x86 CPUs, so it runs the bf16 cases in f32.\n"
        "Ratios: the median over rounds (least-most). Above 1, Ingot is faster.\n"
        "An error is the root mean square of Ingot's differences from ONNX Runtime's answer on"
        " the same file, over that of the answer.\n"
        f"Baselines: {', '.join(map(' '.join, versions.items()))}."
    )
    return Report(
        text="\n\n".join([*map(_section, groups.values()), legend]),
        data={
            "versions": versions,
            "races": [asdict(race) | {"ratios": race.ratios()} for race in races],
            "summaries": {threads: _summary(group) for threads, group in groups.items()},
        },
    )
