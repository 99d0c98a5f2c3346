"""The far side of check_peers.py."""

import itertools
import resource
import tempfile
from pathlib import Path

import ingot
import ingot.onnxruntime
import numpy as np
import onnxruntime
import torch
from torch import nn

from tests.support.graph import Graph
from tests.support.training import WEIGHTS, linear

SCRATCH = tempfile.TemporaryDirectory()
BUNDLE = Path(SCRATCH.name) / "model.ingot"


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(
            nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(128, 4)
        )

    def forward(self, image):
        return self.layers(image)


def compile_module(module, **options):
    example = {"image": torch.randn(2, 3, 6, 6)}
    axes = {"image": {0: "batch"}}
    return ingot.compile(
        module, BUNDLE, example_inputs=example, dynamic_axes=axes, output_names=["y"], **options
    )


def compare_all_three():
    model, x = linear().SerializeToString(), torch.randn(5000, 5)
    ours, theirs = (each.InferenceSession(model) for each in (ingot.onnxruntime, onnxruntime))
    for side in "get_inputs", "get_outputs":
        mine, other = (getattr(session, side)()[0] for session in (ours, theirs))
        assert (mine.name, mine.type, mine.shape) == (other.name, other.type, other.shape)
    expected = x @ torch.tensor(WEIGHTS["w"]) + torch.tensor(WEIGHTS["b"])
    for session in ours, theirs:
        np.testing.assert_allclose(session.run(None, {"x": x.numpy()})[0], expected, atol=1e-5)
        # Each has a C++ runtime of its own to throw with.
        np.testing.assert_raises(Exception, session.run, None, {"x": x.double().numpy()})
    np.testing.assert_raises(RuntimeError, torch.matmul, x, x)
    print("done")


def run_a_module():
    module, images = Network(), torch.randn(5, 3, 6, 6)
    model = ingot.load(compile_module(module))
    assert module.training
    assert model.inputs == [("image", "f32", ("batch", 3, 6, 6))]
    expected = module.eval()(images).detach()
    np.testing.assert_allclose(model.run({"image": images})["y"], expected, atol=1e-5)
    print("done")


def run_as_exported(module, inputs, **options):
    """Returns the exported model and Ingot's first output."""
    exported = torch.onnx.export(module.eval(), (), kwargs=inputs, verbose=False, **options)
    model = ingot.load(ingot.compile(exported.model_proto, BUNDLE))
    return exported.model_proto, next(iter(model.run(inputs).values()))


def pad_on_the_left():
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 96, "vocab_size": 100, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    llama = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**sizes, **heads, use_cache=False)
    )
    mask = (torch.arange(9) >= torch.tensor([[0], [4], [8]])).long()
    inputs = {"input_ids": torch.randint(100, (3, 9)), "attention_mask": mask}
    axes = {name: {0: "batch", 1: "seq"} for name in inputs}
    model, logits = run_as_exported(llama, inputs, opset_version=23, dynamic_shapes=axes)
    assert "Attention" in {node.op_type for node in model.graph.node}
    np.testing.assert_allclose(logits, llama(**inputs).logits.detach(), atol=1e-5)
    print("done")


def interpolate():
    class Resizer(nn.Module):
        def forward(self, image):
            ways = itertools.product((0.5, 0.75, 1.5), ("bilinear", "bicubic"), (False, True))
            resized = [
                nn.functional.interpolate(
                    image, scale_factor=scale, mode=mode, align_corners=aligned
                )
                for scale, mode, aligned in ways
            ]
            return torch.cat([each.flatten() for each in resized])

    image = torch.randn(1, 2, 7, 11)
    _, actual = run_as_exported(Resizer(), {"image": image})
    np.testing.assert_allclose(actual, Resizer()(image), atol=1e-4)
    print("done")


def share_tensors():
    g = Graph()
    model = g.model(y=g.ReduceMax(g.input("x", ["n"]), keepdims=0))
    context = ingot.Context(ingot.load(ingot.compile(model, BUNDLE, dims={"n": (1, 10**8)})))
    x = torch.ones(100_000_000, requires_grad=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert context.run({"x": x})["y"] == context.run({"x": x.detach().numpy()})["y"] == 1
    # In kilobytes. A copy would take 400,000.
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak < 50_000
    for bad in x[:10:2], x[:10].bfloat16(), torch.ones(3, device="meta"):
        np.testing.assert_raises(ingot.BadInputError, context.run, {"x": bad})
    print("done")
