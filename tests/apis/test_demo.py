"""The example that `./dev demo` runs."""

import subprocess
import sys
from pathlib import Path

from tests.support.command import DEADLINE_SECONDS

DEMO = Path(__file__).resolve().parents[2] / "examples" / "demo.py"


def test_demo_checks_its_answer_and_leaves_its_files(ingot, tmp_path):
    command = [sys.executable, DEMO, "--folder", tmp_path / "demo"]
    subprocess.run(command, env=ingot.environment, timeout=DEADLINE_SECONDS, check=True)
    files = {path.name for path in (tmp_path / "demo").iterdir()}
    assert files == {"model.onnx", "model.ingot", "image.npy", "out.npz"}
