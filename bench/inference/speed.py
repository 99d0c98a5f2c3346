"""Races Ingot against its peers.

A machine's speed drifts, so times taken minutes apart say little. Contenders take short turns in
rounds, and a ratio is formed only between turns of the same round. Every contender runs every
export, and is judged on the one that suits it best.
"""

import importlib.metadata
import statistics
import sys
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bench.harness import chart, contenders, flops, ingot, oracle
from bench.harness.report import Report, spread, table
from bench.models import zoo

# How long the timed runs of a turn would take at the machine's peak.
_TURN_SECONDS = 0.15
_MIN_RUNS = 3
_MIN_WARMUP = 2
# Stands for whichever peer is the faster in a race.
_FASTER = "faster baseline"


@dataclass(frozen=True)
class Race:
    """One model on one number of threads."""

    model: str
    threads: int
    flops: int
    peak_flops_per_second: float
    # By contender, then by exporter: the median of each round's turn.
    milliseconds: dict[str, dict[str, list[float]]]

    def best_exporter(self, contender: str) -> str:
        times = self.milliseconds[contender]
        return min(times, key=lambda exporter: statistics.median(times[exporter]))

    def turns(self, contender: str) -> list[float]:
        return self.milliseconds[contender][self.best_exporter(contender)]

    def ratios(self, peer: str) -> list[float]:
        """The peer's time over Ingot's, in each round."""
        if peer == _FASTER:
            each = (self.ratios(other) for other in self.milliseconds if other != "ingot")
            return min(each, key=statistics.median)
        return contenders.ratios(self.turns(peer), self.turns("ingot"))

    def hold(self, bundles: dict[zoo.Export, Path], peers: list[str], rounds: int) -> None:
        runs = max(_MIN_RUNS, round(_TURN_SECONDS * self.peak_flops_per_second / self.flops))
        warmup = max(_MIN_WARMUP, runs // 4)
        with ExitStack() as processes:
            lineup = []
            for export, bundle in bundles.items():
                turn = contenders.ingot_turn(bundle, export.inputs, self.threads)
                lineup.append(("ingot", export.exporter, turn))
                for peer in peers:
                    process = contenders.Peer(
                        "bench.harness.peer", peer, export.path, export.inputs, self.threads
                    )
                    lineup.append((peer, export.exporter, processes.enter_context(process).turn))
            times = contenders.alternate([turn for *_, turn in lineup], rounds, warmup, runs)
        for (contender, exporter, _), each in zip(lineup, times, strict=True):
            self.milliseconds.setdefault(contender, {})[exporter] = each


def run(
    *,
    models: list[str],
    exporters: list[str],
    peers: list[str],
    thread_counts: list[int],
    rounds: int,
    chart_path: Path | None,
    scratch: Path,
) -> Report:
    races = []
    for model in models:
        exports = [zoo.fetch(model, exporter) for exporter in exporters]
        bundles = {export: scratch / f"{export.exporter}.ingot" for export in exports}
        for export, bundle in bundles.items():
            ingot.call("compile", export.path, "-o", bundle)
        work = flops.count(exports[0].path, oracle.load(exports[0].inputs))
        for threads in thread_counts:
            print(f"Timing {model}, threads: {threads}", file=sys.stderr)
            race = Race(model, threads, work, flops.machine_peak(threads), milliseconds={})
            race.hold(bundles, peers, rounds)
            races.append(race)
    if chart_path:
        ratios = {
            threads: {race.model: race.ratios(_FASTER) for race in races if race.threads == threads}
            for threads in thread_counts
        }
        chart.draw(ratios, chart_path)
    # Noise only ever lowers a measure of the peak, so the highest is the truest.
    peaks = {
        race.threads: race.peak_flops_per_second
        for race in sorted(races, key=lambda race: race.peak_flops_per_second)
    }
    return _report(
        [replace(race, peak_flops_per_second=peaks[race.threads]) for race in races], peers
    )


def _time_cell(race: Race, contender: str) -> str:
    milliseconds = statistics.median(race.turns(contender))
    share = race.flops / (milliseconds / 1000) / race.peak_flops_per_second
    return f"{milliseconds:6.2f} ms {share:4.0%} {race.best_exporter(contender)[0]}"


def _geometric_mean(races: list[Race], peer: str) -> float:
    return statistics.geometric_mean(statistics.median(race.ratios(peer)) for race in races)


def _section(races: list[Race], peers: list[str]) -> str:
    everyone, peers = ["ingot", *peers], [*peers, _FASTER]
    rows = [
        [race.model, f"{race.flops / 1e9:.2f}"]
        + [_time_cell(race, contender) for contender in everyone]
        + [spread(race.ratios(peer)) for peer in peers]
        for race in races
    ]
    means = [f"{_geometric_mean(races, peer):.2f}" for peer in peers]
    rows.append(["geometric mean", "", *("" for _ in everyone), *means])
    header = ["model", "GFLOP", *everyone, *(f"{peer} / ingot" for peer in peers)]
    peak = races[0].peak_flops_per_second / 1e9
    return f"Threads: {races[0].threads}. FMA peak: {peak:.0f} GFLOP/s.\n\n{table(header, rows)}"


def _report(races: list[Race], peers: list[str]) -> Report:
    groups: dict[int, list[Race]] = {}
    for race in races:
        groups.setdefault(race.threads, []).append(race)
    versions = {peer: importlib.metadata.version(peer) for peer in peers}
    legend = (
        "Times: the median, its share of the peak, and the faster export (torchscript, dynamo).\n"
        "Ratios: the median over rounds (least-most). Above 1, Ingot is faster.\n"
        f"Baselines: {', '.join(f'{peer} {version}' for peer, version in versions.items())}."
    )
    return Report(
        text="\n\n".join([*(_section(group, peers) for group in groups.values()), legend]),
        data={
            "versions": versions,
            "races": [
                asdict(race) | {"ratios": {peer: race.ratios(peer) for peer in peers}}
                for race in races
            ],
            "geometric_means": {
                threads: {peer: _geometric_mean(group, peer) for peer in [*peers, _FASTER]}
                for threads, group in groups.items()
            },
        },
    )
