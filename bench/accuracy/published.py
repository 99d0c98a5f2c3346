"""Compares published models, unedited, with ONNX Runtime in answers, tokens and time."""

import math
import statistics
import sys
import timeit
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from bench.harness import ingot, oracle
from bench.harness.oracle import Arrays
from bench.harness.report import Report, table
from bench.models import published_files, published_inputs

VARIANTS = {
    "distilgpt2": ("f32", "int8"),
    "smollm2": ("f32", "int8", "int4"),
    "t5": ("f32", "int8"),
    "whisper": ("f32", "int8"),
    "minilm": ("f32", "int8"),
    "vit": ("f32", "int8"),
    "detr": ("f32", "int8"),
    "piper": ("f32",),
}

_TOKENS = 50
_THREADS = 2
_RUNS = 5
# Start of transcript, English, transcribe, no timestamps.
_WHISPER_PROMPT = [50258, 50259, 50359, 50363]
_PAST, _PRESENT = "past_key_values.", "present."


@dataclass
class Finding:
    file: str
    quantized: bool
    error: float
    limit: float
    milliseconds: float
    peer_milliseconds: float
    same_tokens: int | None = None

    @property
    def passed(self) -> bool:
        return self.error <= self.limit < math.inf and (
            self.quantized or self.same_tokens in (None, _TOKENS)
        )


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _THREADS
    options.log_severity_level = 3
    # Without VNNI, ONNX Runtime's fastest integer products saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def _declared(session: onnxruntime.InferenceSession, arrays: Arrays) -> Arrays:
    return {x.name: arrays[x.name] for x in session.get_inputs() if x.name in arrays}


def _evaluate(session: onnxruntime.InferenceSession, inputs: Arrays) -> Arrays:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, _declared(session, inputs)), strict=True))


class Subject:
    """One ONNX file, in both runtimes."""

    def __init__(self, model: str, variant: str, part: str, scratch: Path) -> None:
        self._name = f"{model} {variant} {part.partition('model')[0].strip('_')}".strip()
        self._path = published_files.fetch(model, variant, part)
        self._original = published_files.fetch(model, "f32", part)
        self._scratch = scratch
        self._bundle = self.compile("model")
        self.peer = _session(self._path)

    def compile(self, name: str, *flags: str) -> Path:
        bundle = self._scratch / f"{name}.ingot"
        ingot.call("compile", self._path, "-o", bundle, "--strict", *flags)
        return bundle

    def empty_cache(self) -> Arrays:
        """Some files leave the size of a head open, which Ingot works out."""
        return {
            x["name"]: np.zeros((1, x["shape"][1], 0, x["shape"][3]), np.float32)
            for x in ingot.report("inspect", self._bundle)["inputs"]
            if x["name"].startswith(_PAST)
        }

    def run(self, inputs: Arrays) -> Arrays:
        return self.run_calls(self._bundle, [inputs], {})[0]

    def run_calls(self, bundle: Path, calls: list[Arrays], shared: Arrays) -> list[Arrays]:
        """Successive calls on one context."""
        words: list[object] = []
        for name, array in _declared(self.peer, shared).items():
            np.save(self._scratch / f"{name}.npy", array)
            words += ["--input", f"{name}={self._scratch / name}.npy"]
        for index, inputs in enumerate(calls):
            oracle.save(self._scratch / f"in{index}.npz", _declared(self.peer, inputs))
            words += ["--inputs", self._scratch / f"in{index}.npz"]
            words += ["-o", self._scratch / f"out{index}.npz"]
        ingot.call("run", bundle, *words)
        return [oracle.load(self._scratch / f"out{index}.npz") for index in range(len(calls))]

    def measure(self, inputs: Arrays) -> Finding:
        expected = {name: y for name, y in _evaluate(self.peer, inputs).items() if y.size > 0}
        error = oracle.error(self.run(inputs), expected)
        flags = ("--inputs", self._scratch / "in0.npz", "--threads", _THREADS, "--runs", _RUNS)
        ours = ingot.report("bench", self._bundle, *flags, "--warmup", 1)["median_ms"]
        theirs = timeit.repeat(lambda: _evaluate(self.peer, inputs), number=1, repeat=_RUNS)
        quantized = self._path != self._original
        limit = oracle.TOLERANCE
        if quantized:
            # A last bit can decide a rounding, of which each layer makes more. So the runtimes
            # may differ by as much as quantization itself changes the answer.
            limit = oracle.error(_evaluate(_session(self._original), inputs), expected)
        return Finding(self._name, quantized, error, limit, ours, 1e3 * statistics.median(theirs))


def _greedy(outputs: Arrays) -> int:
    return int(outputs["logits"][0, -1].argmax())


def _step(tokens: list[int], seen: int) -> Arrays:
    return {
        "input_ids": np.array([tokens[seen:]]),
        "attention_mask": np.ones((1, len(tokens)), np.int64),
        "position_ids": np.arange(seen, len(tokens))[None],
        "use_cache_branch": np.array([seen > 0]),
    }


def _remembered(outputs: Arrays) -> Arrays:
    """A merged decoder gives the encoder's keys and values once, and after that empty tensors."""
    return {
        name.replace(_PRESENT, _PAST): y
        for name, y in outputs.items()
        if name.startswith(_PRESENT) and y.size > 0
    }


def _generate(decoder: Subject, prompt: list[int], ours: Arrays, theirs: Arrays) -> Finding:
    """Ingot is fed ONNX Runtime's tokens. If it picks each of them too, it would have led there."""
    empty = decoder.empty_cache()
    tokens, steps, past = list(prompt), [], empty
    for index in range(_TOKENS):
        steps.append(_step(tokens, len(tokens) - 1 if index > 0 else 0))
        inputs = steps[-1] | theirs | past
        outputs = _evaluate(decoder.peer, inputs)
        tokens.append(_greedy(outputs))
        past = past | _remembered(outputs)
    finding = decoder.measure(inputs)

    # Of a merged decoder, only the keys and values of its own tokens are a state.
    first = _remembered(decoder.run(steps[0] | ours | empty))
    crossed = {name: x for name, x in first.items() if ".encoder." in name}
    pattern = "*.decoder.*" if crossed else "*"
    bundle = decoder.compile("stateful", "--state", f"{_PAST}{pattern}={_PRESENT}{pattern}")
    picks = map(_greedy, decoder.run_calls(bundle, steps, ours | crossed))
    finding.same_tokens = sum(a == b for a, b in zip(picks, tokens[len(prompt) :], strict=True))
    return finding


def _examine(model: str, variant: str, scratch: Path) -> Iterator[Finding]:
    def load(part: str = "model") -> Subject:
        return Subject(model, variant, part, scratch)

    match model:
        case "distilgpt2" | "smollm2":
            yield _generate(load(), published_inputs.text(model)["input_ids"][0].tolist(), {}, {})
        case "t5" | "whisper":
            inputs = published_inputs.text(model) if model == "t5" else published_inputs.speech()
            encoder = load("encoder_model")
            yield encoder.measure(inputs)
            mask = {"encoder_attention_mask": inputs["attention_mask"]} if model == "t5" else {}
            ours, theirs = (
                mask | {"encoder_hidden_states": outputs["last_hidden_state"]}
                for outputs in (encoder.run(inputs), _evaluate(encoder.peer, inputs))
            )
            prompt = [0] if model == "t5" else _WHISPER_PROMPT
            yield _generate(load("decoder_model_merged"), prompt, ours, theirs)
        case "minilm":
            yield load().measure(published_inputs.sentences(3, 33))
        case "vit":
            yield load().measure(published_inputs.picture(224, 224))
        case "detr":
            pixel_mask = {"pixel_mask": np.ones((1, 480, 640), np.int64)}
            yield load().measure(published_inputs.picture(480, 640) | pixel_mask)
        case _:
            yield load().measure(published_inputs.phonemes())


def run(*, models: list[str], variants: list[str], scratch: Path) -> Report:
    findings: list[Finding] = []
    for model in models:
        for variant in filter(variants.__contains__, VARIANTS[model]):
            print(f"Checking {model} {variant}", file=sys.stderr)
            findings += _examine(model, variant, scratch)

    header = ["file", "error", "limit", "tokens", "Ingot ms", "ONNX Runtime ms", "result"]
    rows = [
        [
            f.file,
            f"{f.error:.1e}",
            f"{f.limit:.1e}",
            "" if f.same_tokens is None else f"{f.same_tokens}/{_TOKENS}",
            f"{f.milliseconds:.1f}",
            f"{f.peer_milliseconds:.1f}",
            "ok" if f.passed else "FAILED",
        ]
        for f in findings
    ]
    passed = all(finding.passed for finding in findings)
    legend = (
        "An error is the largest difference from ONNX Runtime over the largest output."
        " For a quantized file, the limit is ONNX Runtime's difference from the f32 file."
        f" Times are on {_THREADS} threads; a decoder's is for its last token."
    )
    return Report(
        text=f"{table(header, rows)}\n\n{legend}",
        data={"passed": passed, "findings": [asdict(finding) for finding in findings]},
        passed=passed,
    )
