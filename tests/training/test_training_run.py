"""`ingot train` takes the steps that its flags describe, and reports them."""

import itertools
import math
import os
import pty
import struct
import subprocess

import numpy as np
import onnx
import pytest

from tests.cuda.emulated_bundle import EmulatedBundle
from tests.support import records, reference, training
from tests.support.command import COMMAND, DEADLINE_SECONDS, Ingot
from tests.support.graph import Graph, f32, normal
from tests.support.training import WEIGHTS, compile_for_training, samples, softmax_regression, train
from tests.tensorflow_files import write as tensorflow_files


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("bundles"))


@pytest.fixture(scope="module")
def dynamic(compiler):
    return compile_for_training(compiler, training.linear(), "sgd", "--dim", "batch=1..64")


@pytest.fixture(scope="module")
def fixed(compiler):
    return compile_for_training(compiler, training.linear(batch=4), "sgd")


def assert_is_sgd(run, data, sizes, rates=None, clip=math.inf):
    """The run took steps of these sizes through the data in order, and round again."""
    weights, losses, start = WEIGHTS, [], 0
    for size, rate in zip(sizes, rates or itertools.repeat(0.01), strict=False):
        rows = slice(start, start + size)
        loss, gradients, _ = softmax_regression(weights, data["x"][rows], data["label"][rows])
        norm = math.sqrt(sum((gradient**2).sum() for gradient in gradients.values()))
        scale = rate * min(1, clip / (norm + 1e-6))
        weights = {name: weights[name] - scale * gradients[name] for name in weights}
        losses.append(loss)
        start = (start + size) % len(data["x"])
    assert run.logged("step") == list(range(1, len(sizes) + 1))
    assert run.logged("samples") == sizes
    np.testing.assert_allclose(run.logged("loss"), losses, rtol=1e-4)
    reference.assert_close(run.weights, {name: f32(weights[name]) for name in weights}, 1e-5)


@pytest.mark.parametrize(
    ("bundle", "flags", "sizes", "epochs"),
    [
        ("dynamic", "", [32, 5], [1, 1]),
        ("dynamic", "--batch-size 18 --epochs 2", [18, 18, 1] * 2, [1, 1, 1, 2, 2, 2]),
        ("dynamic", "--steps 5", [32, 5, 32, 5, 32], [1, 1, 2, 2, 3]),
        ("dynamic", "--steps 3 --epochs 9", [32, 5, 32], [1, 1, 2]),
        ("dynamic", "--steps 9 --epochs 1", [32, 5], [1, 1]),
        ("dynamic", "--batch-size 8 --accumulate 3 --epochs 2", [24, 13] * 2, [1, 1, 2, 2]),
        ("dynamic", "--batch-size 8 --accumulate 4", [32, 5], [1, 1]),
        ("fixed", "", [4] * 9 + [1], [1] * 10),
        ("fixed", "--batch-size 3", [3] * 12 + [1], [1] * 13),
        ("fixed", "--batch-size 17", [17, 17, 3], [1, 1, 1]),
        ("fixed", "--batch-size 7 --accumulate 3", [21, 16], [1, 1]),
    ],
)
def test_steps_through_the_data(ingot, request, bundle, flags, sizes, epochs):
    data = samples(37)
    run = train(ingot, request.getfixturevalue(bundle), data, "--no-shuffle", *flags.split())
    assert_is_sgd(run, data, sizes)
    assert run.logged("epoch") == epochs
    assert run.stderr == ""
    assert (run.summary["steps"], run.summary["epochs"]) == (len(sizes), sum(sizes) // 37)
    assert (run.summary["loss"], run.summary["resumed_from"]) == (run.log[-1]["loss"], None)


@pytest.mark.parametrize("flags", ["--batch-size 6", "--batch-size 3 --accumulate 2"])
def test_each_counted_label_weighs_the_same(ingot, flags):
    g = Graph()
    model = g.model(y=g.Mul(g.input("x", ["batch", 2]), g.constant(f32([0, 0]), "w")))
    # At even odds, the gradient of the class that is not the label is half its input.
    data = {"x": f32([[0, 2]] * 3 + [[0, 10]] * 3), "label": np.array([0, 0, 0, 0, 7, 7])}
    bundle = compile_for_training(ingot, model, "sgd")
    run = train(ingot, bundle, data, "--no-shuffle", "--lr", 1, "--ignore-label", 7, *flags.split())
    np.testing.assert_allclose(run.weights["w"], [0, -2], atol=1e-6)


@pytest.mark.parametrize("flags", ["--batch-size 4", "--batch-size 2 --accumulate 2"])
def test_a_step_in_which_nothing_counts(ingot, dynamic, flags):
    data = samples(12)
    data["label"][3:8] = -100
    run = train(ingot, dynamic, data, "--no-shuffle", *flags.split())
    assert_is_sgd(run, data, [4, 4, 4])
    assert run.log[1]["loss"] == 0


def test_dense_labels_and_clipping(ingot, fixed):
    data = samples(10) | {"label": f32(np.random.default_rng(0).dirichlet([1, 1, 1], 10))}
    run = train(ingot, fixed, data, "--no-shuffle", "--lr", 1, "--clip-norm", 0.1)
    assert_is_sgd(run, data, [4, 4, 2], [1] * 3, clip=0.1)


@pytest.mark.parametrize(
    ("flags", "rates"),
    [
        ("--steps 5 --warmup 4", [0.25, 0.5, 0.75, 1, 1]),
        ("--steps 5 --schedule step --decay-every 2", [1, 1, 0.1, 0.1, 0.01]),
        (
            "--steps 3 --schedule step --decay-every 1 --decay-factor 0.5 --min-lr 0.3",
            [1, 0.5, 0.3],
        ),
        ("--steps 6 --warmup 2 --schedule linear", [0.5, 1, 1, 0.75, 0.5, 0.25]),
        ("--epochs 3 --schedule cosine", [1, 0.75, 0.25]),
        ("--steps 5 --warmup 2 --schedule cosine --min-lr 0.2", [0.5, 1, 1, 0.8, 0.4]),
    ],
)
def test_schedule(ingot, dynamic, flags, rates):
    run = train(ingot, dynamic, samples(8), "--lr", 1, *flags.split())
    assert run.logged("learning_rate") == pytest.approx(rates)
    assert_is_sgd(run, samples(8), [8] * len(rates), rates)


def test_records_by_other_names(ingot, dynamic):
    data = samples(9)
    examples = [{"pixels": x, "class": label} for x, label in zip(*data.values(), strict=True)]
    records.write_records(ingot.folder / "a.tfrecords", examples[:4])
    records.write_records(ingot.folder / "b.tfrecords", examples[4:], "gzip")
    flags = "--data b.* --feature x=pixels --feature label=class --skip 2 --batch-size 5"
    run = train(ingot, dynamic, "a.*", "--no-shuffle", *flags.split())
    assert_is_sgd(run, {name: values[2:] for name, values in data.items()}, [5, 2])


@pytest.mark.parametrize("key", ["x", "raw"])
@pytest.mark.parametrize("kind", tensorflow_files.FILES)
def test_records_that_tensorflow_wrote(ingot, dynamic, kind, key):
    flags = ("--feature", f"x={key}", "--no-shuffle", "--batch-size", 4)
    run = train(ingot, dynamic, tensorflow_files.FILES[kind], *flags)
    assert_is_sgd(run, tensorflow_files.SAMPLES, [4, 2])


def test_images_are_prepared_and_evaluation_leaves_nothing_to_chance(ingot):
    g = Graph()
    pixels = g.Flatten(g.input("x", ["batch", 3, 2, 2]))
    model = g.model(y=g.Mul(pixels, g.constant(f32([1] * 12))))
    images = np.random.default_rng(0).integers(0, 256, (16, 4, 4, 3), np.uint8)
    centres = (images[:, 1:3, 1:3] - f32([10, 20, 30])).transpose(0, 3, 1, 2) / 64
    examples = [{"x": x.tobytes(), "label": y} for x, y in zip(images, centres, strict=True)]
    data = records.write_records(ingot.folder / "images", examples)
    bundle = compile_for_training(ingot, model, "sgd", loss="mse")
    flags = ("--stored-shape", "4x4x3", "--mean", ingot.array_file(f32([10, 20, 30])))
    flags += ("--scale", 1 / 64, "--lr", 0, "--eval-data", data, "--plain", "label")
    for chance in ((), ("--random-crop",), ("--random-flip",)):
        summary = train(ingot, bundle, data, *flags, *chance).summary
        assert (summary["loss"] > 0, summary["eval_loss"]) == (bool(chance), 0)
        assert summary["eval_accuracy"] is None


def test_evaluation(ingot, fixed):
    held_out = samples(11)
    flags = ("--eval-data", ingot.inputs_file(held_out), "--steps", 5, "--lr", 0.5)
    run = train(ingot, fixed, samples(8), *flags)
    loss, _, accuracy = softmax_regression(run.weights, **held_out)
    assert (run.summary["eval_loss"], run.summary["eval_accuracy"]) == pytest.approx(
        (loss, accuracy), rel=1e-5
    )
    assert [line.split(":")[0].split()[-1] for line in run.stderr.splitlines()] == ["2", "4", "5"]


def test_the_saved_model_is_the_trained_one(ingot):
    model, saved = training.noisy(), ingot.folder / "trained.onnx"
    bundle = compile_for_training(ingot, model, "nesterov", "--freeze", "constant0")
    inputs = {"x": normal(3, training.FEATURES)}
    reference.assert_close(ingot.run(bundle, inputs), reference.evaluate(model, inputs))
    described = ingot.report("inspect", bundle)["training"]
    assert (described["optimizer"], described["trained"]["elements"]) == ("nesterov", 16 * 5)

    data = ingot.inputs_file(samples(40))
    run = train(ingot, bundle, data, "--eval-data", data)
    ingot.call("train", bundle, "--data", data, "--save", saved)
    onnx.checker.check_model(saved, full_check=True)
    trained = onnx.load(saved)
    before, after = (
        {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in each.graph.initializer}
        for each in (model, trained)
    )
    assert after.keys() == before.keys()
    reference.assert_close({name: after[name] for name in run.weights}, run.weights, 0)
    unchanged = [name for name in before if (before[name] == after[name]).all()]
    assert unchanged == ["constant0", "constant5"]  # What is frozen, and the ratio of the dropout.
    reference.assert_close(ingot.evaluate(saved, inputs), reference.evaluate(trained, inputs))


def test_on_the_mocks_of_a_gpu(ingot):
    flags = ("--loss", "softmax-cross-entropy", "--optimizer", "sgd")
    bundle, data = EmulatedBundle(ingot, training.linear(), *flags), samples(20)
    bundle.run({"x": data["x"]})
    flags = (
        "--no-shuffle",
        "--batch-size",
        4,
        "--accumulate",
        2,
        "--checkpoint-dir",
        "checkpoints",
    )
    train(ingot, bundle.path, data, *flags, "--steps", 2)
    assert_is_sgd(train(ingot, bundle.path, data, *flags, "--steps", 9), data, [8, 8, 4] * 3)


@pytest.mark.parametrize("entry", ["evaluate", "step", "gradients", "apply"])
def test_bench_times_an_entry_point(ingot, dynamic, entry):
    report = ingot.report("bench", dynamic, "--entry", entry, "--runs", 2, "--kernels")
    assert len(report["kernels"]) == ingot.report("inspect", dynamic, "--entry", entry)["steps"]


def test_tensorboard_events(ingot, dynamic):
    data = ingot.inputs_file(samples(40))
    run = train(ingot, dynamic, data, "--eval-data", data, "--tensorboard", "a/b")
    (path,) = (ingot.folder / "a" / "b").glob("events.out.tfevents.*")
    contents, events = path.read_bytes(), []
    while contents:
        (size,) = struct.unpack_from("<Q", contents)
        events.append(contents[12 : 12 + size])
        assert contents.startswith(records.frame(events[-1]))
        contents = contents[16 + size :]
    assert events[0].endswith(records.field(3, b"brain.Event:2"))
    expected = [(b"train/loss", loss) for loss in run.logged("loss")]
    expected.append((b"eval/accuracy", run.summary["eval_accuracy"]))
    for event, (tag, value) in zip(events[2:], expected, strict=True):
        assert records.field(1, tag) + struct.pack("<Bf", 0x15, value) in event


def test_a_terminal_gets_a_progress_bar(ingot, dynamic):
    screen, terminal = pty.openpty()
    command = [COMMAND, "train", dynamic, "--data", ingot.inputs_file(samples(40))]
    environment = ingot.environment | {"TERM": "xterm"}
    subprocess.run(command, stderr=terminal, env=environment, timeout=DEADLINE_SECONDS, check=True)
    shown = os.read(screen, 4096).decode()
    os.close(terminal)
    os.close(screen)
    assert "1/2 epoch 1, loss " in shown
    assert "samples/s" in shown


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--batch-size 65", "at most 64"),
        ("--batch-size 0", "--batch-size takes a whole number"),
        ("--lr nan", "--lr takes a number"),
        ("--momentum 0.9", "--optimizer momentum"),
        ("--beta1 0.8", "for adam and adamw"),
        ("--schedule cyclic", "constant, step, cosine, linear"),
        ("--patience 2", "--eval-data"),
        ("--eval-data data.npz --monitor loss", "needs --keep-best"),
        ("--eval-data data.npz --patience 2 --monitor auc", "has no auc"),
        ("--eval-data data.npz --save-best data.npz", "would destroy"),
        ("--schedule step", "needs --decay-every"),
        ("--min-lr 0.001", "needs --schedule"),
        ("--keep 2", "--checkpoint-dir"),
        ("--checkpoint-dir c --checkpoint-every 5x", "--checkpoint-every"),
        ("--checkpoint-dir data.npz", "cannot keep checkpoints in 'data.npz'"),
        ("--stored-shape 8x8", "three sizes"),
        ("--feature y=x", "the inputs are: x, label"),
        ("--feature x=pixels", "pixels"),
        ("--eval-data absent*", "absent*"),
        ("--save weights.pt", ".safetensors or .onnx"),
        ("--save absent/weights.onnx", "absent/weights.onnx"),
        ("--save data.npz", "would destroy the data ('data.npz')"),
        ("--tensorboard data.npz", "cannot write events"),
    ],
)
def test_refusal_before_any_step(ingot, dynamic, flags, cause):
    np.savez(ingot.folder / "data.npz", **samples(8))
    flags = ("--data", "data.npz", "--log", "log", *flags.split())
    assert cause in ingot.call("train", dynamic, *flags, status=2).stderr
    assert not (ingot.folder / "log").exists()


def test_a_bundle_for_inference_is_refused(ingot):
    bundle = ingot.compile(training.linear())
    assert "--loss" in ingot.call("train", bundle, "--data", "data.npz", status=2).stderr
