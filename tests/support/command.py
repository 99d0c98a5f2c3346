"""Calls dist/bin/ingot as a user does."""

import itertools
import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx

COMMAND = Path(__file__).resolve().parents[2] / "dist" / "bin" / "ingot"

# Far beyond what any test needs: it only turns a hang into a failure.
DEADLINE_SECONDS = 300

_V2 = {"cx16", "lahf_lm", "popcnt", "sse4_1", "sse4_2", "ssse3"}
_V3 = _V2 | {"abm", "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
TARGETS = {"cpu:x86-64-v2": _V2, "cpu:x86-64-v3": _V3, "cpu:x86-64-v4": _V4}

# With this variable, tests compile for Arm, and its words run the command that is built for Arm.
ARM_COMMAND = shlex.split(os.environ.get("TEST_ARM_COMMAND", ""))
if ARM_COMMAND:
    TARGETS = {"cpu:aarch64": set()}

# With this variable, such as "cuda:sm_90", tests compile for that target and so run on a real GPU.
GPU_TARGET = os.environ.get("TEST_GPU_TARGET")
if GPU_TARGET:
    TARGETS = {GPU_TARGET: set()}


def command_line(arguments):
    if ARM_COMMAND and arguments[0] in ("run", "bench", "train"):
        return [*ARM_COMMAND, *arguments]
    if (ARM_COMMAND or GPU_TARGET) and arguments[0] == "compile" and "--target" not in arguments:
        return [COMMAND, *arguments, "--target", *TARGETS]
    return [COMMAND, *arguments]


def host_targets():
    """The targets that this processor runs, lowest first."""
    features = set(Path("/proc/cpuinfo").read_text().split())
    return [target for target, needed in TARGETS.items() if needed <= features]


class Ingot:
    """The command, with a working folder and a kernel cache that no other test shares."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("INGOT_", "MS_BUILD_"))
        }
        self.environment["INGOT_CACHE_DIR"] = str(folder / "cache")
        self.environment["XDG_CONFIG_HOME"] = str(folder / "config")
        self._serial = itertools.count()

    def new_path(self, suffix):
        return self.folder / f"file{next(self._serial)}{suffix}"

    def model_file(self, model):
        """The path of a model that is given as a path or as a ModelProto."""
        if isinstance(model, Path):
            return model
        path = self.new_path(".onnx")
        onnx.save(model, path)
        return path

    def inputs_file(self, inputs):
        path = self.new_path(".npz")
        np.savez(path, **inputs)
        return path

    def array_file(self, array):
        path = self.new_path(".npy")
        np.save(path, array)
        return path

    def call(self, *arguments, status=0):
        """Runs the command, and checks how it exits."""
        words = [str(word) for word in command_line(arguments)]
        result = subprocess.run(
            words,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=DEADLINE_SECONDS,
            check=False,
        )
        assert result.returncode == status, f"{' '.join(words)}\n{result.stderr}"
        return result

    def report(self, *arguments):
        return json.loads(self.call(*arguments, "--json").stdout)

    def compile(self, model, *flags):
        """Returns the bundle's path."""
        bundle = self.new_path(".ingot")
        # Without --strict, a fallback would hide a crash in the code generator.
        self.call("compile", self.model_file(model), "-o", bundle, "--strict", *flags)
        return bundle

    def run(self, bundle, inputs, *flags):
        """Returns the outputs by name."""
        outputs = self.new_path(".npz")
        feed = ("--inputs", self.inputs_file(inputs)) if inputs else ()
        self.call("run", bundle, *feed, "-o", outputs, *flags)
        with np.load(outputs) as archive:
            return dict(archive)

    def run_calls(self, bundle, calls, *flags):
        """The outputs of successive calls on one context."""
        outputs = [self.new_path(".npz") for _ in calls]
        words = []
        for inputs, output in zip(calls, outputs, strict=True):
            words += ["--inputs", self.inputs_file(inputs), "-o", output]
        self.call("run", bundle, *words, *flags)
        return [dict(np.load(output)) for output in outputs]

    def evaluate(self, model, inputs, *compile_flags):
        return self.run(self.compile(model, *compile_flags), inputs)

    def refusal(self, *arguments):
        """Checks that the command takes this for bad input and writes nothing. Returns why."""
        folder = self.new_path("")
        folder.mkdir()
        result = self.call(*arguments, "-o", folder / "output", status=2)
        assert not list(folder.iterdir())
        assert not result.stdout
        # The folder bears the test's name, which must not pass for a word of the message.
        return result.stderr.replace(str(self.folder), "")

    def compile_refusal(self, model, *flags):
        return self.refusal("compile", self.model_file(model), *flags)

    def run_refusal(self, bundle, inputs, *flags):
        return self.refusal("run", bundle, "--inputs", self.inputs_file(inputs), *flags)
