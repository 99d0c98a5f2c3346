"""Samples with an SDXL-style UNet: `./dev example diffusion`.

One graph holds a whole sampler step: scaling the latents, the UNet on the prompt and on the empty
prompt, guidance, and Euler's update. The compiler fuses that arithmetic into the kernels around it.
The UNet has SDXL's structure at a small size, with seeded weights, and the result is compared with
that of Diffusers' own scheduler on PyTorch.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import EulerDiscreteScheduler, UNet2DConditionModel

INGOT = Path(__file__).resolve().parent.parent / "dist" / "bin" / "ingot"

STEPS = 4
GUIDANCE = 5.0
TOLERANCE = 1e-3

SDXL: dict[str, Any] = {
    "sample_size": 128,
    "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
    "up_block_types": ("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
    "block_out_channels": (320, 640, 1280),
    "transformer_layers_per_block": (1, 2, 10),
    "attention_head_dim": (5, 10, 20),
    "cross_attention_dim": 2048,
    "use_linear_projection": True,
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 256,
    "projection_class_embeddings_input_dim": 2816,
}
SMALL = SDXL | {
    "sample_size": 32,
    "block_out_channels": (32, 64, 128),
    "layers_per_block": 1,
    "transformer_layers_per_block": (1, 1, 2),
    "attention_head_dim": (1, 2, 4),
    "cross_attention_dim": 96,
    "addition_time_embed_dim": 8,
    "projection_class_embeddings_input_dim": 80,
}

Tensors = dict[str, torch.Tensor]


class SamplerStep(torch.nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.unet = UNet2DConditionModel(**config)

    def guided_noise(self, latents: torch.Tensor, timestep: torch.Tensor, prompt: Tensors) -> Any:
        extra = {"text_embeds": prompt["pooled"], "time_ids": prompt["crop"]}
        both = torch.cat([latents, latents])
        noise = self.unet(both, timestep, prompt["text"], added_cond_kwargs=extra).sample
        free, prompted = noise.chunk(2)
        return free + GUIDANCE * (prompted - free)

    def forward(
        self, latents: torch.Tensor, timestep: torch.Tensor, sigmas: torch.Tensor, **prompt: Any
    ) -> Any:
        now, after = sigmas
        noise = self.guided_noise(latents / (now * now + 1).sqrt(), timestep, prompt)
        return latents + (after - now) * noise

    def sample_inputs(self) -> Tensors:
        """Random numbers in place of what text encoders make of the empty prompt and the prompt."""
        config = self.unet.config
        pooled = config.projection_class_embeddings_input_dim - 6 * config.addition_time_embed_dim
        pixels = 8.0 * config.sample_size
        return {
            "latents": torch.randn(1, 4, config.sample_size, config.sample_size),
            "timestep": torch.tensor(1.0),
            "sigmas": torch.ones(2),
            "text": torch.randn(2, 77, config.cross_attention_dim),
            "pooled": torch.randn(2, pooled),
            "crop": torch.tensor([[pixels, pixels, 0, 0, pixels, pixels]] * 2),
        }

    def export(self, **options: Any) -> Any:
        inputs = self.sample_inputs()
        names = {"input_names": list(inputs), "output_names": ["next"]}
        return torch.onnx.export(self.eval(), (), kwargs=inputs, verbose=False, **names, **options)


def run_step(bundle: Path, inputs: Tensors) -> torch.Tensor:
    given, result = bundle.with_name("in.npz"), bundle.with_name("next.npy")
    np.savez(given, **{name: tensor.numpy() for name, tensor in inputs.items()})
    command: list[str | Path] = [INGOT, "run", bundle, "--inputs", given, "-o", result]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return torch.from_numpy(np.load(result))


@torch.no_grad()
def main() -> int:
    torch.manual_seed(0)
    step = SamplerStep(SMALL)
    inputs = step.sample_inputs()
    scheduler = EulerDiscreteScheduler(
        beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear"
    )
    scheduler.set_timesteps(STEPS)
    latents = expected = inputs["latents"] * scheduler.init_noise_sigma

    with tempfile.TemporaryDirectory() as scratch:
        model, bundle = Path(scratch) / "step.onnx", Path(scratch) / "step.ingot"
        step.export().save(model)
        subprocess.run([INGOT, "compile", model, "-o", bundle], check=True)
        for number, timestep in enumerate(scheduler.timesteps):
            now = {
                "latents": latents,
                "timestep": timestep,
                "sigmas": scheduler.sigmas[number:][:2],
            }
            latents = run_step(bundle, inputs | now)

            noise = step.guided_noise(
                scheduler.scale_model_input(expected, timestep), timestep, inputs
            )
            expected = scheduler.step(noise, timestep, expected).prev_sample
            error = (latents - expected).abs().max() / expected.abs().max()
            print(f"Step {number + 1}: within {error:.1e} of PyTorch's largest value")
            if not error <= TOLERANCE:
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
