"""The measurements, which run.py starts: `python -m bench.gpu_kit.measure STAGE FOLDER JOB...`.

Each finding goes at once to FOLDER/JOB.jsonl, so that it survives a crash or a deadline.
"""

import copy
import filecmp
import json
import math
import os
import sys
import traceback
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import numpy as np
import torch

from bench.gpu_kit import cases, timing, weights
from bench.gpu_kit.plan import Job, Plan
from bench.harness import ingot

# The largest difference from PyTorch in f32, as a share of the output's largest value. Where
# rounding alone moves PyTorch's own answer further, Ingot is allowed a multiple of that.
_TOLERANCES = {"f32": 1e-3, "tf32": 1e-2, "f16": 1e-2, "bf16": 5e-2}
_MULTIPLE = 3

_RUNS = ("--warmup", timing.WARMUP, "--runs", timing.RUNS)


def _allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed


def _as_tuple(module: torch.nn.Module) -> timing.Forward:
    def forward(*inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = module(*inputs)
        return result if isinstance(result, tuple) else (result,)

    return forward


def _error(actual: tuple[torch.Tensor, ...], expected: tuple[torch.Tensor, ...]) -> float:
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
    """A job, as Ingot and as PyTorch take it."""

    def __init__(self, plan: Plan, job: Job, folder: Path) -> None:
        self.job = job
        self.device = plan.device
        self.findings = Findings(folder, job)
        self.bundle = job.bundle(ingot.ROOT)
        self.inputs_file = folder / f"{job.name}.inputs.npz"

        dtype = cases.DTYPES[job.precision]
        self.case = cases.build(job.case, quick=plan.quick)
        weights.load(self.case.module, job.weights(ingot.ROOT))
        self.module = copy.deepcopy(self.case.module).to(self.device, dtype)
        rounded = cases.converted(self.case.inputs, dtype)
        self.inputs = [tensor.to(self.device) for tensor in rounded.values()]
        if not self.inputs_file.exists():
            fed = self.case.inputs if job.kind == "model" else rounded
            np.savez(self.inputs_file, **{name: tensor.numpy() for name, tensor in fed.items()})
        _allow_tf32(job.precision == "tf32")

    def check(self) -> None:
        own = _as_tuple(self.module)(*self.inputs)
        _allow_tf32(False)
        exact = _as_tuple(self.case.module.to(self.device))
        expected = exact(*(tensor.to(self.device) for tensor in self.case.inputs.values()))
        _allow_tf32(self.job.precision == "tf32")
        own_error = _error(own, expected)
        slack = _MULTIPLE * own_error if math.isfinite(own_error) else 0
        self.findings.add(tolerance=max(_TOLERANCES[self.job.precision], slack))
        # Generated kernels come first, so that a library's crash does not hide their result.
        if self.device == "cuda" and self.job.kind != "memory-bound":
            self.findings.add(error_without_libraries=self._ingot_error(expected, "none"))
        self.findings.add(error=self._ingot_error(expected, "all"))

    def _ingot_error(self, expected: tuple[torch.Tensor, ...], libraries: str) -> float:
        """The second of two calls replays a CUDA graph, and must give the same bits."""
        files = [self.inputs_file.with_suffix(f".{call}.npz") for call in range(2)]
        pairs = [word for file in files for word in ("--inputs", self.inputs_file, "-o", file)]
        os.environ["INGOT_CUDA_LIBRARIES"] = libraries
        report = ingot.report("run", self.bundle, *pairs)
        self.findings.add(device=report["device"], notes=report["notes"])
        same = filecmp.cmp(files[0], files[1], shallow=False)
        with np.load(files[0]) as archive:
            actual = tuple(torch.from_numpy(archive[name]) for name in self.case.outputs)
        for file in files:
            file.unlink()
        if not same:
            self.findings.add(failure=f"with {libraries} of the libraries, a second call differs")
        return _error(actual, expected)

    def fill_compile_cache(self) -> None:
        self._compiled()
        self.findings.add(compiled=True)

    def time_ingot_and_eager(self) -> None:
        command = ("bench", self.bundle, "--inputs", self.inputs_file, *_RUNS)
        steps = ingot.report(*command, "--kernels")["kernels"]
        if self.job.kind == "model":
            milliseconds = ingot.report(*command)["median_ms"]
        else:
            milliseconds = sum(step["median_ms"] for step in steps)
        eager = _as_tuple(self.module)
        moved = sum(tensor.nbytes for tensor in (*self.inputs, *eager(*self.inputs)))
        self.findings.add(ingot_ms=milliseconds, steps=steps, bytes=moved, eager_ms=self._ms(eager))
        if self.job.kind == "memory-bound":
            self.findings.add(peak_bytes_per_ms=timing.bytes_per_ms(self.device))

    def time_compiled(self) -> None:
        compiled = self._compiled()
        self.findings.add(compile_ms=self._ms(compiled))
        if self.device == "cuda":
            self.findings.add(compile_graph_ms=self._ms(timing.captured(compiled, self.inputs)))

    def _compiled(self) -> timing.Forward:
        torch.compiler.reset()
        compiled = _as_tuple(torch.compile(self.module, dynamic=False))
        compiled(*self.inputs)
        return compiled

    def _ms(self, forward: timing.Forward) -> float:
        measure = timing.latency_ms if self.job.kind == "model" else timing.device_ms
        return measure(forward, self.inputs)


_STAGES = {
    "check": Subject.check,
    "warm": Subject.fill_compile_cache,
    "time": Subject.time_ingot_and_eager,
    "time-compiled": Subject.time_compiled,
}


def main(stage: str, folder: str, *names: str) -> None:
    torch.set_grad_enabled(False)
    plan = Plan.load(ingot.ROOT)
    jobs = {job.name: job for job in plan.jobs}
    for job in (jobs[name] for name in names):
        findings = Findings(Path(folder), job)
        try:
            _STAGES[stage](Subject(plan, job, Path(folder)))
        except CalledProcessError as failure:
            findings.add(failure=f"ingot ends with {failure.returncode}: {failure.stderr.strip()}")
        except Exception:  # One job's trouble with PyTorch must not cost the others their turn.
            findings.add(**{f"{stage}_exception": traceback.format_exc()})


if __name__ == "__main__":
    main(*sys.argv[1:])
