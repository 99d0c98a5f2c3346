"""The kit's check of several devices: a small network runs and trains on two as it does on one."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.gpu_kit.plan import DATA, RANK_LIBRARIES, Plan
from bench.harness import ingot
from bench.harness.report import Report

# Odd sizes give the ranks unequal shares.
WIDTHS = (64, 255, 32)
_BATCH = 7
_STEPS = 5
_TOLERANCE = 1e-4
_SECONDS = 40

# The flags of `ingot compile` for each bundle. The first is the reference.
DIVISIONS = {
    "one": [],
    "data": ["--devices", "2"],
    "columns": ["--devices", "2", "--shard", "up=((1,1),(1,2))", "--shard", "down=((1,2),(2,1))"],
    "mixed": ["--devices", "2", "--shard", "up=((2,1),(1,1))", "--shard", "down=((1,2),(2,1))"],
}


def bundle(root: Path, division: str) -> Path:
    return root / DATA / f"ranks-{division}.ingot"


def _count_gpus() -> int:
    import torch

    return int(torch.cuda.device_count())


def _results(division: str, folder: Path) -> list[np.ndarray]:
    """The output before training, and the weights after it."""
    path = os.environ.get("LD_LIBRARY_PATH")
    libraries = ":".join(filter(None, [str(ingot.ROOT / RANK_LIBRARIES), path]))
    output, weights = folder / f"{division}.npy", folder / f"{division}.safetensors"
    training = ["--data", folder / "data.npz", "--batch-size", _BATCH, "--steps", _STEPS]
    for subcommand, *flags in (
        ["run", "--input", f"x={folder / 'x.npy'}", "-o", output],
        ["train", *training, "--lr", 0.1, "--save", weights],
    ):
        words = [ingot.COMMAND, subcommand, bundle(ingot.ROOT, division), *flags]
        subprocess.run(
            [str(word) for word in words],
            env=os.environ | {"LD_LIBRARY_PATH": libraries},
            capture_output=True,
            text=True,
            timeout=_SECONDS,
            check=True,
        )
    # Both weights are f32, and follow the header whose length the first eight bytes give.
    saved = weights.read_bytes()
    start = 8 + int.from_bytes(saved[:8], "little")
    return [np.load(output), np.frombuffer(saved[start:], np.float32)]


def _errors(folder: Path) -> dict[str, float]:
    random = np.random.default_rng(0)
    x, label = (random.standard_normal((3 * _BATCH, WIDTHS[i]), np.float32) for i in (0, -1))
    np.save(folder / "x.npy", x[:_BATCH])
    np.savez(folder / "data.npz", x=x, label=label)
    reference, *others = DIVISIONS
    expected = _results(reference, folder)
    errors = {}
    for division in others:
        pairs = zip(_results(division, folder), expected, strict=True)
        errors[division] = float(np.max([abs(a - b).max() / abs(b).max() for a, b in pairs]))
    return errors


def _outcome(text: str, *, passed: bool) -> Report:
    return Report(f"Two ranks against one: {text}", {"two_ranks": text}, passed)


def check(plan: Plan) -> Report:
    if plan.device == "cuda" and (gpus := _count_gpus()) < 2:
        return _outcome(
            f"skipped: NCCL needs a GPU for each rank, and this host has {gpus}", passed=True
        )
    try:
        with tempfile.TemporaryDirectory(prefix="ingot-gpu-kit-") as folder:
            errors = _errors(Path(folder))
    except subprocess.CalledProcessError as failure:
        return _outcome(f"FAILED with {failure.returncode}: {failure.stderr.strip()}", passed=False)
    except subprocess.TimeoutExpired:
        return _outcome(f"FAILED: a command took over {_SECONDS} s", passed=False)
    passed = all(error <= _TOLERANCE for error in errors.values())
    details = ", ".join(f"{division} {error:.1e}" for division, error in errors.items())
    return _outcome(f"{'ok' if passed else 'FAILED'}, with the errors: {details}", passed=passed)
