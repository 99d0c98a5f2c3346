"""Freezes this release's files: `./dev python -m tests.compatibility.write`.

Write a program.c and a script.py beside them, which use what the release has added.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from ingot import __version__

from tests.support.command import COMMAND, Ingot
from tests.support.graph import Graph, f32, i64


def linear():
    """y = x w + b, where w[i][j] = (i - 2j) / 8 and b[j] = j / 4: exact in f32."""
    g = Graph()
    w = g.constant(f32(np.fromfunction(lambda i, j: (i - 2 * j) / 8, (5, 3))), "w")
    b = g.constant(f32(np.arange(3) / 4), "b")
    return g.model(y=g.Add(g.MatMul(g.input("x", ["batch", 5]), w), b))


def main():
    folder = Path(__file__).resolve().parent / __version__
    bundle = folder / "model.ingot"
    if bundle.exists():
        raise SystemExit(f"{bundle} exists, and a release's files never change")
    folder.mkdir(exist_ok=True)
    shutil.copy(COMMAND.parent.parent / "include" / "ingot.h", folder)
    with tempfile.TemporaryDirectory() as scratch:
        ingot = Ingot(Path(scratch))
        training = ("--loss", "softmax-cross-entropy", "--optimizer", "momentum")
        shutil.copy(ingot.compile(linear(), "--target", "cpu:x86-64-v2", *training), bundle)
        np.savez(folder / "data.npz", x=f32(np.eye(5)), label=i64([0, 1, 2, 0, 1]))
        flags = ("--batch-size", 5, "--steps", 2, "--lr", 0.5, "--no-shuffle")
        data = ("--data", folder / "data.npz")
        ingot.call("train", bundle, *data, *flags, "--checkpoint-dir", folder / "checkpoints")


if __name__ == "__main__":
    main()
