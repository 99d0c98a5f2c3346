"""Fine-tunes an ImageNet ResNet-18 on a folder of images: `./dev example fine_tune_images`.

The images are scikit-learn's 1797 handwritten digits, as PNG files, of which a third is held out.
"""

from pathlib import Path
from typing import Any

import ingot
import numpy as np
import torch
import torchvision
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from sklearn.datasets import load_digits
from torch.utils.data import DataLoader
from torchvision import transforms

from examples import demo
from examples.fine_tuning import Recipe, accuracy_of, compare, start

WEIGHTS = "timm/resnet18.a1_in1k"
RECIPE = Recipe(epochs=8, rate=0.001, head="fc")
SIZE = 64
# ImageNet's, for pixels from 0 to 255.
MEAN, DEVIATION = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


def write_folders() -> None:
    digits = load_digits()
    for number, (pixels, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        path = Path("test" if number % 3 == 0 else "train", str(digit), f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((255 - 15 * pixels).astype(np.uint8)).save(path)


def batches(folder: str) -> DataLoader[Any]:
    steps = [transforms.Resize(SIZE), transforms.PILToTensor(), torch.Tensor.float]
    prepare = transforms.Compose([*steps, transforms.Normalize(MEAN, DEVIATION)])
    images = torchvision.datasets.ImageFolder(folder, prepare)
    return DataLoader(images, RECIPE.batch_size, shuffle=True)


def main() -> None:
    options = start("fine_tune_images", __doc__)
    write_folders()
    module = torchvision.models.resnet18()
    module.load_state_dict(load_file(hf_hub_download(WEIGHTS, "model.safetensors")))
    module.fc = torch.nn.Linear(module.fc.in_features, 10)
    first_weights = {name: value.clone() for name, value in module.state_dict().items()}
    ingot.export(module, "model.onnx", example_inputs={"x": torch.randn(2, 3, SIZE, SIZE)})

    demo.ingot("compile", "model.onnx", "-o", "model.ingot", *RECIPE.compile_flags())
    mean, deviation = (",".join(map(str, each)) for each in (MEAN, DEVIATION))
    flags = f"--data train --eval-data test --resize {SIZE} --mean {mean} --std {deviation}"
    flags += " --save trained.safetensors"
    demo.ingot("train", "model.ingot", *flags.split(), *RECIPE.train_flags())

    module.load_state_dict(load_file("trained.safetensors"))
    accuracy = accuracy_of(module, batches("test"))
    print(f"\nBack in PyTorch, the model reads {accuracy:.1%} of the held-out images.")

    def train_in_pytorch() -> float:
        module.load_state_dict(first_weights)
        RECIPE.train_in_pytorch(module, batches("train"))
        return accuracy_of(module, batches("test"))

    if options.compare:
        compare(accuracy, train_in_pytorch)


if __name__ == "__main__":
    main()
