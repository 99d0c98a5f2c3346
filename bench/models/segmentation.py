"""Writes DeepLabV3 on MobileNetV3, with seeded weights: `python -m bench.models.segmentation PATH`.

Its batch, height and width are dynamic.
"""

import sys
from pathlib import Path

import torch
import torchvision

from bench.models import networks


def write(path: Path) -> None:
    torch.manual_seed(0)
    module = torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    images = torch.randn(8, 3, networks.IMAGE_SIZE, networks.IMAGE_SIZE)
    networks.perturb_biases_and_norms(module.eval())
    networks.fit_batch_norms(module, images)
    axes = {0: "batch_size", 2: "height", 3: "width"}
    torch.onnx.export(
        module,
        (images[:1],),
        path,
        input_names=["pixel_values"],
        output_names=["logits"],
        dynamic_axes={"pixel_values": axes, "logits": axes},
        dynamo=False,
    )


if __name__ == "__main__":
    write(Path(sys.argv[1]))
