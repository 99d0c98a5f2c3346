"""Seeded language models of many architectures, as ONNX Runtime's model builder writes them.

Run as a module, with the builder on the path, it writes the models that are named.
"""

import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bench.harness.oracle import Arrays
from bench.models import published_files, zoo

FOLDER = zoo.FOLDER / "builder"

Settings = dict[str, Any]

_SMALL = {
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 1024,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
_SLIDING = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
_EXPERTS = {"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
_CONVOLUTIONS = {"layer_types": ["conv", "full_attention"]}
_LINEAR = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
}
_GEMMA4 = _SLIDING | {
    "global_head_dim": 64,
    "num_global_key_value_heads": 1,
    "attention_k_eq_v": True,
    "hidden_size_per_layer_input": 0,
}
_LONG_ROPE = {
    "original_max_position_embeddings": 16,
    "rope_parameters": {
        "rope_type": "longrope",
        "type": "longrope",
        "short_factor": [1.0] * 16,
        "long_factor": [2.0] * 16,
    },
}
# Layers as wide as those of published models, so that their times mean something.
_WIDE = {"hidden_size": 1024, "intermediate_size": 3072, "num_attention_heads": 8, "head_dim": 128}
_WIDE_LINEAR = {
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 16,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
}
_WIDE_EXPERTS = {"num_experts": 32, "num_experts_per_tok": 4, "moe_intermediate_size": 512}


def _multimodal_rope(section: list[int], **more: Any) -> Settings:
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": section}
    return {"rope_parameters": rope | more}


_QWEN35 = _LINEAR | _multimodal_rope([2, 1, 1], mrope_interleaved=True)

# The class in transformers, and where its text model differs from _SMALL.
MODELS: dict[str, tuple[str, Settings]] = {
    "ernie": ("Ernie4_5ForCausalLM", {}),
    "gemma2": ("Gemma2ForCausalLM", _SLIDING),
    "gemma3": ("Gemma3ForCausalLM", _SLIDING),
    "gemma4": ("Gemma4UnifiedForConditionalGeneration", _GEMMA4),
    "gpt-oss": ("GptOssForCausalLM", _SLIDING | {"num_local_experts": 8, "num_experts_per_tok": 2}),
    "hunyuan": ("HunYuanDenseV1ForCausalLM", {}),
    "lfm2": ("Lfm2ForCausalLM", _CONVOLUTIONS),
    "lfm2-moe": ("Lfm2MoeForCausalLM", _CONVOLUTIONS | _EXPERTS | {"num_dense_layers": 0}),
    "mistral": ("MistralForCausalLM", {"sliding_window": 8}),
    "nemotron": ("NemotronForCausalLM", {}),
    "phi2": ("PhiForCausalLM", {}),
    "phi3": ("Phi3ForCausalLM", _LONG_ROPE),
    "qwen2.5-vl": ("Qwen2_5_VLForConditionalGeneration", _multimodal_rope([4, 6, 6])),
    "qwen3": ("Qwen3ForCausalLM", {"tie_word_embeddings": True}),
    "qwen3-vl": (
        "Qwen3VLForConditionalGeneration",
        _multimodal_rope([6, 5, 5], mrope_interleaved=True),
    ),
    "qwen3.5": ("Qwen3_5ForConditionalGeneration", _QWEN35),
    "qwen3.5-moe": ("Qwen3_5MoeForConditionalGeneration", _QWEN35 | _EXPERTS),
    "wide-gemma3": ("Gemma3ForCausalLM", _SLIDING | _WIDE | {"sliding_window": 128}),
    "wide-lfm2": ("Lfm2ForCausalLM", _CONVOLUTIONS | _WIDE),
    "wide-lfm2-moe": (
        "Lfm2MoeForCausalLM",
        _CONVOLUTIONS | _WIDE | _WIDE_EXPERTS | {"num_dense_layers": 0},
    ),
    "wide-qwen3.5": (
        "Qwen3_5ForConditionalGeneration",
        _LINEAR | _WIDE | _WIDE_LINEAR | _multimodal_rope([6, 5, 5], mrope_interleaved=True),
    ),
}
# The rows of a sliding cache beyond its window.
_SLACK = 3
PRECISIONS = ("fp32", "int4")


def _add_mxfp4_experts(model: Any, path: Path) -> None:
    """The builder reads GPT-OSS's experts in the format of its published weights."""
    import safetensors.torch
    import torch

    tensors = safetensors.torch.load_file(path)
    for name, weight in model.named_parameters():
        if name.endswith(("gate_up_proj", "down_proj")):
            experts, depth, columns = weight.shape
            blocks = (experts, columns, depth // 32)
            tensors[f"{name}_blocks"] = torch.randint(256, (*blocks, 16), dtype=torch.uint8)
            tensors[f"{name}_scales"] = torch.randint(121, 124, blocks, dtype=torch.uint8)
    safetensors.torch.save_file(tensors, path, {"format": "pt"})


def _as_published(config: Any) -> None:
    """Restores the settings of Gemma that the builder reads, and newer transformers has moved."""
    if config.model_type == "gemma3_text":
        config.rope_local_base_freq = config.rope_parameters["sliding_attention"]["rope_theta"]
        config.rope_parameters = config.rope_parameters["full_attention"]
    elif config.model_type.startswith("gemma4"):
        for part in (config, config.text_config):
            part.allow_global_per_layer_attribute_access = True
        config.global_head_dim = _GEMMA4["global_head_dim"]
        config.num_global_key_value_heads = _GEMMA4["num_global_key_value_heads"]


def _save_seeded(name: str, folder: Path) -> None:
    import tokenizers
    import torch
    import transformers

    class_name, settings = MODELS[name]
    model_class = getattr(transformers, class_name)
    settings = _SMALL | settings
    if "text_config" in model_class.config_class.sub_configs:
        vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2}
        settings = {
            "text_config": settings,
            "vision_config": vision if "Qwen" in class_name else None,
        }
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**settings))
    # A new model's norms and biases are all 1 or 0, and its attention is nearly even.
    with torch.no_grad():
        for weight in model.parameters():
            weight += torch.randn_like(weight) * weight.shape[-1] ** -0.5
    model.save_pretrained(folder)
    if name == "gpt-oss":
        _add_mxfp4_experts(model, folder / "model.safetensors")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)


def build(checkpoint: Path, precision: str, folder: Path) -> None:
    """Needs the builder on the path."""
    from onnxruntime_genai.models import builder

    with tempfile.TemporaryDirectory() as scratch:
        where = ("", str(checkpoint), str(folder), precision, "cpu", f"{scratch}/cache")
        options = builder.parse_extra_options(*where, ["hf_token=false"])
        _as_published(options["hf_details"]["hf_config"])
        builder.create_model(*where, **options)


def _write(name: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as source:
        _save_seeded(name, Path(source))
        for precision in PRECISIONS:
            build(Path(source), precision, folder / f"{name}-{precision}")


def fetch(name: str, precision: str) -> Path:
    path = FOLDER / f"{name}-{precision}" / "model.onnx"
    if not path.with_name("genai_config.json").exists():
        published_files.run_tool("builder", __name__, FOLDER, name)
    return path


class Conversation:
    """Makes the inputs of one call after another, with the states that ONNX Runtime gives."""

    def __init__(self, name: str, precision: str, batch: int) -> None:
        self._session = onnxruntime.InferenceSession(fetch(name, precision))
        self._batch, self._length = batch, 0
        settings = _SMALL | MODELS[name][1]
        self._window = settings.get("sliding_window", 0)
        sizes = {
            "batch_size": batch,
            "past_sequence_length": 0,
            "past_sliding_length": self._window + _SLACK,
            "kv_cache_dim": settings["head_dim"],
        }
        self._states = {
            port.name: np.zeros([sizes.get(size, size) for size in port.shape], np.float32)
            for port in self._session.get_inputs()
            if port.name.startswith("past")
        }

    def say(self, count: int) -> tuple[Arrays, Arrays]:
        """The inputs for so many more tokens, and ONNX Runtime's outputs."""
        positions = np.arange(self._length, self._length + count)
        self._length += count
        tokens = np.random.default_rng(self._length).integers(3, 500, (self._batch, count))
        inputs = {"input_ids": tokens, "attention_mask": np.ones((self._batch, self._length), int)}
        for port in self._session.get_inputs():
            if port.name == "position_ids":
                inputs[port.name] = np.tile(positions, [*port.shape[:-2], self._batch, 1])
        inputs |= self._states
        names = [port.name for port in self._session.get_outputs()]
        outputs = dict(zip(names, self._session.run(names, inputs), strict=True))
        self._states = {name: outputs[re.sub(r"^\w+", "present", name)] for name in self._states}
        self._clear_unused_rows()
        return inputs, outputs

    def _clear_unused_rows(self) -> None:
        """ONNX Runtime leaves those of a sliding cache unspecified."""
        used = self._length
        while used > self._window + _SLACK:
            used -= _SLACK + 1
        for port in self._session.get_inputs():
            if "past_sliding_length" in port.shape:
                self._states[port.name][:, :, used:] = 0


if __name__ == "__main__":
    for argument in sys.argv[2:]:
        _write(argument, Path(sys.argv[1]))
