"""The measurements, which run.py starts: `python -m bench.gpu_kit.measure STAGE FOLDER JOB...`.

Each finding goes at once to FOLDER/JOB.jsonl, so that it survives a crash or a deadline.
"""

import json
import math
import os
import sys
import traceback
from pathlib import Path
from typing import Any

import ingot
import numpy as np
import torch

from bench.gpu_kit import cases, timing, weights
from bench.gpu_kit.plan import Job, Plan
from bench.gpu_kit.trials import Forward, Rival, Setting
from bench.harness import ingot as command

# The largest difference from PyTorch in f32, as a share of the output's largest value. Where
# rounding alone moves PyTorch's own answer further, Ingot is allowed a multiple of that.
_TOLERANCES = {"f32": 1e-3, "tf32": 1e-2, "f16": 1e-2, "bf16": 5e-2}
_MULTIPLE = 3
_MOST_SLACK = 0.25


def _error(actual: list[torch.Tensor], expected: list[torch.Tensor]) -> float:
    worst = 0.0
    for given, wanted in zip(actual, expected, strict=True):
        if given.shape != wanted.shape or not given.isfinite().all():
            return math.inf
        worst = max(worst, float((given.to(wanted) - wanted).abs().max() / wanted.abs().max()))
    return worst


class Findings:
    def __init__(self, folder: Path, job: Job) -> None:
        self._path = folder / f"{job.name}.jsonl"

    def add(self, **findings: Any) -> None:
        with self._path.open("a") as file:
            print(json.dumps(findings), file=file)


class Subject:
    """A job, ready for its stages."""

    def __init__(self, plan: Plan, job: Job, folder: Path) -> None:
        self.job = job
        self.folder = folder
        self.findings = Findings(folder, job)
        self.setting = Setting(plan.device, job.precision)
        self.trial = cases.build(job.case, small=job.small)
        weights.load(self.trial.module, job.weights(command.ROOT))

    def _load(self, libraries: str = "all") -> ingot.Model:
        os.environ["INGOT_CUDA_LIBRARIES"] = libraries
        model = ingot.load(self.job.bundle(command.ROOT))
        self.findings.add(device=model.target, notes=model.notes)
        return model

    def check(self) -> None:
        expected = self.trial.torch_answers(Setting(self.setting.device, "f32"))
        own_error = _error(self.trial.torch_answers(self.setting), expected)
        slack = min(_MULTIPLE * own_error, _MOST_SLACK) if math.isfinite(own_error) else 0
        self.findings.add(tolerance=max(_TOLERANCES[self.job.precision], slack))
        # Generated kernels come first, so that a library's crash does not hide their result.
        for libraries, key in (("none", "error_without_libraries"), ("all", "error")):
            answers = self.trial.ingot_answers(self._load(libraries), self.setting)
            self.findings.add(**{key: _error(answers, expected)})

    def exercise(self) -> None:
        """Runs every generated kernel, for a sanitizer to watch."""
        for libraries in ("none", "all"):
            self.trial.ingot_answers(self._load(libraries), self.setting)
        self.findings.add(exercised=True)

    def time(self) -> None:
        torch.backends.cudnn.benchmark = True
        torch.compiler.reset()
        rivals: list[Rival] = ["eager", "compile"]
        rivals += ["compile_graph"] if self.setting.device == "cuda" else []
        works = {"ingot_ms": self.trial.ingot_work(self._load(), self.setting)}
        works |= {f"{rival}_ms": self.trial.torch_work(self.setting, rival) for rival in rivals}
        self.findings.add(**timing.medians_ms(works, self.setting.device))
        peak = timing.bytes_per_ms(self.setting.device)
        self.findings.add(bytes=self.trial.needed_bytes(self.setting), peak_bytes_per_ms=peak)
        if isinstance(self.trial, Forward):
            self._time_steps(self.trial)

    def _time_steps(self, trial: Forward) -> None:
        path = self.folder / "inputs.npz"
        inputs = trial.inputs(Setting("cpu", self.job.precision))[-1]
        np.savez(path, **{name: tensor.numpy() for name, tensor in inputs.items()})
        flags = ("--inputs", path, "--warmup", 3, "--runs", 10, "--kernels")
        self.findings.add(
            steps=command.report("bench", self.job.bundle(command.ROOT), *flags)["kernels"]
        )


_STAGES = {"check": Subject.check, "exercise": Subject.exercise, "time": Subject.time}


def main(stage: str, folder: str, *names: str) -> None:
    torch.set_grad_enabled(False)
    plan = Plan.load(command.ROOT)
    jobs = {job.name: job for job in plan.jobs}
    for job in (jobs[name] for name in names):
        findings = Findings(Path(folder), job)
        findings.add(**{f"{stage}_started": True})
        try:
            _STAGES[stage](Subject(plan, job, Path(folder)))
        except Exception:
            findings.add(**{f"{stage}_exception": traceback.format_exc()})
            # A fault on the GPU spoils the whole process, so run.py starts another for the rest.
            sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
