"""A user's program for each library. None of them knows of Ingot.

`python -m bench.libraries.programs NAME FOLDER RESULT` runs one on the files in the folder, and
pickles its answers, its time, and the first inputs that each model got.
"""

import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

Answers = dict[str, Any]
# Loads the models, and returns the work to be done with them.
Program = Callable[[Path], Callable[[], Answers]]

SENTENCES = [
    "Hello.",
    "The old lighthouse stood at the edge of the village.",
    "Every evening the keeper climbed the stairs to light the lamp, so that the fishermen could"
    " find their way home through the fog.",
]


def optimum(folder: Path) -> Callable[[], Answers]:
    from optimum.onnxruntime import (
        ORTModelForCausalLM,
        ORTModelForFeatureExtraction,
        ORTModelForSeq2SeqLM,
    )
    from transformers import AutoTokenizer

    def load(kind: Any, name: str, texts: list[str], **options: Any) -> tuple[Any, Any]:
        tokenizer = AutoTokenizer.from_pretrained(folder / name)
        tokens = tokenizer(texts, padding=len(texts) > 1, return_tensors="pt")
        return kind.from_pretrained(folder / name, **options), tokens

    encoder, sentences = load(ORTModelForFeatureExtraction, "minilm", SENTENCES)
    to_translate = [f"translate English to German: {each}" for each in SENTENCES]
    generators = {
        "distilgpt2": load(ORTModelForCausalLM, "distilgpt2", SENTENCES[1:2]),
        "t5": load(ORTModelForSeq2SeqLM, "t5", to_translate),
    }

    def work() -> Answers:
        answers = {}
        for is_bound in False, True:
            encoder.use_io_binding = is_bound
            answers[f"minilm {is_bound=}"] = encoder(**sentences).last_hidden_state.numpy()
            for name, (model, tokens) in generators.items():
                model.use_io_binding = is_bound
                generated = model.generate(**tokens, max_new_tokens=20, num_beams=1 + is_bound)
                answers[f"{name} {is_bound=}"] = generated.tolist()
        return answers

    return work


def fastembed(folder: Path) -> Callable[[], Answers]:
    from fastembed import TextEmbedding

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = TextEmbedding(name, specific_model_path=str(folder / "minilm"))
    return lambda: {
        "documents": np.array(list(model.embed(SENTENCES * 20, batch_size=32))),
        "query": np.array(list(model.query_embed(SENTENCES[0]))),
    }


def rapidocr(folder: Path) -> Callable[[], Answers]:
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "error"})

    def work() -> Answers:
        answers = {}
        for picture in sorted(folder.glob("*.png")):
            found = engine(picture)
            answers[f"{picture.name} texts"] = found.txts
            answers[f"{picture.name} boxes"] = found.boxes.tolist()
            answers[f"{picture.name} scores"] = np.array(found.scores)
        return answers

    return work


def magika(folder: Path) -> Callable[[], Answers]:
    from magika import Magika

    model = Magika()
    root = Path(__file__).parents[2]
    patterns = "docs/*", "runtime/api/include/*", "scripts/*.*"
    paths = sorted(path for pattern in patterns for path in root.glob(pattern))

    def work() -> Answers:
        found = [*model.identify_paths(paths), model.identify_bytes(paths[0].read_bytes())]
        return {
            "labels": [str(each.output.label) for each in found],
            "scores": np.array([each.score for each in found]),
        }

    return work


def silero_vad(folder: Path) -> Callable[[], Answers]:
    import silero_vad as silero
    import torch

    speech = np.load(folder / "speech.npy")
    wave = torch.from_numpy(np.concatenate([speech, np.zeros(16000), speech]).astype(np.float32))
    models = {opset: silero.load_silero_vad(onnx=True, opset_version=opset) for opset in (15, 16)}
    by_sequence = silero.load_silero_vad(sequence=True)

    def work() -> Answers:
        answers = {"sequence": silero.get_speech_timestamps_sequence(wave, by_sequence)}
        for opset, model in models.items():
            answers[f"{opset} stretches"] = silero.get_speech_timestamps(wave, model)
            answers[f"{opset} batch"] = model.audio_forward(wave.repeat(2, 1), 16000).numpy()
        answers["8 kHz"] = models[16].audio_forward(wave[::2], 8000).numpy()
        return answers

    return work


PROGRAMS: dict[str, Program] = {
    "optimum": optimum,
    "fastembed": fastembed,
    "rapidocr": rapidocr,
    "magika": magika,
    "silero-vad": silero_vad,
}


def _record_first_inputs() -> dict[str, Any]:
    """By the model's path."""
    first_inputs: dict[str, Any] = {}
    run = onnxruntime.InferenceSession.run

    def recording(session: Any, names: Any, inputs: Any, *rest: Any, **keywords: Any) -> Any:
        first_inputs.setdefault(str(session._model_path), inputs)
        return run(session, names, inputs, *rest, **keywords)

    onnxruntime.InferenceSession.run = recording  # type: ignore[method-assign]
    return first_inputs


def main(name: str, folder: str, result: str) -> None:
    first_inputs = _record_first_inputs()
    work = PROGRAMS[name](Path(folder))
    answers = work()
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    runtime = onnxruntime.get_build_info().split()[0]
    Path(result).write_bytes(pickle.dumps((runtime, answers, seconds, first_inputs)))


if __name__ == "__main__":
    main(*sys.argv[1:])
