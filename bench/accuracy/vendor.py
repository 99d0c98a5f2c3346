"""Checks that the tests of ONNX Runtime's own operators expect what ONNX Runtime computes."""

import onnxruntime

from bench.harness.report import Report, table
from tests.vendor import CASES, Case


def _verdict(case: Case) -> str:
    if not case.has_cpu_kernel:
        return "no CPU kernel"
    model = case.model.SerializeToString()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = list(case.expected)
    try:
        case.check(dict(zip(names, session.run(names, case.inputs), strict=True)))
    except AssertionError:
        return "FAILED"
    return "ok"


def run() -> Report:
    verdicts = {name: _verdict(case) for name, case in CASES.items()}
    passed = "FAILED" not in verdicts.values()
    text = table(["case", "result"], [list(row) for row in verdicts.items()])
    return Report(text=text, data={"passed": passed, "cases": verdicts}, passed=passed)
