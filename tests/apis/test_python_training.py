"""The Python package: training, which must agree with the command's."""

import ingot as api
import numpy as np
import pytest

from tests.support.graph import f32
from tests.support.tensor_files import load_safetensors
from tests.support.training import WEIGHTS, compile_for_training, linear, noisy, samples, train

BATCH = samples(8)


def saved(trainer, folder):
    trainer.save_weights(folder / "saved.safetensors")
    return (folder / "saved.safetensors").read_bytes()


def test_steps_are_the_commands_and_resume_from_either(ingot, tmp_path):
    bundle = compile_for_training(ingot, noisy(), "adamw")
    flags = ("--batch-size", 8, "--no-shuffle", "--seed", 7, "--lr", 0.05, "--clip-norm", 0.5)
    train(ingot, bundle, BATCH, *flags, "--steps", 2, "--checkpoint-dir", "theirs")
    whole = train(ingot, bundle, BATCH, *flags, "--steps", 3)

    model = api.load(bundle)
    trainer = api.Trainer(model, seed=7, learning_rate=0.05, clip_norm=0.5)
    trainer.save_checkpoint(tmp_path / "start")
    losses = [trainer.step(BATCH).loss for _ in range(2)]
    trainer.save_checkpoint(tmp_path / "ours")
    losses.append(trainer.step(BATCH).loss)
    assert losses == pytest.approx(whole.logged("loss"))
    assert saved(trainer, tmp_path) == whole.saved

    for source, steps in ("theirs", 1), ("ours/step-00000002", 1), ("start", 3):
        trainer = api.Trainer(model, learning_rate=0.05, clip_norm=0.5)
        trainer.accumulate(BATCH)
        trainer.restore(tmp_path / source)
        for _ in range(steps):
            trainer.step(BATCH)
        assert (trainer.steps, saved(trainer, tmp_path)) == (3, whole.saved)
    resumed = train(ingot, bundle, BATCH, *flags, "--steps", 3, "--checkpoint-dir", "ours")
    assert resumed.saved == whole.saved


def test_accumulating_evaluating_and_predicting(ingot, tmp_path):
    model = api.load(compile_for_training(ingot, linear(), "sgd"))
    whole, halves = api.Trainer(model), api.Trainer(model)
    before = whole.evaluate(BATCH)
    assert whole.step(BATCH) == pytest.approx(before)
    halves.accumulate({name: array[:3] for name, array in BATCH.items()})
    assert halves.step({name: array[3:] for name, array in BATCH.items()}) == pytest.approx(before)
    assert whole.evaluate(BATCH).loss < before.loss

    weights, x = load_safetensors(saved(whole, tmp_path)), BATCH["x"]
    assert halves.predict({"x": x})["y"] == pytest.approx(x @ weights["w"] + weights["b"], abs=1e-6)
    assert model.run({"x": x})["y"] == pytest.approx(x @ WEIGHTS["w"] + WEIGHTS["b"], abs=1e-6)


def test_mistakes_are_named_and_change_nothing(ingot, tmp_path):
    trainer = api.Trainer(api.load(compile_for_training(ingot, linear(), "sgd")))
    api.Trainer(api.load(compile_for_training(ingot, linear(), "adamw"))).save_checkpoint(tmp_path)
    before = saved(trainer, tmp_path)
    mistakes = {
        "label 3 is out of range": lambda: trainer.step(BATCH | {"label": np.full(8, 3)}),
        "2 is not from 0 to 1": lambda: trainer.step(BATCH | {"label": f32(np.full((8, 3), 2))}),
        "'label' is missing": lambda: trainer.step({"x": BATCH["x"]}),
        "same samples": lambda: trainer.step(BATCH | {"label": BATCH["label"][:2]}),
        "no setting 'lr'": lambda: trainer.set(lr=1),
        "learning_rate takes .* not nan": lambda: trainer.set(learning_rate=np.nan),
        "momentum would have no effect": lambda: trainer.set(momentum=0.5),
        "another model or optimiser": lambda: trainer.restore(tmp_path),
        "at least one checkpoint": lambda: trainer.save_checkpoint(tmp_path, keep=0),
        "must end in .safetensors": lambda: trainer.save_weights(tmp_path / "weights"),
        "is for inference": lambda: api.Trainer(api.load(ingot.compile(linear()))),
    }
    for complaint, mistake in mistakes.items():
        with pytest.raises(api.BadInputError, match=complaint):
            mistake()
    assert (trainer.steps, saved(trainer, tmp_path)) == (0, before)
    with pytest.raises(api.FailedError, match="the loss is NaN at step 1"):
        trainer.step(BATCH | {"x": BATCH["x"] * np.nan})


def test_several_ranks_train_through_the_command(ingot, tmp_path):
    bundle = compile_for_training(ingot, linear(), "sgd", "--devices", 2)
    summary = api.train(bundle, ingot.inputs_file(BATCH), steps=2, batch_size=8, no_shuffle=True)
    trainer = api.Trainer(api.load(compile_for_training(ingot, linear(), "sgd")))
    trainer.step(BATCH)
    assert summary["loss"] == pytest.approx(trainer.step(BATCH).loss)


def test_the_commands_notes_are_logged(ingot, tmp_path, caplog):
    bundle, data = compile_for_training(ingot, linear(), "sgd"), ingot.inputs_file(BATCH)
    caplog.set_level("INFO", "ingot")
    for steps in (1, 2):
        api.train(bundle, data, steps=steps, checkpoint_dir=tmp_path / "checkpoints")
    assert "resuming after step 1" in caplog.text
