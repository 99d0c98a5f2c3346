"""Races reading prompts and decoding against llama.cpp and ONNX Runtime GenAI, all in int4."""

import contextlib
import statistics
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from bench.generation import contender, models
from bench.generation.contender import GENAI, INGOT, LLAMA_CPP, Contender
from bench.harness import contenders, flops
from bench.harness.report import Report, share_spread, spread, table

_STEPS = 63  # Of decoding, after the token that reading a prompt gives.
_ALLOWANCE = 100e6  # Of resident memory, beyond the weights and the KV cache.
# What `--quantize int4 --kv-cache f16` takes for each number.
_LAYER_BYTES, _HEAD_BYTES, _CACHE_BYTES = 4.5 / 8, 1, 2


@dataclass(frozen=True)
class Case:
    sequences: int
    prompt: int
    runs: int  # In a turn, which counts as their median.

    @property
    def tokens(self) -> int:
        return self.prompt + 1 + _STEPS


CASES = {
    "1x128": Case(1, 128, runs=2),
    "1x2048": Case(1, 2048, runs=1),
    "8x128": Case(8, 128, runs=1),
}


@dataclass
class _Entry:
    """How one contender did in one case."""

    runtime: str
    settings: str
    weight_bytes: int
    build: str
    peak_bytes: int = 0
    # Tokens a second over all sequences, for each round.
    rates: dict[str, list[float]] = field(default_factory=lambda: {"read": [], "decode": []})


@dataclass(frozen=True)
class _Race:
    model: str
    case: str
    entries: list[_Entry]
    bandwidths: list[float]  # For each round.

    def best(self, runtime: str, phase: str) -> _Entry:
        """The runtime, with the settings that are fastest in the phase."""
        entries = [entry for entry in self.entries if entry.runtime == runtime]
        return max(entries, key=lambda entry: statistics.median(entry.rates[phase]))


def _lineup(model: str, runtimes: list[str], scratch: Path) -> list[Contender]:
    lineup = []
    if INGOT in runtimes:
        lineup.append(contender.compile_ingot(model, "f16", scratch / "model.ingot"))
    if LLAMA_CPP in runtimes:
        lineup.append(contender.llama_cpp(model, "f16", flash_attention=True))
        # This can decode faster after a long prompt.
        lineup.append(contender.llama_cpp(model, "f32", flash_attention=False))
    if GENAI in runtimes:
        lineup.append(Contender(GENAI, models.genai(model), "f32", {"chunk": 256}))
    return lineup


def _race(model: str, name: str, lineup: list[Contender], threads: int, rounds: int) -> _Race:
    print(f"Timing {model}, {name}", file=sys.stderr)
    case, vocabulary = CASES[name], models.shape(model).vocabulary
    random = np.random.default_rng(0)

    def draw(length: int) -> list[list[int]]:
        return list(random.integers(3, vocabulary, (case.sequences, length)).tolist())

    with contextlib.ExitStack() as stack:
        running = []
        for each in lineup:
            process = each.start(threads=threads, sequences=case.sequences, tokens=case.tokens)
            stack.enter_context(process).request("time", prompts=draw(16), steps=4)
            entry = _Entry(each.runtime, each.summary, each.weight_bytes, process.greeting.strip())
            running.append((process, entry))
        race = _Race(model, name, [entry for _, entry in running], [])
        for _ in range(rounds):
            race.bandwidths.append(flops.bandwidth_peak(threads))
            runs = [draw(case.prompt) for _ in range(case.runs)]
            for process, entry in running:
                _take_turn(process, runs, entry)
            running.reverse()
    return race


def _take_turn(process: contender.Process, runs: list[list[list[int]]], entry: _Entry) -> None:
    times = [process.request("time", prompts=prompts, steps=_STEPS) for prompts in runs]
    counts = {"read": sum(map(len, runs[0])), "decode": len(runs[0]) * _STEPS}
    for phase, count in counts.items():
        entry.rates[phase].append(count / statistics.median(each[phase] for each in times))
    entry.peak_bytes = process.peak_bytes()


def _ratio(race: _Race, phase: str, runtimes: list[str]) -> str:
    peers = [race.best(runtime, phase).rates[phase] for runtime in runtimes if runtime != INGOT]
    if INGOT not in runtimes or not peers:
        return ""
    faster = max(peers, key=statistics.median)
    return spread(contenders.ratios(race.best(INGOT, phase).rates[phase], faster))


def _share_of_bandwidth(race: _Race) -> str:
    """A step reads the layers and the head once, and all that the KV cache holds."""
    case, shape = CASES[race.case], models.shape(race.model)
    cache = case.sequences * (case.prompt + _STEPS / 2) * shape.cache_per_token * _CACHE_BYTES
    step = shape.layers * _LAYER_BYTES + shape.head * _HEAD_BYTES + cache
    moved = [rate / case.sequences * step for rate in race.best(INGOT, "decode").rates["decode"]]
    return share_spread(contenders.ratios(moved, race.bandwidths))


def _speed_table(races: list[_Race], runtimes: list[str]) -> str:
    rows = []
    for race in races:
        for phase in ("read", "decode"):
            rates = [statistics.median(race.best(x, phase).rates[phase]) for x in runtimes]
            share = _share_of_bandwidth(race) if phase == "decode" and INGOT in runtimes else ""
            cells = [*(f"{rate:.1f}" for rate in rates), _ratio(race, phase, runtimes), share]
            rows.append([race.model, race.case, phase, *cells])
    header = ["model", "prompts", "phase", *runtimes, "ingot / faster baseline"]
    return table([*header, "share of bandwidth"], rows)


def _memory_bound(race: _Race) -> float:
    case, shape = CASES[race.case], models.shape(race.model)
    cache = case.sequences * case.tokens * shape.cache_per_token * _CACHE_BYTES
    return race.best(INGOT, "decode").weight_bytes + cache + _ALLOWANCE


def _memory_table(races: list[_Race], runtimes: list[str]) -> str:
    rows = []
    for race in races:
        peaks = [f"{race.best(x, 'decode').peak_bytes / 1e6:.0f} MB" for x in runtimes]
        bound = f"{_memory_bound(race) / 1e6:.0f} MB" if INGOT in runtimes else ""
        rows.append([race.model, race.case, *peaks, bound])
    return table(["model", "prompts", *runtimes, "ingot's weights + cache + 100 MB"], rows)


def _settings_table(races: list[_Race]) -> str:
    rows = []
    for race in {race.model: race for race in races}.values():
        for entry in race.entries:
            bits = 8 * entry.weight_bytes / models.shape(race.model).parameters
            size = f"{entry.weight_bytes / 1e6:.0f} MB"
            rows.append([race.model, entry.runtime, size, f"{bits:.2f}", entry.settings])
    return table(["model", "runtime", "file", "bits per weight", "settings"], rows)


def run(
    *,
    names: list[str],
    cases: list[str],
    runtimes: list[str],
    threads: int,
    rounds: int,
    scratch: Path,
) -> Report:
    races = []
    for name in names:
        lineup = _lineup(name, runtimes, scratch)
        races += [_race(name, case, lineup, threads, rounds) for case in cases]
    bandwidth = statistics.median(each for race in races for each in race.bandwidths)
    builds = dict.fromkeys(entry.build for entry in races[0].entries)
    parts = [
        f"Tokens a second, over all sequences. Threads: {threads}. "
        f"Bandwidth: {bandwidth / 1e9:.1f} GB/s.",
        _speed_table(races, runtimes),
        "The peak of resident memory, Python included:",
        _memory_table(races, runtimes),
        _settings_table(races),
        f"Runtimes: {'; '.join(builds)}.",
    ]
    return Report("\n\n".join(parts), {"races": [asdict(race) for race in races]})
