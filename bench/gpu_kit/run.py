"""Runs a part of the kit, from its root: `python3 -m bench.gpu_kit.run`.

Checks run side by side. Timings follow one at a time, so that PyTorch tunes its kernels on an idle
GPU. Whatever the deadline cuts off counts as a failure.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.gpu_kit import ranks, summary
from bench.gpu_kit.plan import Job, Plan
from bench.harness import ingot, nvidia_wheels, report

_SANITIZER = "compute-sanitizer"
_SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck")
# More processes would not fit in the GPU's memory.
_MAX_WORKERS = 8


@dataclass(frozen=True)
class Session:
    folder: Path
    start: float
    seconds: float

    def measure(self, stage: str, jobs: list[Job]) -> None:
        """A job that ends its process does not cost the others their turn."""
        while jobs and not self.call(stage, jobs):
            rest = [job for job in jobs if f"{stage}_started" not in self.found(job)]
            jobs = rest if rest != jobs else []

    def call(self, stage: str, jobs: list[Job], under: Sequence[str] = ()) -> bool:
        """Whether the process, or the command that it ran `under`, ended well and in time."""
        elapsed, names = time.monotonic() - self.start, [job.name for job in jobs]
        if elapsed >= self.seconds:
            return False
        print(f"{elapsed:4.0f} s  {stage} {' '.join(names)}", file=sys.stderr)
        command = [*under, sys.executable, "-m", "bench.gpu_kit.measure", stage, str(self.folder)]
        # In a group of its own, so that the deadline also ends what it started.
        with subprocess.Popen(
            [*command, *names], cwd=ingot.ROOT, stdout=sys.stderr, process_group=0
        ) as process:
            try:
                return process.wait(self.seconds - elapsed) == 0
            except subprocess.TimeoutExpired:
                print(f"{stage} has run out of time", file=sys.stderr)
                return False
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def found(self, job: Job) -> summary.Found:
        path = self.folder / f"{job.name}.jsonl"
        text = path.read_text() if path.exists() else ""
        whole_lines = text.split("\n")[:-1]
        return {key: value for line in whole_lines for key, value in json.loads(line).items()}


def _check(session: Session, jobs: list[Job]) -> None:
    workers = min(len(os.sched_getaffinity(0)), _MAX_WORKERS, len(jobs))
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(lambda first: session.measure("check", jobs[first::workers]), range(workers)))


def _sanitize(session: Session, jobs: list[Job]) -> report.Report:
    if shutil.which(_SANITIZER) is None:
        return report.Report(f"FAILED: there is no {_SANITIZER} in PATH", {}, passed=False)

    def watch(tool: str) -> bool:
        # Only Ingot's own kernels are watched. Calls that fail by design, as the libraries' do
        # while they look for an engine, are no errors.
        flags = ["--kernel-name", "regex=^kernel_[0-9a-f]{16}$", "--report-api-errors", "no"]
        return session.call(
            "exercise", jobs, [_SANITIZER, "--tool", tool, "--error-exitcode", "1", *flags]
        )

    with ThreadPoolExecutor(len(_SANITIZER_TOOLS)) as pool:
        clean = dict(zip(_SANITIZER_TOOLS, pool.map(watch, _SANITIZER_TOOLS), strict=True))
    text = ", ".join(f"{tool} {'ok' if passed else 'FAILED'}" for tool, passed in clean.items())
    return report.Report(f"Sanitizer: {text}", {"sanitizer": clean}, all(clean.values()))


def _run(session: Session, plan: Plan, jobs: list[Job]) -> report.Report:
    others = []
    if plan.purpose == "sanitize":
        others.append(_sanitize(session, jobs))
    else:
        _check(session, jobs)
    if plan.purpose == "check":
        others.append(ranks.check(plan))
    if plan.purpose == "time":
        session.measure("time", jobs)
    findings = {job: session.found(job) for job in jobs}
    return report.join(summary.summarize(plan, findings, time.monotonic() - session.start), *others)


def main() -> int:
    plan = Plan.load(ingot.ROOT)
    names = list(dict.fromkeys(job.case for job in plan.jobs))
    parser = argparse.ArgumentParser(prog="python3 -m bench.gpu_kit.run")
    parser.add_argument("--cases", nargs="+", choices=names, default=names, help="default: all")
    parser.add_argument("--minutes", type=float, default=7.5, help="default: %(default)s")
    parser.add_argument("-o", "--output", type=Path, default=Path("results.json"))
    flags = parser.parse_args()

    os.environ |= nvidia_wheels.environment()
    folders = [str(ingot.ROOT / "dist" / "python"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = ":".join(filter(None, folders))
    with tempfile.TemporaryDirectory(prefix="ingot-gpu-kit-") as folder:
        session = Session(Path(folder), time.monotonic(), 60 * flags.minutes)
        result = _run(session, plan, [job for job in plan.jobs if job.case in flags.cases])
    print(result.text)
    flags.output.write_text(json.dumps(result.data, indent=1))
    return 0 if result.passed else 1


if __name__ == "__main__":
    sys.exit(main())
