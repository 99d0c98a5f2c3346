"""The architectures of `./dev bench tail`, with seeded weights and dynamic axes.

Transformers have their usual widths, but few layers.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
import torchvision
import transformers
from torch import nn

from bench.harness.oracle import Arrays
from bench.tail import modules

Sizes = dict[str, int]


@dataclass(frozen=True)
class Input:
    shape: tuple[int | str, ...]
    # For integers: a bound, or the name of the size that is one. A bound of 1 makes a mask of ones.
    below: int | str | None = None


@dataclass(frozen=True)
class Architecture:
    family: str
    build: Callable[[], nn.Module]
    inputs: dict[str, Input]
    # The dynamic axes' least, usual and large sizes.
    sizes: dict[str, tuple[int, int, int]]

    def sample(self, number: int) -> Arrays:
        return self.sample_at({name: sizes[number] for name, sizes in self.sizes.items()})

    def sample_at(self, sizes: Sizes) -> Arrays:
        random = np.random.default_rng(0)
        arrays: Arrays = {}
        for name, given in self.inputs.items():
            shape = [sizes[size] if isinstance(size, str) else size for size in given.shape]
            below = sizes[given.below] if isinstance(given.below, str) else given.below
            if below is None:
                arrays[name] = random.random(shape, np.float32)
            else:
                arrays[name] = random.integers(0, below, shape) + (given.below == 1)
        return arrays


class _Tensors(nn.Module):
    """Takes the inputs by position, and gives a tuple of tensors."""

    def __init__(self, inner: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.inner, self.call = inner, call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.inner, *inputs)


def _vision(name: str, call: Callable[..., Any] | None = None, **options: Any) -> nn.Module:
    model = torchvision.models.get_model(name, **options)
    return _Tensors(model, call) if call else model


def _hugging_face(
    kind: str, names: list[str], task: str = "AutoModel", **options: Any
) -> nn.Module:
    config = transformers.AutoConfig.for_model(kind, **options)
    config.use_cache = False
    model = getattr(transformers, task).from_config(config)
    return _Tensors(model, lambda inner, *given: inner(**dict(zip(names, given, strict=True)))[0])


def _transformer(
    family: str, kind: str, inputs: dict[str, Input], sizes: Any, **options: Any
) -> tuple[str, Architecture]:
    build = partial(_hugging_face, kind, list(inputs), **options)
    return kind, Architecture(family, build, inputs, sizes)


_BATCH = {"batch": (1, 1, 3)}
_IMAGE = {"pixel_values": Input(("batch", 3, "height", "width"))}
_IMAGE_SIZES = _BATCH | {"height": (64, 224, 161), "width": (64, 224, 290)}
_SQUARE = {"pixel_values": Input(("batch", 3, 224, 224))}
_SQUARE_SIZES = {"batch": (1, 2, 5)}
_TOKENS = {"input_ids": Input(("batch", "seq"), 1000), "attention_mask": Input(("batch", "seq"), 1)}
_TOKEN_SIZES = _BATCH | {"seq": (1, 128, 301)}
_AUDIO = {"input_values": Input(("batch", "samples"))}
_AUDIO_SIZES = _BATCH | {"samples": (400, 32_000, 21_111)}


def _classification() -> Iterator[tuple[str, Architecture]]:
    for name in [
        "convnext_tiny",
        "densenet121",
        "efficientnet_b0",
        "mnasnet1_0",
        "mobilenet_v2",
        "mobilenet_v3_small",
        "regnet_y_400mf",
        "resnet18",
        "resnext50_32x4d",
        "shufflenet_v2_x1_0",
        "squeezenet1_1",
    ]:
        yield name, Architecture("classification", partial(_vision, name), _IMAGE, _IMAGE_SIZES)
    googlenet = partial(_vision, "googlenet", aux_logits=False, init_weights=False)
    yield "googlenet", Architecture("classification", googlenet, _IMAGE, _IMAGE_SIZES)
    vision = partial(_transformer, "classification")
    yield vision("vit", _SQUARE, _SQUARE_SIZES, num_hidden_layers=2)
    yield vision("swin", _SQUARE, _SQUARE_SIZES, depths=[2, 2, 2, 1])
    yield vision("levit", _SQUARE, _SQUARE_SIZES, depths=[1, 1, 1])
    yield vision("poolformer", _IMAGE, _IMAGE_SIZES, depths=[1, 1, 2, 1])
    yield vision("dinov2", _SQUARE, _SQUARE_SIZES, num_hidden_layers=2, image_size=518)


def _detection() -> Iterator[tuple[str, Architecture]]:
    def detect(model: nn.Module, image: torch.Tensor) -> Any:
        # Batch norm's statistics cannot be fitted to one image whose features shrink to a pixel.
        is_fitting = any(layer.training for layer in model.modules())
        return tuple(model([image, image.flip(0, 1) ** 2] if is_fitting else [image])[0].values())

    image = {"image": Input((3, "height", "width"))}
    sizes = {"height": (64, 320, 301), "width": (64, 320, 467)}
    small = {"min_size": 320, "max_size": 480}
    # With random weights the scores lie close together, and the order of many would be chance.
    dense = small | {"detections_per_img": 10}
    proposals = small | {"rpn_post_nms_top_n_test": 100, "box_detections_per_img": 10}
    detectors: dict[str, dict[str, Any]] = {
        "fasterrcnn_mobilenet_v3_large_320_fpn": {"box_detections_per_img": 10},
        "fcos_resnet50_fpn": dense | {"score_thresh": 0.05},
        "keypointrcnn_resnet50_fpn": proposals,
        "maskrcnn_resnet50_fpn": proposals,
        "retinanet_resnet50_fpn": dense | {"score_thresh": 0.01},
        "ssdlite320_mobilenet_v3_large": {"detections_per_img": 10},
    }
    for name, options in detectors.items():
        classes = {} if name.startswith("keypoint") else {"num_classes": 5}
        build = partial(_vision, name, detect, weights_backbone=None, **classes, **options)
        yield name.split("_")[0], Architecture("detection", build, image, sizes)
    backbone = transformers.ResNetConfig(depths=[1, 1, 1, 1], out_features=["stage4"])
    layers = {"encoder_layers": 2, "decoder_layers": 2}
    yield _transformer(
        "detection", "detr", _IMAGE, _IMAGE_SIZES, backbone_config=backbone, **layers
    )
    yield _transformer("detection", "yolos", _IMAGE, _IMAGE_SIZES, num_hidden_layers=2)


def _prompted_masks() -> nn.Module:
    config = transformers.SamConfig(vision_config={"num_hidden_layers": 1})

    def call(model: nn.Module, embedding: Any, points: Any, labels: Any) -> Any:
        masks = model(image_embeddings=embedding, input_points=points * 1024, input_labels=labels)
        return masks.pred_masks, masks.iou_scores

    return _Tensors(transformers.SamModel(config), call)


def _segmentation() -> Iterator[tuple[str, Architecture]]:
    for name in "deeplabv3_mobilenet_v3_large", "fcn_resnet50", "lraspp_mobilenet_v3_large":
        build = partial(_vision, name, lambda model, x: model(x)["out"], weights_backbone=None)
        yield name.split("_")[0], Architecture("segmentation", build, _IMAGE, _IMAGE_SIZES)
    task = "AutoModelForSemanticSegmentation"
    yield _transformer("segmentation", "segformer", _IMAGE, _IMAGE_SIZES, task=task)
    yield "unet", Architecture("segmentation", modules.UNet, _IMAGE, _IMAGE_SIZES)
    prompts = {
        "embedding": Input((1, 256, 64, 64)),
        "points": Input((1, "prompts", "clicks", 2)),
        "labels": Input((1, "prompts", "clicks"), 2),
    }
    sizes = {"prompts": (1, 2, 4), "clicks": (1, 2, 5)}
    yield "sam", Architecture("segmentation", _prompted_masks, prompts, sizes)
    yield "espcn", Architecture("restoration", modules.Upscaler, _IMAGE, _IMAGE_SIZES)


def _video() -> Iterator[tuple[str, Architecture]]:
    clip = {"clip": Input(("batch", 3, "frames", 112, 112))}
    for name in "mc3_18", "r2plus1d_18", "r3d_18":
        sizes = {"batch": (1, 1, 2), "frames": (1, 8, 5)}
        yield name, Architecture("video", partial(_vision, name), clip, sizes)
    frames = {"pixel_values": Input(("batch", 4, 3, 224, 224))}
    for kind in "timesformer", "videomae":
        yield _transformer(
            "video", kind, frames, {"batch": (1, 2, 3)}, num_hidden_layers=1, num_frames=4
        )
    pair = {name: Input(("batch", 3, 128, 160)) for name in ("first", "second")}
    flow = partial(_vision, "raft_small", lambda model, a, b: model(a, b, num_flow_updates=2)[-1])
    yield "raft", Architecture("video", flow, pair, {"batch": (1, 2, 3)})


def _speech() -> Iterator[tuple[str, Architecture]]:
    for kind in "wav2vec2", "wav2vec2-conformer", "wavlm":
        yield _transformer("speech", kind, _AUDIO, _AUDIO_SIZES, num_hidden_layers=2)
    transcript = {
        "input_features": Input(("batch", 80, 3000)),
        "decoder_input_ids": Input(("batch", "seq"), 1000),
    }
    sizes = {"batch": (1, 1, 2), "seq": (1, 20, 7)}
    yield _transformer("speech", "whisper", transcript, sizes, encoder_layers=2, decoder_layers=2)
    mel = {"mel": Input(("batch", 80, "frames"))}
    yield "hifigan", Architecture("speech", modules.Vocoder, mel, _BATCH | {"frames": (1, 200, 77)})
    yield "keywords", Architecture("speech", modules.KeywordSpotter, _AUDIO, _AUDIO_SIZES)


def _text() -> Iterator[tuple[str, Architecture]]:
    few = {"num_hidden_layers": 2, "vocab_size": 1000}
    narrow = few | {
        "hidden_size": 512,
        "intermediate_size": 1024,
        "num_attention_heads": 8,
        "num_key_value_heads": 2,
        "pad_token_id": 0,
    }

    def text(family: str, kind: str, **options: Any) -> tuple[str, Architecture]:
        return _transformer(family, kind, _TOKENS, _TOKEN_SIZES, **options)

    for kind in "bert", "convbert", "gpt2", "mobilebert", "mpnet", "roformer", "squeezebert":
        yield text("text", kind, **few)
    yield text("text", "deberta-v2", **narrow, relative_attention=True, position_buckets=256)
    yield text("text", "modernbert", **narrow)
    yield text("text", "bloom", **narrow)
    yield text("text", "t5", task="AutoModelForTextEncoding", num_layers=2, vocab_size=1000)
    yield text("text", "bart", encoder_layers=1, decoder_layers=1, vocab_size=1000)
    for kind in "gemma2", "llama", "phi", "qwen3":
        yield text("text", kind, **narrow)
    dense = {"experts_implementation": "batched_mm"}
    yield text("experts", "mixtral", **narrow | dense | {"intermediate_size": 128})
    yield text("state-space", "lfm2", **narrow, full_attn_idxs=[1])
    # The exporters unroll its recurrence.
    tokens = {"input_ids": Input(("batch", 16), 1000)}
    yield _transformer("state-space", "mamba", tokens, {"batch": (1, 2, 8)}, **few)


def _others() -> Iterator[tuple[str, Architecture]]:
    tokens = {"tokens": Input(("batch", "seq"), 1000)}
    for name, kind in ("rnn", nn.RNN), ("gru", nn.GRU), ("lstm", nn.LSTM):
        build = partial(modules.Recurrent, kind, bidirectional=kind is nn.LSTM)
        yield name, Architecture("recurrent", build, tokens, _TOKEN_SIZES)
    lines = {"lines": Input(("batch", 1, 32, "width"))}
    sizes = _BATCH | {"width": (1, 100, 257)}
    yield "crnn", Architecture("recurrent", modules.TextLineReader, lines, sizes)
    graph = {"nodes": Input(("nodes", 64)), "edges": Input((2, "edges"), "nodes")}
    sizes = {"nodes": (1, 2700, 20_000), "edges": (1, 10_000, 150_000)}
    for name in "gat", "gcn", "sage":
        yield name, Architecture("graph", partial(modules.GraphNetwork, name), graph, sizes)
    cloud = {"points": Input(("batch", "points", 3))}
    sizes = _BATCH | {"points": (16, 1024, 700)}
    yield "dgcnn", Architecture("graph", modules.EdgeConvolution, cloud, sizes)
    rows = {"tokens": Input(("tokens", 256))}
    yield "switch", Architecture("experts", modules.Experts, rows, {"tokens": (1, 128, 1500)})
    signal = {"signal": Input(("batch", 64, "seq"))}
    yield "s4d", Architecture("state-space", modules.DiagonalStateSpace, signal, _TOKEN_SIZES)
    vectors = {"tokens": Input(("batch", "seq", 256))}
    yield "mingru", Architecture("state-space", modules.LinearRecurrence, vectors, _TOKEN_SIZES)
    clicks = {"dense": Input(("batch", 13)), "keys": Input(("batch", 12), 1000)}
    yield (
        "dlrm",
        Architecture("recommendation", modules.ClickModel, clicks, {"batch": (1, 128, 2000)}),
    )


_FAMILIES = _classification, _detection, _segmentation, _video, _speech, _text, _others
ARCHITECTURES = {name: architecture for family in _FAMILIES for name, architecture in family()}
