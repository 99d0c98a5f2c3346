"""Writes this folder's TFRecord files, which are from TensorFlow 2.22.0. Tests do without it."""

from pathlib import Path

import numpy as np

SAMPLES = {"x": np.arange(30, dtype=np.float32).reshape(6, 5) / 8 - 2, "label": np.arange(6) % 3}
FILES = {kind: Path(__file__).with_name(f"{kind}.tfrecord") for kind in ("plain", "gzip", "zlib")}

if __name__ == "__main__":
    import tensorflow as tf

    for kind, path in FILES.items():
        with tf.io.TFRecordWriter(str(path), "" if kind == "plain" else kind.upper()) as writer:
            for x, label in zip(*SAMPLES.values(), strict=True):
                example = tf.train.Example()
                features = example.features.feature
                features["x"].float_list.value.extend(x)
                features["raw"].bytes_list.value.append(x.tobytes())
                features["label"].int64_list.value.append(label)
                writer.write(example.SerializeToString())
