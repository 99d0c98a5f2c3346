"""Runs the kit, from its root: `python3 -m bench.gpu_kit.run`.

Time on a GPU is short, so the work goes in order of worth, and each stage has a deadline. First the
checks, and then torch.compile's compiling, run side by side on all cores. Timings follow one at a
time: Ingot and eager PyTorch, then whatever torch.compile has finished.
"""

import argparse
import importlib.util
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.gpu_kit import ranks, summary
from bench.gpu_kit.plan import Job, Plan
from bench.harness import ingot

# When each stage must end, as a share of the whole time.
_DEADLINES = {"check": 0.55, "warm": 0.55, "time": 0.85, "time-compiled": 1.0}


@dataclass(frozen=True)
class Session:
    folder: Path
    start: float
    seconds: float

    def measure(self, stage: str, jobs: list[Job], threads: int | None = None) -> None:
        left = self.start + _DEADLINES[stage] * self.seconds - time.monotonic()
        if left <= 0 or not jobs:
            return
        names = [job.name for job in jobs]
        print(f"{time.monotonic() - self.start:4.0f} s  {stage} {' '.join(names)}", file=sys.stderr)
        command = [sys.executable, "-m", "bench.gpu_kit.measure", stage, str(self.folder), *names]
        limits = ("OMP_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS") if threads else ()
        environment = os.environ | dict.fromkeys(limits, str(threads))
        # In a group of its own, so that the deadline also ends what it started.
        with subprocess.Popen(
            command, cwd=ingot.ROOT, env=environment, stdout=sys.stderr, process_group=0
        ) as process:
            try:
                process.wait(left)
            except subprocess.TimeoutExpired:
                print(f"{stage} has run out of time", file=sys.stderr)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def found(self, job: Job) -> summary.Found:
        path = self.folder / f"{job.name}.jsonl"
        text = path.read_text() if path.exists() else ""
        whole_lines = text.split("\n")[:-1]
        return {key: value for line in whole_lines for key, value in json.loads(line).items()}


def _use_pytorchs_libraries() -> None:
    """cuDNN opens further libraries by name, so the system's loader needs the folders too."""
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or []
    folders = [str(folder) for root in roots for folder in sorted(Path(root).glob("*/lib"))]
    for name in ("INGOT_CUDA_PATH", "LD_LIBRARY_PATH"):
        os.environ[name] = ":".join(filter(None, [os.environ.get(name), *folders]))


def _run(session: Session, jobs: list[Job], *, compare_compiled: bool) -> None:
    # Models take longest and matter most. Kernels go in batches, to start PyTorch less often.
    models = [job for job in jobs if job.kind == "model"]
    kernels = [job for job in jobs if job.kind != "model"]
    workers = len(os.sched_getaffinity(0))
    shares = max(1, workers // 4)
    batches = [[job] for job in models] + [kernels[i::shares] for i in range(shares)]
    for stage in ("check", "warm") if compare_compiled else ("check",):
        with ThreadPoolExecutor(workers) as pool:
            for task in [pool.submit(session.measure, stage, batch, 2) for batch in batches]:
                task.result()
    session.measure("time", models + kernels)
    session.measure(
        "time-compiled", [job for job in models + kernels if "compiled" in session.found(job)]
    )


def main() -> int:
    plan = Plan.load(ingot.ROOT)
    names = list(dict.fromkeys(job.case for job in plan.jobs))
    parser = argparse.ArgumentParser(prog="python3 -m bench.gpu_kit.run")
    parser.add_argument("--cases", nargs="+", choices=names, default=names, help="default: all")
    parser.add_argument("--minutes", type=float, default=7.5, help="default: %(default)s")
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument("-o", "--output", type=Path, default=Path("results.json"))
    flags = parser.parse_args()

    _use_pytorchs_libraries()
    jobs = [job for job in plan.jobs if job.case in flags.cases]
    with tempfile.TemporaryDirectory(prefix="ingot-gpu-kit-") as folder:
        session = Session(Path(folder), time.monotonic(), 60 * flags.minutes)
        two_ranks = ranks.check(plan)
        _run(session, jobs, compare_compiled=not flags.no_compile)
        findings = {job: session.found(job) for job in jobs}
    report = summary.summarize(findings, time.monotonic() - session.start)
    print(report.text)
    print(f"Two ranks against one: {two_ranks.text}")
    flags.output.write_text(json.dumps(report.data | {"two_ranks": two_ranks.text}, indent=1))
    return 0 if report.passed and two_ranks.passed else 1


if __name__ == "__main__":
    sys.exit(main())
