"""Writes the seeds of the fuzz targets, each set as one .npz of bytes."""

import sys
from pathlib import Path

import numpy as np
import onnx

from tests.support import onnx_cases, pictures, records, tensor_files

MOST_BYTES = 6000


def with_constants(case, keep):
    """The model, with the case's data as initializers for all but the first `keep` inputs."""
    changed = onnx.ModelProto()
    changed.CopyFrom(case.model)
    for position, value in enumerate(case.model.graph.input):
        if position >= keep and value.type.HasField("tensor_type"):
            tensor = onnx.numpy_helper.from_array(case.inputs[value.name], value.name)
            changed.graph.initializer.append(tensor)
    # The importer ignores what these declare, so mutations of it would be wasted.
    for value in (*changed.graph.output, *changed.graph.input[keep:]):
        value.ClearField("type")
    return changed


def with_dynamic_sizes(model):
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_value > 1:
                dim.dim_param = f"n{dim.dim_value}"
    return model


def models():
    """ONNX's operator cases, which take turns in how much of them is known at compile time."""
    for number, case in enumerate(onnx_cases.cases().values()):
        model = with_constants(case, keep=(1, 1, 0, len(case.inputs))[number % 4])
        yield (with_dynamic_sizes(model) if number % 3 == 0 else model).SerializeToString()


def tensors():
    arrays = tensor_files.samples()
    for name, array in arrays.items():
        yield from (write(name, array) for write in tensor_files.SINGLE.values())
        pair = {name: array, "other": arrays["int8"]}
        yield from (write(pair) for write in tensor_files.SEVERAL.values())


def data_files():
    arrays = {
        "image": np.arange(54, dtype=np.uint8).reshape(2, 3, 3, 3),
        "ids": np.asfortranarray(np.arange(6).reshape(2, 3)),
        "label": np.array([0.0, 2.0]),
    }
    yield from (write(arrays) for write in tensor_files.SEVERAL.values())
    grey = pictures.random_pixels(3, 4)
    for image in (
        pictures.png(arrays["image"][0]),
        pictures.png(grey.astype(np.uint16)),
        pictures.png(grey % 4, grey.T),
        records.serialized(arrays["image"][0]),
    ):
        yield records.example(
            {"image": image, "ids": records.serialized(arrays["ids"][0]), "label": 1}
        )
    frame = records.frame(records.example({"image": pictures.png(grey), "ids": [1, 2], "label": 1}))
    yield from (compress(frame * 3) for compress in records.COMPRESSORS.values())


def main(folder):
    for target, seeds in (("model", models()), ("records", data_files()), ("tensors", tensors())):
        arrays = [np.frombuffer(seed, np.uint8) for seed in seeds if len(seed) <= MOST_BYTES]
        np.savez(folder / f"{target}_seeds.npz", *arrays)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
