"""A data set as image classifiers are usually given theirs: JPEG in TFRecord shards, and a mean."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.records import write_records

SHARDS = 97
RECORDS = 2 * SHARDS
_SIDE = 224


def write(folder: Path, image_input: str) -> list[object]:
    """Noise in one of two tints, which are the classes. Returns `train`'s flags for it."""
    random = np.random.default_rng(0)

    def example(label: int) -> dict[str, object]:
        coarse = random.integers(60, 160, (_SIDE // 4, _SIDE // 4, 3), np.uint8)
        coarse[..., label] += 80
        encoded = io.BytesIO()
        Image.fromarray(coarse).resize((_SIDE, _SIDE)).save(encoded, "JPEG", quality=90)
        return {"image": encoded.getvalue(), "label": np.array([label])}

    for shard in range(SHARDS):
        write_records(folder / f"train_{shard}.tfrecords", [example(0), example(1)])
    np.save(folder / "mean.npy", np.full((3, _SIDE, _SIDE), 128, np.float32))
    return [
        *("--data", folder / "train_*.tfrecords", "--feature", f"{image_input}=image"),
        *("--mean", folder / "mean.npy", "--scale", 1 / 64, "--random-flip"),
    ]
