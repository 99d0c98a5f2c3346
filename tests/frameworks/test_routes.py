"""The ways from a PyTorch module to a training bundle, and from that back to PyTorch."""

import warnings

import ingot as api
import ingot.onnxruntime as adapter
import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
import torchvision
from torch import nn
from torch.nn import functional

from tests.frameworks import modules
from tests.frameworks.following import assert_close, first
from tests.frameworks.modules import Net, convolution, images, pooled_head, sequence
from tests.support.graph import Graph
from tests.support.training import train


def arrays(batch):
    return {name: tensor.numpy() for name, tensor in batch.items()}


def with_batch_norm():
    return sequence(convolution(), convolution(4), pooled_head())


def check_step(ingot, bundle, module, batch, loss=functional.cross_entropy):
    run = train(ingot, bundle, arrays(batch), "--lr", 0.1, "--batch-size", len(batch["x"]))
    loss(module(batch["x"]), batch["label"]).backward()
    torch.optim.SGD(module.parameters(), 0.1).step()
    for name, value in module.state_dict().items():
        if name in run.weights or not name.endswith("num_batches_tracked"):
            assert_close(run.weights[name], value, name)


def test_a_file_for_the_command(ingot, tmp_path):
    module, batch = sequence(with_batch_norm(), nn.Dropout(0)), images(32)
    loss = nn.CrossEntropyLoss(label_smoothing=0.2)
    path = api.export(module, tmp_path / "m.onnx", example_inputs=images(1), loss=loss)
    bundle = ingot.compile(path, "--loss", "output:loss")
    check_step(ingot, bundle, module, batch, loss)

    data = ingot.inputs_file(arrays(batch))
    ingot.call("train", bundle, "--data", data, "--lr", 0.1, "--save", "trained.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "trained.onnx")
    (y,) = session.run(None, {"x": batch["x"].numpy()})
    assert_close(y, module.eval()(batch["x"]), "ONNX Runtime's prediction")


def export(module, path, example, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module, (example,), path, input_names=["x"], verbose=False, **options)
    return path


AS_IT_IS = {
    "dynamo": {"dynamo": True, "optimize": False, "dynamic_shapes": ({0: "batch"},)},
    "torchscript": {
        "dynamo": False,
        "do_constant_folding": False,
        "training": torch.onnx.TrainingMode.TRAINING,
        "dynamic_axes": {"x": {0: "batch"}},
    },
}


@pytest.mark.parametrize("exporter", AS_IT_IS)
def test_an_export_that_rewrites_nothing(ingot, tmp_path, exporter):
    module = with_batch_norm()
    for tensor in module.state_dict().values():
        if tensor.is_floating_point():
            tensor.add_(torch.rand_like(tensor) / 10)
    path = export(module, tmp_path / "m.onnx", images(2)["x"], **AS_IT_IS[exporter])
    check_step(ingot, ingot.compile(path, "--loss", "softmax-cross-entropy"), module, images(8))


def test_an_export_of_one_sample_does_not_take_a_larger_batch(ingot, tmp_path):
    path = export(with_batch_norm(), tmp_path / "m.onnx", images(1)["x"], optimize=False)
    bundle = ingot.compile(path, "--loss", "softmax-cross-entropy")
    flags = ("--data", ingot.inputs_file(arrays(images(32))), "--batch-size", 32)
    assert "normalises over the batch" in ingot.call("train", bundle, *flags, status=2).stderr


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("dynamo", [False, True])
def test_the_default_export_is_refused(ingot, tmp_path, dynamo, trains):
    module = with_batch_norm().train(trains)
    path = export(module, tmp_path / "m.onnx", images(2)["x"], dynamo=dynamo)
    assert "ingot.export" in ingot.compile_refusal(path, "--loss", "softmax-cross-entropy")


@pytest.mark.parametrize(
    ("drop", "alike"),
    [
        (nn.Dropout(0.25), ()),
        (nn.Dropout2d(0.25), (2, 3)),
        (torchvision.ops.StochasticDepth(0.25, "row"), (1, 2, 3)),
    ],
    ids=["elements", "channels", "samples"],
)
def test_what_is_dropped(tmp_path, drop, alike):
    """The gradient of a weight for each element of the batch shows the mask."""
    table = nn.Parameter(torch.ones(1000, 3, 2, 2))
    module = Net(lambda self, x: self.drop(self.table[x]), table=table, drop=drop)
    rows = {"x": torch.arange(1000)}
    bundle = api.compile(module, tmp_path / "m.ingot", example_inputs=rows, loss="output:output")
    masks = []
    for accumulated in (0, 300):
        trainer = api.Trainer(api.load(bundle), learning_rate=0.75 * table.numel())
        assert (trainer.predict(rows)["output"] == 1).all()
        if accumulated:
            trainer.accumulate({"x": rows["x"][:accumulated]})
        trainer.step({"x": rows["x"][accumulated:]})
        masks.append(np.round(1 - trainer.predict(rows)["output"], 3))
    np.testing.assert_equal(*masks)
    assert set(masks[0].flat) == {0, 1}
    assert masks[0].mean() == pytest.approx(0.75, abs=0.04)
    for axis in (1, 2, 3):
        assert (np.ptp(masks[0], axis) == 0).all() == (axis in alike)


@pytest.mark.parametrize("name", ["lora", "tied_embeddings", "llama_with_its_own_loss"])
def test_language_models_are_proved_to_keep_samples_apart(ingot, name):
    case = modules.CASES[name]()
    bundle, batch = case.compile(ingot.new_path(".ingot")), arrays(case.batch(6))
    whole = train(ingot, bundle, batch)
    split = train(ingot, bundle, batch, "--batch-size", 2, "--accumulate", 3)
    assert not split.stderr, split.stderr
    for key, value in whole.weights.items():
        assert_close(split.weights[key], value, key)


@pytest.mark.parametrize("saves", [lambda model: model, lambda model: model.transformer])
@pytest.mark.parametrize("loss", [None, "next-token"])
def test_weights_that_transformers_saved(tmp_path, loss, saves):
    example, other = modules.sentences(2), modules.gpt2().eval()
    saves(other).save_pretrained(tmp_path / "saved")
    module = modules.gpt2()
    module.config.use_cache = False
    bundle = api.compile(module, tmp_path / "m.ingot", example_inputs=example, loss=loss)
    model = api.load(bundle, weights=tmp_path / "saved" / "model.safetensors")
    assert_close(first(model.run(example)), other(**example).logits, "the logits")


def test_trained_weights_serve_a_bundle_for_inference(tmp_path):
    module, batch = with_batch_norm(), images(6)
    example = {"example_inputs": {"x": batch["x"]}}
    inference = api.compile(module, tmp_path / "inference.ingot", **example)
    bundle = api.compile(module, tmp_path / "m.ingot", loss=nn.CrossEntropyLoss(), **example)
    trainer = api.Trainer(api.load(bundle), learning_rate=0.5)
    trainer.step(batch)
    trainer.save_weights(tmp_path / "trained.safetensors")
    module.load_state_dict(safetensors.torch.load_file(tmp_path / "trained.safetensors"))
    model = api.load(inference, weights=tmp_path / "trained.safetensors")
    assert_close(first(model.run({"x": batch["x"]})), module.eval()(batch["x"]), "the prediction")


@pytest.mark.parametrize("loss", [None, "mse"])
def test_a_single_input_may_have_any_name(tmp_path, loss):
    module, x = nn.Sequential(modules.layer()), torch.randn(3, modules.WIDTH)
    example = {"image": x[:2]} | ({"label": x[:2]} if loss else {})
    options = {"example_inputs": example, "dynamic_axes": {"image": {0: "batch"}}, "loss": loss}
    model = api.load(api.compile(module, tmp_path / "m.ingot", **options))
    assert_close(first(model.run({"image": x})), module(x), "the prediction")


def test_adam_with_groups_of_parameters(tmp_path):
    module, batch = sequence(modules.layer(), nn.Tanh(), modules.head()), modules.vectors(8)
    scales = {"lr_scale": {"layers.2.*": 10}, "weight_decay_scale": {"*.bias": 0}}
    options = {"loss": "softmax-cross-entropy", "optimizer": "adam", "label_smoothing": 0.1}
    options |= {"class_weights": [1, 2, 3], "example_inputs": {"x": batch["x"]}}
    model = api.load(api.compile(module, tmp_path / "m.ingot", **options, **scales))
    trainer = api.Trainer(model, learning_rate=0.003, weight_decay=0.1)
    optimizer = torch.optim.Adam(
        {
            "params": [weight],
            "lr": 0.03 if name.startswith("layers.2") else 0.003,
            "weight_decay": 0 if name.endswith("bias") else 0.1,
        }
        for name, weight in module.named_parameters()
    )
    criterion = nn.CrossEntropyLoss(torch.tensor([1.0, 2, 3]), label_smoothing=0.1)
    for step in range(10):
        optimizer.zero_grad()
        loss = criterion(module(batch["x"]), batch["label"])
        loss.backward()
        optimizer.step()
        assert_close(trainer.step(batch).loss, loss, f"the loss of step {step}")


def test_a_folder_is_read_as_torchvision_reads_it(ingot, tmp_path):
    transforms = torchvision.transforms
    kinds = {"b/1.jpg": "RGB", "b/2.png": "P", "a/3.JPEG": "L", "a/4.png": "RGBA", "C/5.png": "1"}
    for name, mode in kinds.items():
        path = tmp_path / "images" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        transforms.ToPILImage()(torch.rand(3, 8, 8)).convert(mode).save(path)
    mean, deviation = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize(mean, deviation)])
    folder = torchvision.datasets.ImageFolder(tmp_path / "images", prepare)
    x, label = next(iter(torch.utils.data.DataLoader(folder, len(kinds))))

    module = sequence(nn.Flatten(), modules.layer(3, 192))
    options = {"example_inputs": {"x": x}, "loss": "softmax-cross-entropy"}
    bundle = api.compile(module, tmp_path / "m.ingot", **options)
    summary = api.train(bundle, folder.root, mean=list(255 * mean), std=list(255 * deviation))
    assert summary["classes"] == folder.classes
    assert_close(summary["loss"], functional.cross_entropy(module(x), label), "the loss")


def test_a_view_that_pytorch_negates_lazily_keeps_its_sign(tmp_path):
    g = Graph()
    model = api.load(api.compile(g.model(y=g.Relu(g.input("x", [3]))), tmp_path / "m.ingot"))
    view = torch.complex(torch.zeros(3), torch.tensor([1.0, -2.0, 3.0])).conj().imag
    assert model.run({"x": view})["y"].tolist() == [0, 2, 0]
    assert adapter.OrtValue.from_dlpack(view).numpy().tolist() == [-1, 2, -3]
    with pytest.raises(api.BadInputError, match="negated view"):
        model.run({"x": torch.ones(3)}, out={"y": view})
