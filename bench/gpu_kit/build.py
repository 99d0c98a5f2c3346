"""Makes the kit: `./dev gpu-kit`."""

import argparse
import copy
import shutil
import subprocess
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from bench.gpu_kit import cases, rank_libraries, ranks, weights
from bench.gpu_kit.plan import DATA, RANK_LIBRARIES, Job, Plan
from bench.harness import ingot
from bench.models import zoo

MAX_BYTES = 48 << 20

_COPIED = [
    "dist/bin/ingot",
    "dist/lib/libingot_cuda.so",
    *rank_libraries.MODULES,
    "bench/__init__.py",
    "bench/harness/*.py",
    "bench/models/*.py",
    "bench/gpu_kit/*.py",
]
_QUICK_CASES = ["layer-norm", "convolution", "mobilenetv2"]

# Beside f32 and f16, each of the other precisions is tried on one model.
_MORE_PRECISIONS = {"resnet50": ["tf32"], "minilm": ["bf16"]}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev gpu-kit", epilog="example: ./dev gpu-kit --target cpu --quick"
    )
    parser.add_argument("--target", nargs="+", default=["cuda:sm_90"], help="default: cuda:sm_90")
    parser.add_argument(
        "--cases", nargs="+", choices=[*cases.kernel_kinds(), *zoo.MODELS], help="default: all"
    )
    parser.add_argument("--quick", action="store_true", help="a few small cases, to try the script")
    parser.add_argument("-o", "--output", type=Path, default=Path("dist/ingot-gpu-kit.tar.xz"))
    flags = parser.parse_args()
    if len({target.startswith("cuda") for target in flags.target}) > 1:
        parser.error("a kit is for CUDA targets or for CPU targets, not both")
    return flags


def _jobs(name: str, *, quick: bool) -> list[Job]:
    precisions = ["f32"] if quick else ["f32", "f16", *_MORE_PRECISIONS.get(name, [])]
    return [Job(name, cases.kernel_kinds().get(name, "model"), each) for each in precisions]


def _export(case: cases.Case, dtype: torch.dtype, path: Path) -> None:
    module = case.module if dtype == torch.float32 else copy.deepcopy(case.module).to(dtype)
    inputs = cases.converted(case.inputs, dtype)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=case.outputs,
            dynamo=False,
        )


def _target_flags(plan: Plan) -> list[str]:
    return [word for target in plan.targets for word in ("--target", target)]


def _compile(jobs: list[Job], plan: Plan, root: Path, model: Path) -> None:
    """`jobs` are those of one case."""
    case = cases.build(jobs[0].case, quick=plan.quick)
    weights.make_repetitive(case.module, list(case.inputs.values()), jobs[0].weights(root))
    targets = _target_flags(plan)
    for job in jobs:
        print(f"Compiling {job.name}", file=sys.stderr)
        # A model keeps its f32 inputs under --precision. A kernel is to move nothing but its type.
        if job.kind != "model" or job.precision == "f32":
            _export(case, cases.DTYPES[job.precision], model)
        precision = ["--precision", job.precision] if job.kind == "model" else []
        ingot.call("compile", model, "-o", job.bundle(root), "--strict", *targets, *precision)


def _compile_for_ranks(plan: Plan, root: Path, model: Path) -> None:
    print("Compiling for two ranks", file=sys.stderr)
    first, hidden, last = ranks.WIDTHS
    network = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 20]>
        network (float[batch, {first}] x) => (float[batch, {last}] y) {{
            [up] h = MatMul(x, w1)
            [tanh] a = Tanh(h)
            [down] y = MatMul(a, w2)
        }}""")
    random = np.random.default_rng(0)
    for name, shape in {"w1": (first, hidden), "w2": (hidden, last)}.items():
        values = random.standard_normal(shape, np.float32) / 8
        network.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(network, model)
    common = ["--loss", "mse", "--optimizer", "momentum", *_target_flags(plan)]
    for division, flags in ranks.DIVISIONS.items():
        ingot.call("compile", model, "-o", ranks.bundle(root, division), *common, *flags)


def _assemble(plan: Plan, root: Path) -> None:
    for pattern in _COPIED:
        for source in ingot.ROOT.glob(pattern):
            destination = root / source.relative_to(ingot.ROOT)
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, destination)
    (root / DATA).mkdir()
    plan.save(root)
    rank_libraries.copy(root / RANK_LIBRARIES)
    _compile_for_ranks(plan, root, root.parent / "model.onnx")
    for name in dict.fromkeys(job.case for job in plan.jobs):
        jobs = [job for job in plan.jobs if job.case == name]
        _compile(jobs, plan, root, root.parent / "model.onnx")


def main() -> int:
    flags = _parse()
    torch.set_grad_enabled(False)
    names = flags.cases or (_QUICK_CASES if flags.quick else [*cases.kernel_kinds(), *zoo.MODELS])
    jobs = [job for name in names for job in _jobs(name, quick=flags.quick)]
    with tempfile.TemporaryDirectory(dir=flags.output.parent) as scratch:
        root, draft = Path(scratch) / "ingot-gpu-kit", Path(scratch) / "kit.tar.xz"
        try:
            _assemble(Plan(flags.target, flags.quick, jobs), root)
        except subprocess.CalledProcessError as failure:
            print(failure.stderr, end="", file=sys.stderr)
            return failure.returncode
        with tarfile.open(draft, "w:xz", preset=1) as archive:
            archive.add(root, root.name)
        size = f"{draft.stat().st_size / (1 << 20):.1f} MiB"
        if draft.stat().st_size > MAX_BYTES:
            sys.exit(f"the kit has {size}, over {MAX_BYTES >> 20}; name fewer --cases or targets")
        draft.replace(flags.output)
    print(f"{flags.output}: {size}, {len(jobs)} jobs. On the host:")
    print(f"  tar xf {flags.output.name} && cd {root.name} && python3 -m bench.gpu_kit.run")
    return 0


if __name__ == "__main__":
    sys.exit(main())
