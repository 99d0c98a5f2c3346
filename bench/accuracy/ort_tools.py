"""Checks what ONNX Runtime's model builder, quantizers and optimizers write against ONNX Runtime.

The error is the largest in any output. Where activations are rounded, the last bit of a float can
decide which way. The error is then the first output's root mean square, and may be as large as
ONNX Runtime's own between that file and the one in floats, up to a limit.
"""

import itertools
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.harness import ingot, oracle
from bench.harness.oracle import Arrays
from bench.harness.report import Report, table
from bench.models import builder_models, tool_outputs

# For each batch size, the tokens of each call. ONNX Runtime takes a second prompt only alone.
_CALLS = {1: (5, 1, 37, 1, 1), 3: (70, 1)}
_MOST_ROUNDING = 0.05
_BUILDS = (*builder_models.PRECISIONS, "int4+session")


@dataclass(frozen=True)
class Call:
    inputs: Arrays
    expected: Arrays
    in_floats: Arrays | None = None  # For a file that rounds activations.

    def judge(self, actual: Arrays) -> tuple[float, float]:
        """The error and its tolerance."""
        if self.in_floats is None:
            return oracle.error(actual, self.expected), oracle.TOLERANCE
        rounding = oracle.rms_error(self.in_floats, self.expected)
        return oracle.rms_error(actual, self.expected), min(
            max(oracle.TOLERANCE, rounding), _MOST_ROUNDING
        )


def _build(name: str, variant: str) -> Path:
    precision, _, tool = variant.partition("+")
    path = builder_models.fetch(name, precision)
    if not tool:
        return path
    rewritten = path.with_name(f"{tool}.onnx")
    tool_outputs.TOOLS[tool](path, rewritten, {})
    return rewritten


def _builder_calls(name: str, variant: str) -> Iterator[Call]:
    precision = variant.partition("+")[0]
    for batch, counts in _CALLS.items():
        conversation = builder_models.Conversation(name, precision, batch)
        for count in counts:
            inputs, outputs = conversation.say(count)
            in_floats = oracle.evaluate(builder_models.fetch(name, "fp32"), inputs)
            yield Call(inputs, outputs, in_floats if precision == "int4" else None)


def _tool_calls(name: str, tool: str) -> Iterator[Call]:
    for batch in (1, 3):
        inputs = tool_outputs.inputs(name, batch)
        expected = oracle.evaluate(tool_outputs.fetch(name, tool), inputs)
        if tool in tool_outputs.ROUNDING_TOOLS:
            yield Call(inputs, expected, oracle.evaluate(tool_outputs.fetch(name), inputs))
        else:
            yield Call(inputs, expected)


def _check(model: Path, calls: Iterator[Call], scratch: Path) -> list[str]:
    """The error and the tolerance of the worst call, and the verdict."""
    bundle, inputs, outputs = (scratch / name for name in ("m.ingot", "in.npz", "out.npz"))
    results = []
    try:
        ingot.call("compile", model, "-o", bundle, "--nchwc-block", "host")
        for call in calls:
            oracle.save(inputs, call.inputs)
            ingot.call("run", bundle, "--inputs", inputs, "-o", outputs)
            results.append(call.judge(oracle.load(outputs)))
    except subprocess.CalledProcessError as refusal:
        return ["", "", " ".join(refusal.stderr.split())]
    error, tolerance = max(results, key=lambda result: result[0] / result[1])
    return [f"{error:.1e}", f"{tolerance:.1e}", "ok" if error <= tolerance else "FAILED"]


def run(*, pattern: str, scratch: Path) -> Report:
    rows = []
    for names, variants, fetch, calls in (
        (builder_models.MODELS, _BUILDS, _build, _builder_calls),
        (tool_outputs.NETWORKS, tool_outputs.TOOLS, tool_outputs.fetch, _tool_calls),
    ):
        for name, variant in itertools.product(names, variants):
            if re.search(pattern, case := f"{name}-{variant}"):
                rows.append([case, *_check(fetch(name, variant), calls(name, variant), scratch)])
    passed = all(row[-1] == "ok" for row in rows)
    data = {"passed": passed, "cases": {row[0]: row[-1] for row in rows}}
    return Report(table(["case", "error", "tolerance", "result"], rows), data, passed)
