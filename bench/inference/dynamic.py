"""Times a bundle whose batch and sequence are dynamic against one fixed to the same sizes."""

import statistics
from pathlib import Path

from bench.harness import contenders, ingot, oracle
from bench.harness.report import Report, table
from bench.models import published_inputs, zoo

_SHAPES = ((1, 7), (1, 50), (3, 33), (1, 128), (8, 128))
# A turn takes about this many tokens, so that all turns take about as long.
_TOKENS_PER_TURN = 600


def run(*, thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    model = zoo.fetch_published_minilm()
    dynamic, fixed, inputs = (scratch / name for name in ("any.ingot", "fixed.ingot", "in.npz"))
    ingot.call("compile", model, "-o", dynamic)
    rows, trials = [], []
    for batch, tokens in _SHAPES:
        ingot.call("compile", model, "-o", fixed, "--shape", f"input_ids={batch},{tokens}")
        oracle.save(inputs, published_inputs.sentences(batch, tokens))
        runs = max(2, _TOKENS_PER_TURN // (batch * tokens))
        for threads in thread_counts:
            turns = [contenders.ingot_turn(bundle, inputs, threads) for bundle in (dynamic, fixed)]
            times = [[turn(1 + runs // 4, runs) for turn in turns] for _ in range(rounds)]
            ratios = [any_size / one_size for any_size, one_size in times]
            trials.append({"batch": batch, "tokens": tokens, "threads": threads, "ratios": ratios})
            rows.append(
                [
                    f"{batch}x{tokens}",
                    str(threads),
                    *(f"{statistics.median(column):.2f} ms" for column in zip(*times, strict=True)),
                    f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})",
                ]
            )
    header = ["tokens", "threads", "dynamic", "fixed", "dynamic / fixed"]
    return Report(table(header, rows), {"trials": trials})
