"""Runs each library's program on ONNX Runtime and on the adapter, and then times a second start of
each model that the programs used."""

import os
import pickle
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import matplotlib.font_manager
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bench.harness import contenders
from bench.harness.report import Report, join, spread, table
from bench.models import published_files, published_inputs

LIBRARIES = ("optimum", "fastembed", "rapidocr", "magika", "silero-vad")

# Of the largest difference, divided by the largest value. All but floats must be equal.
_TOLERANCE = 1e-3
_MINILM_FILES = (
    "onnx/model.onnx config.json tokenizer.json tokenizer_config.json special_tokens_map.json"
)
_PAGES = {
    "letter.png": ((900, 420), ["The old lighthouse", "stood at the edge", "Total: 1,234.50"]),
    "label.png": ((430, 110), ["Gate 27 closes"]),
}


class _Outcome(NamedTuple):
    runtime: str
    answers: dict[str, Any]
    seconds: float
    first_inputs: dict[str, Any]


def _draw_pages(folder: Path) -> None:
    font = ImageFont.truetype(matplotlib.font_manager.findfont("DejaVu Sans"), 44)
    for name, (size, lines) in _PAGES.items():
        page = Image.new("RGB", size, "white")
        ImageDraw.Draw(page).text((30, 30), "\n\n".join(lines), "black", font)
        page.save(folder / name)


def _prepare(libraries: list[str], folder: Path) -> None:
    """Lays out the files that those programs read."""
    if {"optimum", "fastembed"} & set(libraries):
        (folder / "minilm").mkdir()
        for name in _MINILM_FILES.split():
            download = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
            shutil.copyfile(download, folder / "minilm" / Path(name).name)
    if "optimum" in libraries:
        for model in "distilgpt2", "t5":
            (folder / model).symlink_to(published_files.fetch(model, "f32").parent)
    if "silero-vad" in libraries:
        np.save(folder / "speech.npy", published_inputs.recording())
    _draw_pages(folder)


def _python(python: object, folder: Path, *words: object) -> str:
    variables = {
        "INGOT_CACHE_DIR": str(folder / "cache"),
        "ORT_DISABLE_TELEMETRY": "1",
        "HF_HUB_OFFLINE": "1",
    }
    command = [str(word) for word in (python, *words)]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=True
    ).stdout


def _run_program(library: str, folder: Path, *launcher: str) -> _Outcome:
    python, result = Path(os.environ["LIBRARIES"], "bin/python"), folder / "result.pickle"
    _python(python, folder, *launcher, "-m", "bench.libraries.programs", library, folder, result)
    return _Outcome(*pickle.loads(result.read_bytes()))


def _error(ours: Any, theirs: Any) -> float:
    if not isinstance(theirs, np.ndarray):
        return 0 if len(theirs) > 0 and ours == theirs else np.inf
    if ours.shape != theirs.shape:
        return np.inf
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


def _compare(outcomes: dict[str, tuple[_Outcome, _Outcome]]) -> Report:
    rows, data = [], {}
    for library, (ours, theirs) in outcomes.items():
        errors = {name: _error(ours.answers[name], each) for name, each in theirs.answers.items()}
        wrong = [name for name, error in errors.items() if not error <= _TOLERANCE]
        if (ours.runtime, theirs.runtime) != ("Ingot", "ORT"):
            wrong.append(f"ran on {ours.runtime} and {theirs.runtime}")
        data[library] = {"errors": errors, "wrong": wrong, "s": [ours.seconds, theirs.seconds]}
        verdict = f"WRONG: {', '.join(wrong)}" if wrong else "agrees"
        times = [f"{1000 * each.seconds:.0f} ms" for each in (ours, theirs)]
        rows.append([library, verdict, f"{max(errors.values()):.1e}", *times])
    return Report(
        text=table(["library", "answers", "largest error", "ingot", "onnxruntime"], rows),
        data={"libraries": data},
        passed=not any(each["wrong"] for each in data.values()),
    )


def _race_start(model: str, inputs: Any, rounds: int, folder: Path) -> list[list[list[float]]]:
    """For the adapter and for ONNX Runtime, the three times of each round."""
    (folder / "inputs.pickle").write_bytes(pickle.dumps(inputs))
    times: dict[str, list[list[float]]] = {"ingot.onnxruntime": [], "onnxruntime": []}
    for number in range(rounds):
        for runtime in sorted(times, reverse=number % 2 == 1):
            words = "-m", "bench.libraries.start", runtime, model, folder / "inputs.pickle"
            times[runtime].append(list(map(float, _python(sys.executable, folder, *words).split())))
    return list(times.values())


def _time_starts(first_inputs: dict[str, Any], rounds: int, folder: Path) -> Report:
    rows, data, passed = [], {}, True
    for model, inputs in first_inputs.items():
        name = "/".join(Path(model).parts[-2:])
        ours, theirs = data[name] = _race_start(model, inputs, rounds, folder)
        ratios = contenders.ratios(list(map(sum, ours)), list(map(sum, theirs)))
        passed = passed and statistics.median(ratios) < 1
        parts = [" + ".join(f"{ms:.0f}" for ms in np.median(each, 0)) for each in (ours, theirs)]
        rows.append([name, *parts, spread(ratios)])
    text = table(["second start", "ingot", "onnxruntime", "ingot / onnxruntime"], rows)
    legend = "Import + session + first call, in ms. Ratios: the median (least-most)."
    return Report(text=f"{text}\n\n{legend}", data={"start_ms": data}, passed=passed)


def run(*, libraries: list[str], rounds: int, scratch: Path) -> Report:
    _prepare(libraries, scratch)
    outcomes = {
        each: (_run_program(each, scratch, "-m", "ingot.onnxruntime"), _run_program(each, scratch))
        for each in libraries
    }
    first_inputs = {
        model: inputs
        for _, theirs in outcomes.values()
        for model, inputs in theirs.first_inputs.items()
    }
    return join(_compare(outcomes), _time_starts(first_inputs, rounds, scratch))
