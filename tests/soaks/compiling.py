"""Compiles again and again while workers are killed and suspended at random.

    ./dev python -m tests.soaks.compiling --compiles 200

Each compile must give right outputs or a named error, and leave no process behind.
"""

import argparse
import collections
import json
import random
import re
import signal
import tempfile
import time
from pathlib import Path

from tests.support import networks, reference
from tests.support.command import DEADLINE_SECONDS, Ingot
from tests.support.graph import normal
from tests.support.processes import Background

# From a rare mishap to so many that no kernel gets through.
SECONDS_BETWEEN_BLOWS = (0.5, 0.2, 0.1, 0.03)
BLOWS = (signal.SIGKILL,) * 5 + (signal.SIGTERM,) * 4 + (signal.SIGSTOP,)
NAMED_ERROR = re.compile(r"error: cannot compile the \w+ kernel of '.+(SIG[A-Z]+|deadline)")


def harass(compiling, dice, tally):
    interval = dice.choice(SECONDS_BETWEEN_BLOWS)
    deadline = time.monotonic() + DEADLINE_SECONDS
    while compiling.process.poll() is None:
        assert time.monotonic() < deadline, "the compile hangs"
        if workers := compiling.descendants():
            blow = dice.choice(BLOWS)
            compiling.signal(dice.choice(workers), blow)
            tally[blow.name] += 1
        time.sleep(dice.expovariate(1 / interval))


def soak(ingot, compiles, seed):
    """Returns how often each signal was sent and each ending came about."""
    dice, tally = random.Random(seed), collections.Counter()
    ingot.environment["TMPDIR"] = str(ingot.folder)
    subjects = [
        (ingot.model_file(model), inputs, reference.evaluate(model, inputs))
        for model, inputs in (
            (networks.perceptron(), {"x": normal(7, 5)}),
            (networks.encoder(), networks.sentences(2, 9)),
        )
    ]
    for _ in range(compiles):
        model, inputs, expected = dice.choices(subjects, weights=(4, 1))[0]
        bundle = ingot.new_path(".ingot")
        flags = ("-j", dice.randint(1, 3), "--kernel-timeout", "1s", "--no-cache", "--json")
        with Background(ingot, "compile", model, "-o", bundle, *flags) as compiling:
            harass(compiling, dice, tally)
            result = compiling.finish()
        if result.returncode == 0:
            reference.assert_close(ingot.run(bundle, inputs), expected)
            fell_back = json.loads(result.stdout)["fallbacks"]
            tally["right after a fallback" if fell_back else "right"] += 1
        else:
            assert result.returncode in (1, 3), result
            assert NAMED_ERROR.search(result.stderr), result.stderr
            assert not bundle.exists()
            tally["named error"] += 1
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--compiles", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="ingot-soak-") as folder:
        tally = soak(Ingot(Path(folder)), flags.compiles, flags.seed)
    for name, count in sorted(tally.items()):
        print(f"{count:6}  {name}")


if __name__ == "__main__":
    main()
