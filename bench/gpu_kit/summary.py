"""Turns the findings into a report."""

from collections import Counter
from typing import Any

from bench.gpu_kit.plan import Job
from bench.harness.report import Report, table

Found = dict[str, Any]

SPEEDUP_TARGET = 1.2
BANDWIDTH_TARGET = 0.8


def _verdict(found: Found) -> str:
    errors = [found[key] for key in ("error", "error_without_libraries") if key in found]
    if "failure" in found or any(error > found["tolerance"] for error in errors):
        return "FAILED"
    return "ok" if "error" in found else "NOT CHECKED"


def _against(value: float, target: float, form: str) -> str:
    return f"{value:{form}}" + ("" if value >= target else " (short)")


def _row(job: Job, found: Found) -> list[str]:
    def cell(key: str, form: str) -> str:
        return f"{found[key]:{form}}" if key in found else ""

    speedup = bandwidth = ""
    rivals = [found[key] for key in ("compile_ms", "compile_graph_ms") if key in found]
    if rivals and "ingot_ms" in found:
        target = SPEEDUP_TARGET if job.kind == "model" else 0
        speedup = _against(min(rivals) / found["ingot_ms"], target, ".2f")
    if "peak_bytes_per_ms" in found:
        share = found["bytes"] / found["ingot_ms"] / found["peak_bytes_per_ms"]
        bandwidth = (
            _against(share, BANDWIDTH_TARGET, ".0%")
            + f" of {found['peak_bytes_per_ms'] / 1e6:.0f} GB/s"
        )
    errors = [cell(key, ".1e") for key in ("error", "error_without_libraries")]
    times = [cell(f"{key}_ms", ".3f") for key in ("ingot", "eager", "compile", "compile_graph")]
    return [job.name, _verdict(found), *errors, *times, speedup, bandwidth]


def _remarks(job: Job, found: Found) -> list[str]:
    refusals = Counter(step["refusal"] for step in found.get("steps", []) if "refusal" in step)
    remarks = [f"{refusal} (in {count} of the steps)" for refusal, count in refusals.items()]
    remarks += found.get("notes", [])
    for key, text in found.items():
        if key == "failure":
            remarks.append(text)
        elif key.endswith("_exception"):
            remarks.append(f"{key}: {text.strip().splitlines()[-1]}")
    return [f"{job.name}: {remark}" for remark in remarks]


def summarize(findings: dict[Job, Found], seconds: float) -> Report:
    header = [
        "job",
        "check",
        "error",
        "without libraries",
        "Ingot ms",
        "eager ms",
        "compile ms",
        "in a graph ms",
        "speed-up",
        "bandwidth",
    ]
    devices = sorted({found["device"] for found in findings.values() if "device" in found})
    lines = [
        table(header, [_row(job, found) for job, found in findings.items()]),
        "",
        f"On {', '.join(devices) or 'no device'}, in {seconds:.0f} s. A blank was not measured.",
        "The speed-up is over the faster use of torch.compile.",
        f"For models, the target is {SPEEDUP_TARGET}.",
        f"For memory-bound kernels, the target is {BANDWIDTH_TARGET:.0%} of a copy's bandwidth.",
        *(remark for job, found in findings.items() for remark in _remarks(job, found)),
    ]
    passed = all(_verdict(found) == "ok" for found in findings.values())
    data = {"seconds": seconds, "jobs": {job.name: found for job, found in findings.items()}}
    return Report("\n".join(lines), data, passed)
