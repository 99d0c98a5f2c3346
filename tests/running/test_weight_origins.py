"""Whatever reads weights takes those that the user named, says what else it took, or refuses."""

import ingot as api
import numpy as np
import onnx
import pytest

from tests.support.command import Ingot
from tests.support.graph import Graph, f32, i64, normal
from tests.support.tensor_files import safetensors
from tests.support.training import (
    CLASSES,
    FEATURES,
    WEIGHTS,
    compile_for_training,
    linear,
    samples,
    train,
)

DATA = samples(8)
INPUTS = {"x": DATA["x"]}
CHECKPOINTS = ("--checkpoint-dir", "checkpoints")
SHARD = "shard-00000-of-00001.safetensors"


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("bundles"))


@pytest.fixture(scope="module")
def bundle(compiler):
    return compile_for_training(compiler, linear(), "sgd")


@pytest.fixture(scope="module")
def serving(compiler):
    return compiler.compile(linear())


def weights_file(ingot, **values):
    path = ingot.new_path(".safetensors")
    path.write_bytes(safetensors(values))
    return path


def refusal(ingot, bundle, *flags):
    return ingot.call("train", bundle, "--data", ingot.inputs_file(DATA), *flags, status=2).stderr


def test_a_checkpoint_needs_the_frozen_weights_that_it_was_trained_with(ingot, serving):
    frozen = compile_for_training(ingot, linear(), "sgd", "--freeze", "w")
    pretrained = weights_file(ingot, w=-WEIGHTS["w"])
    trained = train(ingot, frozen, DATA, "--weights", pretrained, *CHECKPOINTS).weights
    for target in serving, frozen:
        assert "the frozen 'w'" in ingot.refusal("reweight", target, "--weights", "checkpoints")
        with pytest.raises(api.BadInputError, match="the frozen 'w'"):
            api.load(target, weights=ingot.folder / "checkpoints")
        ingot.call("reweight", target, "--weights", pretrained, "-o", "pretrained.ingot")
        y = ingot.run("pretrained.ingot", INPUTS, "--weights", "checkpoints")["y"]
        np.testing.assert_allclose(y, DATA["x"] @ trained["w"] + trained["b"], atol=1e-6)


def test_what_a_source_leaves_out_is_named(ingot, bundle, serving):
    def notes(source):
        return ingot.call("reweight", serving, "--weights", source, "-o", "new.ingot").stderr

    partial = weights_file(ingot, w=WEIGHTS["w"])
    assert "has no value for 'b'" in notes(partial)
    assert "has no value for 'b'" in train(ingot, bundle, DATA, "--weights", partial).stderr
    assert "has no value for 'b'" in api.load(serving, weights=partial).notes[0]
    assert notes(weights_file(ingot, **WEIGHTS)) == ""
    train(ingot, bundle, DATA, *CHECKPOINTS, "--steps", 2)
    assert "those of step 2, the newest in 'checkpoints'" in notes("checkpoints")


def test_python_shows_what_a_source_leaves_out(ingot, bundle, serving, caplog):
    partial = weights_file(ingot, w=WEIGHTS["w"])
    api.load(serving, weights=partial)
    api.train(bundle, ingot.inputs_file(DATA), weights=partial)
    shown = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert ["has no value for 'b'" in message for message in shown] == [True, True]


@pytest.mark.parametrize("flag", [("--weights", ""), ("--weights=",)])
def test_empty_weights_are_not_taken_for_none(ingot, bundle, serving, flag):
    assert "--weights: the value '' is empty" in ingot.run_refusal(serving, INPUTS, *flag)
    assert "--weights: the value '' is empty" in ingot.refusal("reweight", serving, *flag)
    assert "--weights: the value '' is empty" in refusal(ingot, bundle, *flag)


def test_no_older_checkpoint_stands_in_for_a_damaged_one(ingot, bundle, serving):
    train(ingot, bundle, DATA, *CHECKPOINTS, "--steps", 2, "--checkpoint-every", 1)
    (ingot.folder / "checkpoints/step-00000002" / SHARD).write_bytes(b"")
    message = ingot.run_refusal(serving, INPUTS, "--weights", "checkpoints")
    assert "name 'checkpoints/step-00000001'" in message
    with pytest.raises(api.BadInputError, match="which is damaged"):
        api.Trainer(api.load(bundle)).restore(ingot.folder / "checkpoints")


def test_a_checkpoint_does_not_silence_other_starting_weights(ingot, bundle):
    first, second = (weights_file(ingot, w=WEIGHTS["w"] * factor) for factor in (2, 3))
    train(ingot, bundle, DATA, *CHECKPOINTS, "--weights", first)
    assert "started from other weights" in refusal(ingot, bundle, *CHECKPOINTS, "--weights", second)
    resumptions = (("--weights", first), (), ("--weights", "checkpoints"), ("--weights", first))
    for done, flags in enumerate(resumptions, 1):
        run = train(ingot, bundle, DATA, *CHECKPOINTS, *flags, "--steps", done + 1)
        assert run.summary["resumed_from"] == done
        assert ("other weights than this bundle's" in run.stderr) == (not flags)


def test_a_trainer_saves_into_no_other_run_than_its_own(ingot, bundle):
    train(ingot, bundle, DATA, *CHECKPOINTS, "--weights", weights_file(ingot, w=-WEIGHTS["w"]))
    trainer = api.Trainer(api.load(bundle))
    trainer.step(DATA)
    with pytest.raises(api.BadInputError, match="started from other weights"):
        trainer.save_checkpoint(ingot.folder / "checkpoints")
    trainer.restore(ingot.folder / "checkpoints")
    trainer.step(DATA)
    trainer.save_checkpoint(ingot.folder / "checkpoints")
    assert (ingot.folder / "checkpoints/step-00000002").exists()


def test_a_save_that_a_restore_would_not_find_is_refused(ingot, bundle):
    train(ingot, bundle, DATA, *CHECKPOINTS, "--steps", 2)
    folder = ingot.folder / "checkpoints"
    trainer = api.Trainer(api.load(bundle))
    trainer.step(DATA)
    with pytest.raises(api.BadInputError, match="step-00000002', which is later"):
        trainer.save_checkpoint(folder)

    other = api.Trainer(api.load(compile_for_training(ingot, linear(), "momentum")))
    for _ in range(3):
        other.step(DATA)
    with pytest.raises(api.BadInputError, match="another model or optimiser"):
        other.save_checkpoint(folder, keep=1)
    assert [path.name for path in folder.iterdir()] == ["step-00000002"]


def variant(alpha=0.1, swapped=False, axis=1, batch=-1):
    g = Graph()
    x = g.MatMul(g.input("x", ["batch", FEATURES]), g.constant(WEIGHTS["w"], "w"))
    x = g.Reshape(x, g.constant(i64([batch, CLASSES]), "shape"))
    sums = g.CumSum(x, g.constant(i64(axis), "axis"))
    pair = (g.LeakyRelu(x, alpha=alpha), sums)
    return g.model(y=g.Sub(*(reversed(pair) if swapped else pair)))


@pytest.fixture(scope="module")
def trained_variant(compiler):
    train(compiler, compile_for_training(compiler, variant(), "sgd"), DATA, *CHECKPOINTS)
    return compiler.folder / "checkpoints"


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"alpha": 0.5}, "the attributes of LeakyRelu nodes"),
        ({"swapped": True}, "wiring"),
        ({"axis": 0}, "wiring and constants"),
    ],
)
def test_another_graph_with_the_same_weights_does_not_resume(
    compiler, trained_variant, change, difference
):
    changed = compile_for_training(compiler, variant(**change), "sgd")
    assert difference in refusal(compiler, changed, "--checkpoint-dir", trained_variant)
    with pytest.raises(api.BadInputError, match=difference):
        api.Trainer(api.load(changed)).restore(trained_variant)


def test_another_bound_input_does_not_resume(ingot):
    g = Graph()
    x = g.Mul(g.input("x", ["batch", FEATURES]), g.input("mask", [FEATURES]))
    model = g.model(y=g.MatMul(x, g.weight(FEATURES, CLASSES)))

    def masked(value, *flags):
        mask = ingot.array_file(f32([value] * FEATURES))
        return compile_for_training(ingot, model, "sgd", "--bind", f"mask={mask}", *flags)

    train(ingot, masked(1), DATA, *CHECKPOINTS)
    assert "the values of --bind" in refusal(ingot, masked(2), *CHECKPOINTS)
    assert train(ingot, masked(1, "-O0"), DATA, *CHECKPOINTS).summary["resumed_from"] == 1


def test_another_graph_with_external_attributes_does_not_resume(ingot):
    def compiled(alpha, shift):
        g = Graph()
        x = g.MatMul(g.input("x", ["batch", FEATURES]), g.weight(FEATURES, CLASSES))
        shifts = g.Constant(value=onnx.numpy_helper.from_array(f32([shift] * CLASSES), "shifts"))
        path = ingot.new_path("") / "model.onnx"
        path.parent.mkdir()
        external = {"location": "data", "size_threshold": 0, "convert_attribute": True}
        model = g.model(y=g.LeakyRelu(g.Add(x, shifts), alpha=alpha))
        onnx.save(model, path, save_as_external_data=True, **external)
        return compile_for_training(ingot, path, "sgd")

    train(ingot, compiled(0.1, 1), DATA, *CHECKPOINTS)
    for changed in compiled(0.2, 1), compiled(0.1, 2):
        assert "the graph and its constants" in refusal(ingot, changed, *CHECKPOINTS)
    assert train(ingot, compiled(0.1, 1), DATA, *CHECKPOINTS).summary["resumed_from"] == 1


def test_an_export_with_other_names_and_another_batch_size_resumes(compiler, trained_variant):
    model = variant(batch=8)
    results = {name for node in model.graph.node for name in node.output} - {"y"}
    for node in model.graph.node:
        node.name += "_again"
        for names in node.input, node.output:
            names[:] = [name + "_again" if name in results else name for name in names]
    trainer = api.Trainer(api.load(compile_for_training(compiler, model, "sgd")))
    trainer.restore(trained_variant)
    assert trainer.steps == 1


def test_data_that_has_changed_only_in_its_middle(ingot, bundle):
    data, path = samples(4000), ingot.folder / "data.safetensors"
    data = {name: column.copy() for name, column in data.items()}
    for steps in 1, 2:
        path.write_bytes(safetensors(data))
        run = train(ingot, bundle, path, *CHECKPOINTS, "--steps", steps)
        data["x"][2000] += 1
    assert "the contents of --data" in run.stderr


def test_a_weight_that_is_also_the_scales_of_a_resize_cannot_change(ingot):
    g = Graph()
    scales = g.constant(f32([1, 2]), "scales")
    model = g.model(y=g.Resize(g.Mul(g.input("x", ["batch", 2]), scales), "", scales))
    bundle = ingot.compile(model)
    given = ("--weights", weights_file(ingot, scales=f32([1, 3])))
    assert "'scales' cannot change" in ingot.run_refusal(bundle, {"x": normal(1, 2)}, *given)
    assert "--freeze" in ingot.compile_refusal(model, "--loss", "mse", "--train", "scales")


@pytest.mark.parametrize(
    "flags",
    [
        "--log model.ingot",
        "--log link.safetensors",
        "--save link.safetensors",
        "--save model.onnx",
        "--log mean.npy",
        "--log token",
        "--save start.safetensors",
        "--log both.onnx --save both.onnx",
        "--log both.onnx.data --save both.onnx",
        "--tensorboard both --log both",
        f"--checkpoint-dir old --save old/step-00000001/{SHARD}",
        f"--save old/step-00000001/{SHARD}",
        "--log notes.txt",
        "--log other.jsonl",
    ],
)
def test_no_output_of_train_destroys_a_file(ingot, bundle, flags):
    folder = ingot.folder
    (folder / "model.ingot").write_bytes(bundle.read_bytes())
    (folder / "link.safetensors").symlink_to("model.ingot")
    (folder / "model.onnx.data").hardlink_to(folder / "model.ingot")
    (folder / "start.safetensors").write_bytes(safetensors(WEIGHTS))
    np.save(folder / "mean.npy", f32([0]))
    (folder / "token").write_text("a secret of some length")
    (folder / "notes.txt").write_text("mine")
    (folder / "other.jsonl").write_text('{"step": 1, "loss": 2}\n')
    train(ingot, bundle, DATA, "--checkpoint-dir", "old")
    inputs = ("--weights", "start.safetensors", "--token-file", "token")
    if "mean" in flags:
        inputs += ("--mean", "mean.npy")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    message = refusal(ingot, "model.ingot", *inputs, *flags.split())
    assert "would destroy" in message or "are the same file" in message
    assert {path: path.read_bytes() for path in before} == before


def test_reweight_does_not_destroy_its_weights(ingot, bundle, serving):
    train(ingot, bundle, DATA, *CHECKPOINTS)
    file = weights_file(ingot, **WEIGHTS)
    for source, output in (file, file), ("checkpoints", f"checkpoints/step-00000001/{SHARD}"):
        arguments = ("reweight", serving, "--weights", source, "-o", output)
        assert "would destroy" in ingot.call(*arguments, status=2).stderr
