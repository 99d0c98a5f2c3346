"""Writes a Llama's checkpoint as llama.cpp's Q4_0, with llama.cpp's own quantiser.

    python -m bench.generation.write_gguf CHECKPOINT OUTPUT

The file has no tokenizer, since the benchmarks speak in token ids.
"""

import ctypes
import json
import logging
import os
import sys
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import ml_dtypes
import numpy as np
import numpy.typing as npt
import safetensors


def _add_settings(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        raise ValueError("only a Llama without scaled rotary embeddings can be written")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _interleave(weight: npt.NDArray[Any], heads: int) -> npt.NDArray[Any]:
    """transformers rotates a head's two halves together, and llama.cpp its neighbouring pairs."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def _write_floats(checkpoint: Path, path: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    _add_settings(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with safetensors.safe_open(checkpoint / "model.safetensors", "numpy") as tensors:
        for key in tensors.offset_keys():
            name, weight = names.get_name(key, [".weight"]), tensors.get_tensor(key)
            if (layer := key.split(".")[-2]) in heads:
                weight = _interleave(weight, heads[layer])
            if weight.ndim == 2 and weight.dtype == ml_dtypes.bfloat16:
                bf16 = gguf.GGMLQuantizationType.BF16
                writer.add_tensor(name, weight.view(np.uint8), raw_dtype=bf16)
            else:
                writer.add_tensor(name, weight.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write(checkpoint: Path, path: Path) -> None:
    floats = path.with_suffix(".floats")
    _write_floats(checkpoint, floats)
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
    paths = (os.fsencode(floats), os.fsencode(path))
    if llama_cpp.llama_model_quantize(*paths, ctypes.byref(settings)):
        raise RuntimeError(f"llama.cpp cannot quantise {checkpoint}")
    floats.unlink()


if __name__ == "__main__":
    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
    write(Path(sys.argv[1]), Path(sys.argv[2]))
