"""The zoo's networks in PyTorch, with seeded weights.

Fresh networks have zero biases, unit scales and batch-norm statistics that fit nothing, so that a
compiler could drop half of them and still look right. Here every parameter matters to the output.
"""

# PyTorch is absent from the environment that checks types.
# mypy: allow-subclassing-any, allow-untyped-decorators

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torchvision
import transformers

Tensors = dict[str, torch.Tensor]

IMAGE_SIZE = 224
TOKENS = 128

_NORMS = (torch.nn.BatchNorm2d, torch.nn.GroupNorm, torch.nn.LayerNorm)


@dataclass(frozen=True)
class Network:
    """A module that takes its inputs by position, in the order in which `sample` gives them."""

    module: torch.nn.Module
    sample: Callable[[], Tensors]
    outputs: list[str]


class Positional(torch.nn.Module):
    """Gives a `transformers` model the plain signature that the exporters need."""

    def __init__(self, model: torch.nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model = model
        self.inputs = inputs
        self.outputs = outputs

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(result[name] for name in self.outputs)


@torch.no_grad()
def perturb_biases_and_norms(module: torch.nn.Module) -> None:
    for layer in module.modules():
        for name, parameter in layer.named_parameters(recurse=False):
            if name.endswith("bias"):
                parameter.normal_(0.0, 0.1)
            elif isinstance(layer, _NORMS):
                parameter.uniform_(0.5, 1.5)


@torch.no_grad()
def fit_batch_norms(module: torch.nn.Module, batch: torch.Tensor) -> None:
    """Sets each batch norm's running statistics to those of `batch`."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    module(batch)
    module.eval()


def _classifier(module: torch.nn.Module) -> Network:
    perturb_biases_and_norms(module.eval())
    fit_batch_norms(module, torch.randn(8, 3, IMAGE_SIZE, IMAGE_SIZE))
    return Network(module, lambda: {"image": torch.randn(1, 3, IMAGE_SIZE, IMAGE_SIZE)}, ["logits"])


def _language_model(
    model: transformers.PreTrainedModel, inputs: list[str], outputs: list[str]
) -> Network:
    def sample() -> Tensors:
        positions = torch.arange(TOKENS)[None]
        length = torch.randint(TOKENS * 3 // 4, TOKENS - 1, ())
        tensors = {
            "input_ids": torch.randint(model.config.vocab_size, (1, TOKENS)),
            "attention_mask": (positions < length).long(),
            "token_type_ids": (positions >= length // 2).long(),
        }
        return {name: tensors[name] for name in inputs}

    perturb_biases_and_norms(model)
    return Network(Positional(model, inputs, outputs).eval(), sample, outputs)


def _bert(layers: int, width: int) -> Network:
    config = transformers.BertConfig(
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=4 * width,
        # The usual 0.02 leaves attention nearly uniform, which would hide faults in the scores.
        initializer_range=width**-0.5,
    )
    return _language_model(
        transformers.BertModel(config),
        ["input_ids", "attention_mask", "token_type_ids"],
        ["last_hidden_state", "pooler_output"],
    )


def _gpt2() -> Network:
    config = transformers.GPT2Config(use_cache=False, initializer_range=768**-0.5)
    return _language_model(
        transformers.GPT2LMHeadModel(config), ["input_ids", "attention_mask"], ["logits"]
    )


def _llama() -> Network:
    config = transformers.LlamaConfig(
        vocab_size=32000,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=12,
        num_attention_heads=9,
        num_key_value_heads=3,
        use_cache=False,
        initializer_range=576**-0.5,
    )
    return _language_model(
        transformers.LlamaForCausalLM(config), ["input_ids", "attention_mask"], ["logits"]
    )


def _vit() -> Network:
    """The small one, of width 384. Its head starts as zeros, which would hide every fault."""
    module = torchvision.models.VisionTransformer(IMAGE_SIZE, 16, 12, 6, 384, 1536)
    torch.nn.init.normal_(module.heads.head.weight, std=384**-0.5)
    return _classifier(module)


_BUILDERS: dict[str, Callable[[], Network]] = {
    "resnet50": lambda: _classifier(torchvision.models.resnet50()),
    "mobilenetv2": lambda: _classifier(torchvision.models.mobilenet_v2()),
    "minilm": lambda: _bert(layers=6, width=384),
    "bert": lambda: _bert(layers=12, width=768),
    "gpt2": _gpt2,
    "convnext": lambda: _classifier(torchvision.models.convnext_tiny(layer_scale=0.5)),
    "efficientnet": lambda: _classifier(torchvision.models.efficientnet_b0()),
    "densenet": lambda: _classifier(torchvision.models.densenet121()),
    "vit": _vit,
    "swin": lambda: _classifier(torchvision.models.swin_t()),
    "llama": _llama,
}


def build(name: str) -> Network:
    torch.manual_seed(0)
    return _BUILDERS[name]()
