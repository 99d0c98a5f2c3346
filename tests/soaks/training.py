"""Kills training at random moments, and resumes it each time.

    ./dev python -m tests.soaks.training --kills 100

Each run that reaches its end must have the weights and the log of an unbroken one, bit for bit.
"""

import argparse
import collections
import random
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support import training
from tests.support.command import Ingot
from tests.support.processes import Background

SETTINGS = "--batch-size 8 --accumulate 2 --epochs 40 --lr 0.01 --warmup 9 --schedule cosine"
CHECKPOINTS = "--checkpoint-dir checkpoints --checkpoint-every 3 --keep 2"
KILLS_IN_A_RUN = 10


def soak(ingot, bundle, kills, seed):
    """Returns how often each thing came about."""
    dice, tally = random.Random(seed), collections.Counter()
    data = ingot.inputs_file(training.samples(53))
    unbroken = training.train(ingot, bundle, data, *SETTINGS.split())
    flags = (*SETTINGS.split(), *CHECKPOINTS.split())

    def finish():
        run = training.train(ingot, bundle, data, *flags)
        assert (run.saved, run.log) == (unbroken.saved, unbroken.log)
        shutil.rmtree(ingot.folder / "checkpoints")

    start = time.monotonic()
    finish()
    longest_life = 3 * (time.monotonic() - start) / KILLS_IN_A_RUN
    command = ("train", bundle, "--data", data, "--log", "log.jsonl", *flags)
    while tally["kills"] < kills:
        with Background(ingot, *command, "--threads", dice.randint(1, 3)) as running:
            try:
                running.process.wait(dice.uniform(0, longest_life))
            except subprocess.TimeoutExpired:
                running.process.kill()
            result = running.finish()
        assert result.returncode in (0, -signal.SIGKILL), result
        assert "damaged" not in result.stderr, result
        tally["kills"] += result.returncode != 0
        tally["resumptions"] += "resuming" in result.stderr
        tally["half-written checkpoints skipped"] += "half-written" in result.stderr
        if result.returncode == 0 or tally["kills"] == kills:
            finish()
            tally["runs that ended as the unbroken one"] += 1
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="ingot-soak-") as folder:
        ingot = Ingot(Path(folder))
        bundle = training.compile_for_training(ingot, training.noisy(width=256), "adamw")
        tally = soak(ingot, bundle, flags.kills, flags.seed)
    for name, count in sorted(tally.items()):
        print(f"{count:6}  {name}")


if __name__ == "__main__":
    main()
