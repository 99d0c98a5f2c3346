"""Times the way to a model's first result, with its file in the page cache.

Ingot's time is that of the whole `ingot run` process. ONNX Runtime's starts once Python has
imported it: `python -m bench.inference.start_up MODEL INPUTS THREADS` prints it.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.harness import contenders, ingot, oracle, peer
from bench.harness.report import Report, spread, table
from bench.models import zoo


def _race(export: zoo.Export, bundle: Path, threads: int, rounds: int) -> list[list[float]]:
    def ours(*_: int) -> float:
        flags = ("--inputs", export.inputs, "-o", bundle.with_suffix(".npz"), "--threads", threads)
        return 1000 * ingot.measure("run", bundle, *flags).seconds

    def theirs(*_: int) -> float:
        words = [sys.executable, "-m", __name__, str(export.path), str(export.inputs), str(threads)]
        return float(subprocess.run(words, capture_output=True, text=True, check=True).stdout)

    return contenders.alternate([ours, theirs], rounds, 0, 1)


def run(*, thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    export, bundle = zoo.fetch("bert", "dynamo"), scratch / "model.ingot"
    ingot.call("compile", export.path, "-o", bundle)
    races = {threads: _race(export, bundle, threads, rounds) for threads in thread_counts}
    rows = [
        [
            str(threads),
            *(f"{statistics.median(each):.0f} ms" for each in (ours, theirs)),
            spread(contenders.ratios(ours, theirs)),
        ]
        for threads, (ours, theirs) in races.items()
    ]
    text = table(["threads", "ingot", "onnxruntime", "ingot / onnxruntime"], rows)
    return Report(text=f"{text}\n\nBERT-base. Ratios: the median (least-most).", data={"ms": races})


if __name__ == "__main__":
    model, inputs, count = sys.argv[1:]
    arrays = oracle.load(Path(inputs))
    start = time.perf_counter()
    peer.LOADERS["onnxruntime"](model, arrays, int(count))()
    print(1000 * (time.perf_counter() - start))
