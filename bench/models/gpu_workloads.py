"""The work that people buy a GPU for, as today's exporters write it, for the audit of plans.

Each has the real widths of its kind, and few layers: more would only repeat the same steps.
"""

# PyTorch is absent from the environment that checks types.
# mypy: allow-subclassing-any

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
from torch import nn

from bench.models import dynamo, int4_llama, zoo
from bench.training import networks as training

PAST = 4096


@dataclass(frozen=True)
class Workload:
    path: Path
    flags: tuple[str, ...] = ()
    sizes: tuple[dict[str, int], ...] = ({},)
    entry: str | None = None
    growth: int | None = None
    """How many times as much data the second of `sizes` has as the first."""
    token_bytes: dict[int, int] = field(default_factory=dict)
    """By a float's bytes: the weights and the cache that a token reads at the first `sizes`."""


def _benchmark(name: str, _: Path) -> Workload:
    return Workload(zoo.fetch(name, "dynamo").path)


def _decoder(folder: Path) -> Workload:
    """Two layers of Llama 3.2 1B, from transformers, with its cache as inputs and outputs."""
    import transformers

    layers, heads, head = 2, 8, 64
    config = transformers.LlamaConfig(
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=heads,
        vocab_size=8192,
        max_position_embeddings=2 * PAST,
    )
    model = transformers.LlamaForCausalLM(config)

    class WithCache(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(
            self, ids: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor
        ) -> tuple[torch.Tensor, ...]:
            cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
            logits = self.model(ids, attention_mask=mask, past_key_values=cache).logits
            return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    inputs = {"ids": torch.randint(8192, (1, 3)), "mask": torch.ones(1, 8, dtype=torch.int64)}
    inputs |= {f"past.{i}": torch.randn(1, heads, 5, head) for i in range(2 * layers)}
    outputs = ["logits", *(f"present.{i}" for i in range(2 * layers))]
    shapes = ({1: "tokens"}, {1: "total"}, ({2: "past"},) * (2 * layers))
    path = dynamo.export(
        WithCache().half(),
        {name: x.half() if x.is_floating_point() else x for name, x in inputs.items()},
        outputs,
        folder / "decoder.onnx",
        shapes,
    )
    weights = sum(
        weight.numel() for name, weight in model.named_parameters() if "embed" not in name
    )
    return Workload(
        path,
        ("--state", "past.*=present.*"),
        ({"tokens": 1, "past": PAST, "total": PAST + 1}, {"tokens": 512, "past": 0, "total": 512}),
        token_bytes={2: 2 * (weights + 2 * layers * heads * PAST * head)},
    )


def _int4_decoder(folder: Path) -> Workload:
    """One layer of Llama 2 7B, as ONNX Runtime's model builder writes it."""
    int4_llama.write(folder / "int4.onnx", layers=1)
    names = ("batch_size", "sequence_length", "past_sequence_length", "total_sequence_length")
    return Workload(
        folder / "int4.onnx",
        ("--state", "past_key_values.*=present.*"),
        tuple(
            dict(zip(names, sizes, strict=True))
            for sizes in ((1, 1, PAST - 1, PAST), (1, 512, 0, 512))
        ),
        token_bytes={size: int4_llama.token_bytes(1, PAST, size) for size in (2, 4)},
    )


def _unet(folder: Path) -> Workload:
    """SDXL's blocks from diffusers, at half the width."""
    import diffusers

    unet = diffusers.UNet2DConditionModel(
        block_out_channels=(160, 320, 640),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        attention_head_dim=(5, 5, 10),
        cross_attention_dim=1024,
        use_linear_projection=True,
    )

    class Denoiser(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.unet = unet

        def forward(
            self, latents: torch.Tensor, time: torch.Tensor, text: torch.Tensor
        ) -> torch.Tensor:
            return self.unet(latents, time, text).sample

    inputs = {
        "latents": torch.randn(2, 4, 32, 32),
        "time": torch.tensor([500.0]),
        "text": torch.randn(2, 77, 1024),
    }
    return Workload(dynamo.export(Denoiser(), inputs, ["noise"], folder / "unet.onnx"))


class GraphNetwork(nn.Module):
    """Message passing as PyTorch Geometric spells it, and then the nodes that score best."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(2))
        self.score = nn.Linear(width, 1)

    def forward(self, x: torch.Tensor, edges: torch.Tensor) -> tuple[torch.Tensor, ...]:
        source, target = edges[0], edges[1]
        degree = x.new_zeros(x.shape[0]).scatter_add(0, target, x.new_ones(target.shape[0]))
        for layer in self.layers:
            messages = x.index_select(0, source)
            sums = torch.zeros_like(x).scatter_add(0, target[:, None].expand_as(messages), messages)
            x = torch.relu(layer(torch.cat([x, sums / degree.clamp(min=1)[:, None]], 1)))
        scores = self.score(x)[:, 0]
        ordered = scores.sort(descending=True).values
        return x.mean(0), ordered.softmax(0).cumsum(0), scores.topk(5).indices


def _graph_network(folder: Path) -> Workload:
    inputs = {"x": torch.randn(9, 64), "edges": torch.randint(9, (2, 20))}
    path = dynamo.export(
        GraphNetwork(),
        inputs,
        ["pooled", "shares", "best"],
        folder / "graph.onnx",
        ({0: "nodes"}, {1: "links"}),
    )
    return Workload(
        path,
        sizes=({"nodes": 10**5, "links": 10**6}, {"nodes": 16 * 10**5, "links": 16 * 10**6}),
        growth=16,
    )


def _training(name: str, side: int, batch: int, optimizer: str, folder: Path) -> Workload:
    path = folder / f"{name}.onnx"
    training.build(name, 2, side).export(path)
    return Workload(
        path,
        ("--loss", "softmax-cross-entropy", "--optimizer", optimizer),
        ({"batch": batch},),
        "step",
    )


WORKLOADS: dict[str, Callable[[Path], Workload]] = {
    **{name: partial(_benchmark, name) for name in zoo.MODELS},
    "decoder": _decoder,
    "int4-decoder": _int4_decoder,
    "unet": _unet,
    "graph-network": _graph_network,
    "resnet18-training": partial(_training, "resnet18", 224, 64, "momentum"),
    "gpt-training": partial(_training, "gpt", 1024, 8, "adamw"),
}
