"""Turns the findings into a report."""

from collections import Counter
from typing import Any

from bench.gpu_kit.plan import Job, Plan
from bench.harness.report import Report, table

Found = dict[str, Any]

_SPEEDUP_TARGET = 1.2
_BANDWIDTH_TARGETS = {"memory-bound": 0.8, "decoding": 0.7}
_ERRORS = ("error", "error_without_libraries")
_TIMES = ("ingot_ms", "eager_ms", "compile_ms", "compile_graph_ms")


def verdict(plan: Plan, found: Found) -> str:
    if any(key.endswith("_exception") for key in found):
        return "FAILED"
    if plan.purpose == "sanitize":
        return "ok" if "exercised" in found else "NOT RUN"
    if any(found[key] > found["tolerance"] for key in _ERRORS if key in found):
        return "WRONG"
    if not found.keys() >= set(_ERRORS):
        return "NOT CHECKED"
    times = _TIMES if plan.device == "cuda" else _TIMES[:-1]
    return "ok" if plan.purpose == "check" or found.keys() >= set(times) else "NOT TIMED"


def _against(value: float, target: float, form: str) -> str:
    return f"{value:{form}}" + ("" if value >= target else " (short)")


def _row(plan: Plan, job: Job, found: Found) -> list[str]:
    def cell(key: str, form: str) -> str:
        return f"{found[key]:{form}}" if key in found else ""

    speedup = bandwidth = ""
    if "ingot_ms" in found:
        fastest = min(found[key] for key in _TIMES[1:] if key in found)
        target = 0 if job.kind in ("memory-bound", "kernel") else _SPEEDUP_TARGET
        speedup = _against(fastest / found["ingot_ms"], target, ".2f")
    if "bytes" in found and job.kind in _BANDWIDTH_TARGETS:
        peak = found["peak_bytes_per_ms"]
        share = found["bytes"] / found["ingot_ms"] / peak
        bandwidth = (
            f"{_against(share, _BANDWIDTH_TARGETS[job.kind], '.0%')} of {peak / 1e6:.0f} GB/s"
        )
    figures = [cell(key, ".1e") for key in _ERRORS] + [cell(key, ".3f") for key in _TIMES]
    return [job.name, verdict(plan, found), *figures, speedup, bandwidth]


def _remarks(job: Job, found: Found) -> list[str]:
    refusals = Counter(step["refusal"] for step in found.get("steps", []) if "refusal" in step)
    remarks = [f"{refusal} (in {count} of the steps)" for refusal, count in refusals.items()]
    remarks += found.get("notes", [])
    remarks += [
        f"{key}: {text.strip().splitlines()[-1]}"
        for key, text in found.items()
        if key.endswith("_exception")
    ]
    return [f"{job.name}: {remark}" for remark in remarks]


def summarize(plan: Plan, findings: dict[Job, Found], seconds: float) -> Report:
    header = ["job", "verdict", "error", "without libraries"]
    header += ["Ingot ms", "eager ms", "compile ms", "in a graph ms", "speed-up", "bandwidth"]
    devices = sorted({found["device"] for found in findings.values() if "device" in found})
    shares = " and ".join(
        f"{share:.0%} for {kind} work" for kind, share in _BANDWIDTH_TARGETS.items()
    )
    lines = [
        table(header, [_row(plan, job, found) for job, found in findings.items()]),
        "",
        f"On {', '.join(devices) or 'no device'}, in {seconds:.0f} s. A blank was not measured.",
        f"The speed-up is over PyTorch at its fastest. Networks aim at {_SPEEDUP_TARGET}.",
        f"The bandwidth is a share of a large copy's. The targets are {shares}.",
        *(remark for job, found in findings.items() for remark in _remarks(job, found)),
    ]
    passed = all(verdict(plan, found) == "ok" for found in findings.values())
    data = {"seconds": seconds, "jobs": {job.name: found for job, found in findings.items()}}
    return Report("\n".join(lines), data, passed)
