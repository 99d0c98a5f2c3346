"""Fine-tunes MiniLM to classify text of varying length: `./dev example fine_tune_text`.

The texts are the openings of docstrings in four installed libraries, and the model learns to tell
which library each is from. A third of them is held out.
"""

import ast
import importlib.util
import random
from pathlib import Path
from typing import Any

import ingot
import torch
from safetensors.torch import load_file
from torch.utils.data import DataLoader
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from examples import demo
from examples.fine_tuning import Recipe, accuracy_of, compare, start
from tests.support.records import write_records

WEIGHTS = "sentence-transformers/all-MiniLM-L6-v2"
RECIPE = Recipe(epochs=3, rate=0.0001, head="classifier")
LIBRARIES = ("matplotlib", "networkx", "scipy", "sklearn")
TEXTS_PER_LIBRARY, FEWEST_WORDS, MOST_TOKENS = 900, 12, 48
Sample = tuple[list[int], int]


def docstrings(library: str) -> list[str]:
    specification = importlib.util.find_spec(library)
    assert specification is not None and specification.origin is not None
    texts = {
        " ".join((ast.get_docstring(node) or "").split()[:MOST_TOKENS])
        for path in Path(specification.origin).parent.rglob("*.py")
        if "tests" not in path.parts
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    }
    long_ones = sorted(text for text in texts if len(text.split()) >= FEWEST_WORDS)
    random.Random(0).shuffle(long_ones)
    return long_ones[:TEXTS_PER_LIBRARY]


def batches(samples: Any, tokenizer: Any) -> DataLoader[Any]:
    def pad(batch: list[Sample]) -> tuple[Any, torch.Tensor]:
        tokens, labels = zip(*batch, strict=True)
        return tokenizer.pad({"input_ids": list(tokens)}, return_tensors="pt"), torch.tensor(labels)

    return DataLoader(samples, RECIPE.batch_size, shuffle=True, collate_fn=pad)


def main() -> None:
    options = start("fine_tune_text", __doc__)
    tokenizer = AutoTokenizer.from_pretrained(WEIGHTS)
    samples: list[Sample] = [
        (tokenizer(text, truncation=True, max_length=MOST_TOKENS)["input_ids"], label)
        for label, library in enumerate(LIBRARIES)
        for text in docstrings(library)
    ]
    parts = {"test": samples[::3], "train": samples[1::3] + samples[2::3]}
    for name, part in parts.items():
        write_records(f"{name}.tfrecords", ({"input_ids": x, "label": y} for x, y in part))

    module = AutoModelForSequenceClassification.from_pretrained(WEIGHTS, num_labels=len(LIBRARIES))
    first_weights = {name: value.clone() for name, value in module.state_dict().items()}
    example, _ = next(iter(batches(parts["train"], tokenizer)))
    axes = {name: {0: "batch", 1: "length"} for name in example}
    ingot.export(module.train(), "model.onnx", example_inputs=example, dynamic_axes=axes)

    demo.ingot("compile", "model.onnx", "-o", "model.ingot", *RECIPE.compile_flags())
    flags = "--data train.tfrecords --eval-data test.tfrecords --save trained.safetensors"
    demo.ingot("train", "model.ingot", *flags.split(), *RECIPE.train_flags())

    module.load_state_dict(load_file("trained.safetensors"))
    accuracy = accuracy_of(module, batches(parts["test"], tokenizer))
    print(f"\nBack in PyTorch, the model places {accuracy:.1%} of the held-out texts.")

    def train_in_pytorch() -> float:
        module.load_state_dict(first_weights)
        RECIPE.train_in_pytorch(module, batches(parts["train"], tokenizer))
        return accuracy_of(module, batches(parts["test"], tokenizer))

    if options.compare:
        compare(accuracy, train_in_pytorch)


if __name__ == "__main__":
    main()
