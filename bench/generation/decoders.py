"""Seeded decoders of many architectures, as checkpoints and as their exporters write them.

    python -m bench.generation.decoders FORM NAME...

Run as a module, with the tool of the form on the path, it writes that form of each decoder.
"""

import sys
from pathlib import Path
from typing import Any

from bench.models import builder_models, published_files, zoo

FOLDER = zoo.FOLDER / "decoders"

Settings = dict[str, Any]

_SMALL = {
    "vocab_size": 512,
    "hidden_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 512,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
_MLP = {"intermediate_size": 256}
_GROUPED = _MLP | {"num_key_value_heads": 2}
# The builder takes any matrix with a row for each token for the head, as it would gate_up_proj.
_PHI3 = _GROUPED | {"intermediate_size": 192}
_GEMMA = _GROUPED | {"head_dim": 64}
_SLIDING = _GEMMA | {
    "num_hidden_layers": 3,
    "sliding_window": 8,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    "query_pre_attn_scalar": 48,
}
_LLAMA3_ROPE = {
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    }
}
_LONG_ROPE = {
    "original_max_position_embeddings": 64,
    "rope_scaling": {
        "type": "longrope",
        "short_factor": [1 + pair / 32 for pair in range(16)],
        "long_factor": [2 + pair / 4 for pair in range(16)],
    },
}

# The model type in transformers, and where the model differs from _SMALL.
ARCHITECTURES: dict[str, tuple[str, Settings]] = {
    "llama": ("llama", _GROUPED | _LLAMA3_ROPE),
    "qwen2": ("qwen2", _GROUPED),
    "qwen3": ("qwen3", _GROUPED | {"head_dim": 64, "tie_word_embeddings": True}),
    "gemma": ("gemma", _GEMMA | {"num_key_value_heads": 1}),
    "gemma2": ("gemma2", _SLIDING | {"attn_logit_softcapping": 5.0}),
    "gemma3": ("gemma3_text", _SLIDING),
    "phi": ("phi", _MLP),
    "phi3": ("phi3", _PHI3 | {"original_max_position_embeddings": 512}),
    "phi3-longrope": ("phi3", _PHI3 | _LONG_ROPE),
    "gpt2": ("gpt2", {}),
    "mistral": ("mistral", _GROUPED | {"sliding_window": 8}),
    "gpt-neox": ("gpt_neox", _MLP),
    "opt": ("opt", {"ffn_dim": 256}),
    "bloom": ("bloom", {}),
    "stablelm": ("stablelm", _GROUPED),
    "olmo": ("olmo", _MLP),
    "qwen3-moe": (
        "qwen3_moe",
        _GROUPED | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64},
    ),
}
_NOT_IN_BUILDER = ("gpt2", "gpt-neox", "opt", "bloom", "stablelm", "qwen3-moe")
# The builder drops Mistral's sliding window, and gives OLMo another norm than it has.
_CHANGED_BY_BUILDER = ("mistral", "olmo")

# The shape of TinyLlama, with 1.1 billion parameters.
LARGE = "llama-1b"
_LARGE = {
    "vocab_size": 32000,
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_hidden_layers": 22,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "max_position_embeddings": 4096,
}


def exporters(name: str) -> list[str]:
    return ["optimum"] if name in _NOT_IN_BUILDER + _CHANGED_BY_BUILDER else ["optimum", "builder"]


def _save_checkpoint(name: str, folder: Path) -> None:
    import tokenizers
    import torch
    import transformers

    model_type, settings = ("llama", _LARGE) if name == LARGE else ARCHITECTURES[name]
    config = transformers.AutoConfig.for_model(model_type, **_SMALL | settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # A new model's norms and biases are all 1 or 0, and its attention is nearly even.
    with torch.no_grad():
        for weight in model.parameters():
            weight += torch.randn_like(weight) * weight.shape[-1] ** -0.5
    model.to(torch.bfloat16 if name == LARGE else torch.float32).save_pretrained(folder)
    vocabulary = {f"w{token}": token for token in range(config.vocab_size)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    special = {"pad_token": "w0", "bos_token": "w1", "eos_token": "w2"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder)


def _write(name: str, form: str, folder: Path) -> None:
    checkpoint = FOLDER / name / "checkpoint"
    if form == "checkpoint":
        _save_checkpoint(name, folder)
    elif form == "optimum":
        from optimum.exporters.onnx import main_export

        main_export(str(checkpoint), folder, "text-generation-with-past", do_validation=False)
    else:
        builder_models.build(checkpoint, "fp32", folder)


def fetch(form: str, names: list[str]) -> list[Path]:
    """The form is "checkpoint", "optimum" or "builder". One process writes all that are missing."""
    if missing := [name for name in names if not (FOLDER / name / form).exists()]:
        if form != "checkpoint":
            fetch("checkpoint", missing)
        # Optimum's transformers is the older one, which writes config.json as published ones are.
        tool = "builder" if form == "builder" else "optimum"
        published_files.run_tool(tool, __name__, form, *missing)
    return [FOLDER / name / form for name in names]


if __name__ == "__main__":
    for argument in sys.argv[2:]:
        with published_files.drafting(FOLDER / argument / sys.argv[1]) as draft:
            _write(argument, sys.argv[1], draft)
