"""Packs the parts of the kit: `./dev gpu-kit`."""

import argparse
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch

from bench.gpu_kit import cases, parts, rank_libraries, ranks, weights
from bench.gpu_kit.plan import DATA, RANK_LIBRARIES, Job, Plan
from bench.harness import ingot

MAX_BYTES = 48 << 20

_COPIED = [
    "dist/bin/ingot",
    "dist/lib/libingot.so.1",
    "dist/lib/libingot_cuda.so",
    "dist/python/ingot/*.py",
    "dist/python/ingot/*.so",
    "bench/__init__.py",
    *(f"bench/{package}/*.py" for package in ("gpu_kit", "harness", "models", "training")),
]


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev gpu-kit", epilog="example: ./dev gpu-kit --target cpu --quick --parts kernels"
    )
    parser.add_argument("--target", nargs="+", default=["cuda:sm_90"], help="default: cuda:sm_90")
    parser.add_argument(
        "--parts", nargs="+", choices=parts.NAMES, default=parts.NAMES, help="default: all"
    )
    parser.add_argument("--quick", action="store_true", help="a few small cases, to try the script")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("dist"), help="a folder; default: dist"
    )
    flags = parser.parse_args()
    if len({target.startswith("cuda") for target in flags.target}) > 1:
        parser.error("a kit is for CUDA targets or for CPU targets, not both")
    return flags


def _target_flags(plan: Plan) -> list[str]:
    return [word for target in plan.targets for word in ("--target", target)]


def _compile(job: Job, plan: Plan, root: Path, model: Path) -> None:
    print(f"Compiling {job.name}", file=sys.stderr)
    trial = cases.build(job.case, small=job.small)
    weights.make_repetitive(trial.module, trial.sample(), job.weights(root))
    flags = trial.export(model, job.precision)
    ingot.call("compile", model, "-o", job.bundle(root), "--strict", *_target_flags(plan), *flags)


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
    has_ranks = plan.purpose == "check"
    for pattern in _COPIED + (rank_libraries.MODULES if has_ranks else []):
        for source in ingot.ROOT.glob(pattern):
            destination = root / source.relative_to(ingot.ROOT)
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, destination)
    (root / "dist/python/ingot/lib").symlink_to("../../lib")
    (root / DATA).mkdir()
    plan.save(root)
    model = root.parent / "model.onnx"
    if has_ranks:
        rank_libraries.copy(root / RANK_LIBRARIES)
        _compile_for_ranks(plan, root, model)
    for job in plan.jobs:
        _compile(job, plan, root, model)


def _pack(name: str, plan: Plan, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        root, draft = Path(scratch, name), Path(scratch, f"{name}.tar.xz")
        _assemble(plan, root)
        with tarfile.open(draft, "w:xz", preset=1) as archive:
            archive.add(root, name)
        size = f"{draft.stat().st_size / (1 << 20):.1f} MiB"
        if draft.stat().st_size > MAX_BYTES:
            sys.exit(f"{name} has {size}, over {MAX_BYTES >> 20}; name fewer targets")
        print(f"{draft.replace(folder / draft.name)}: {size}, {len(plan.jobs)} jobs")


def main() -> int:
    flags = _parse()
    torch.set_grad_enabled(False)
    try:
        for part in flags.parts:
            name = f"ingot-gpu-kit-{parts.NAMES.index(part) + 1}-{part}"
            _pack(name, parts.plan(part, flags.target, quick=flags.quick), flags.output)
    except subprocess.CalledProcessError as failure:
        print(failure.stderr, end="", file=sys.stderr)
        return failure.returncode
    print("On the GPU's host, unpack each in turn, and in its folder: python3 -m bench.gpu_kit.run")
    return 0


if __name__ == "__main__":
    sys.exit(main())
