"""Kills, suspends and cuts off the ranks of a training job at random, and times the detection.

    ./dev python -m tests.soaks.cluster --faults 100

Runs take turns at being supervised, launched on one host, and launched on two. Each must end with
the weights and the log of an unbroken run, bit for bit.
"""

import argparse
import collections
import contextlib
import itertools
import os
import random
import shutil
import signal
import statistics
import tempfile
import time
from pathlib import Path

from tests.support import training
from tests.support.cluster import Job, wait_for
from tests.support.command import Ingot
from tests.support.network import Network, Unavailable

RANKS = 4
STEPS = 2000
TIMEOUT_SECONDS = 2
FAULTS_IN_A_RUN = 12
SETTINGS = f"--steps {STEPS} --batch-size 16 --lr 0.003 --warmup 9 --schedule cosine"
RECOVERY = (
    "--log log.jsonl --save w.safetensors --checkpoint-dir checkpoints --checkpoint-every 5 "
    f"--keep 2 --max-restarts 1000 --timeout {TIMEOUT_SECONDS}s"
)


class Saboteur:
    """Does harm to one job, and stands in for the scheduler that replaces a dead rank."""

    def __init__(self, job, layout, network, dice):
        self.job, self.layout, self.network, self.dice = job, layout, network, dice
        if layout == "supervised":
            job.supervise()
        else:
            for rank in range(RANKS):
                self._launch(rank)

    def strike(self):
        """Returns what it did, and how many seconds the last survivor took to say so."""
        victim = self.dice.randrange(RANKS)
        if self.dice.random() < 0.2:
            return self._strike_in_recovery(victim), None
        self.job.await_step(self.job.step() + 10)
        time.sleep(self.dice.uniform(0, 0.05))
        if self.dice.random() < 0.3:
            wait_for(self.job.is_saving)
        faults = [self._kill, self._kill, self._suspend, self._stall]
        return self.dice.choice(faults + [self._cut] * (self.layout == "two hosts"))(victim)

    def _kill(self, victim):
        seconds = self._time_detection([victim], lambda: self._signal(victim, signal.SIGKILL))
        self._replace(victim)
        return "killed", seconds

    def _suspend(self, victim):
        seconds = self._time_detection([victim], lambda: self._signal(victim, signal.SIGSTOP))
        self._signal(victim, signal.SIGCONT)
        return "suspended", seconds

    def _stall(self, victim):
        self._pause(victim, self.dice.uniform(0, TIMEOUT_SECONDS / 2))
        return "suspended briefly", None

    def _cut(self, _):
        seconds = self._time_detection([2, 3], lambda: self.network.unplug(1))
        self.network.plug(1)
        return "cut off", seconds

    def _strike_in_recovery(self, victim):
        """A rank that has not joined yet is only late, so nobody need notice this."""
        time.sleep(self.dice.uniform(0, 0.3))
        if self.dice.random() < 0.3:
            self._pause(victim, TIMEOUT_SECONDS + 0.5)
            return "suspended soon after the last fault"
        self._signal(victim, signal.SIGKILL)
        self._replace(victim)
        return "killed soon after the last fault"

    def _time_detection(self, victims, harm):
        others = [process for rank, process in self.job.ranks.items() if rank not in victims]
        marks = {process: len(process.stderr) for process in others or self.job.reporters()}

        def blamed():
            texts = [process.stderr[mark:] for process, mark in marks.items()]
            return [
                next((line for line in text.splitlines() if "; restart " in line), None)
                for text in texts
            ]

        start = time.monotonic()
        harm()
        wait_for(lambda: all(blamed()))
        seconds = time.monotonic() - start
        culprits = tuple(f"ingot: note: rank {victim} (" for victim in victims)
        assert all(line.startswith(culprits) for line in blamed()), (victims, blamed())
        return seconds

    def _pause(self, rank, seconds):
        self._signal(rank, signal.SIGSTOP)
        time.sleep(seconds)
        self._signal(rank, signal.SIGCONT)

    def _signal(self, rank, number):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.job.pid(rank), number)

    def _replace(self, rank):
        if self.layout != "supervised":
            self.job.ranks[rank].finish(-signal.SIGKILL)
            self._launch(rank)

    def _launch(self, rank):
        if self.layout == "one host":
            self.job.launch(rank)
        else:
            place = {"within": self.network.within(rank // 2), "UCX_TLS": "tcp"}
            self.job.launch(rank, MASTER_ADDR=self.network.address(0), INGOT_JOB_TOKEN="t", **place)


def soak(ingot, network, faults, seed):
    """Returns the number of runs, and the detection times by kind of fault."""
    dice, times = random.Random(seed), collections.defaultdict(list)
    bundle = training.compile_for_training(ingot, training.noisy(256), "adamw", "--devices", RANKS)
    data = ingot.inputs_file(training.samples(211))
    unbroken = training.train(ingot, bundle, data, *SETTINGS.split())
    command = ("train", bundle, "--data", data, *SETTINGS.split(), *RECOVERY.split())
    log = ingot.folder / "log.jsonl"

    layouts = itertools.cycle(["supervised", "one host"] + ["two hosts"] * bool(network))
    for run, layout in enumerate(layouts, start=1):
        log.unlink()
        with Job(ingot, RANKS, *command) as job:
            saboteur = Saboteur(job, layout, network, dice)
            for _ in range(min(faults, FAULTS_IN_A_RUN)):
                # A rank that is replaced after its job has ended would wait for nobody.
                if job.step() > STEPS * 0.7:
                    break
                kind, seconds = saboteur.strike()
                times[kind].append(seconds)
                faults -= 1
            job.finish()
        assert (ingot.folder / "w.safetensors").read_bytes() == unbroken.saved, layout
        assert training.read_log(log) == unbroken.log, layout
        shutil.rmtree(ingot.folder / "checkpoints")
        if faults == 0:
            return run, times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ingot-soak-"))
        try:
            network = stack.enter_context(Network(hosts=2))
        except Unavailable as reason:
            network = None
            print(f"no link is cut, for want of network namespaces: {reason}")
        runs, times = soak(Ingot(Path(folder)), network, flags.faults, flags.seed)
    print(f"{runs:4}  runs ended as the unbroken one, with --timeout {TIMEOUT_SECONDS}s")
    for kind, seconds in sorted(times.items()):
        line = f"{len(seconds):4}  {kind}"
        if all(seconds):
            line += (
                f": named after {statistics.median(seconds):.2f} s, at worst {max(seconds):.2f} s"
            )
        print(line)


if __name__ == "__main__":
    main()
