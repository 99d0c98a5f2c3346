"""What Python hears from the library and the command: its own names for options, and progress."""

import ingot as api
import numpy as np
import pytest

from tests.support.graph import Graph
from tests.support.training import compile_for_training, linear, noisy, samples

BATCH = samples(8)


def error_of(call, *arguments, **options):
    with pytest.raises(api.Error) as raised:
        call(*arguments, **options)
    return str(raised.value)


def test_the_library_names_keywords_and_leaves_the_users_names(ingot):
    g = Graph()
    bundle = ingot.compile(g.model(y=g.Abs(g.input("--dim", ["n"]))), "--dim", "n=1..4")
    inputs = {"--dim": np.ones(5, np.float32)}
    assert "compile with --dim n=MIN..MAX" in ingot.run_refusal(bundle, inputs)
    message = error_of(api.load(bundle).run, inputs)
    assert "input '--dim'" in message
    assert 'compile with dims={"n": (MIN, MAX)}' in message
    assert "with loss= and optimizer=" in error_of(api.Trainer, api.load(bundle))

    trainer = api.Trainer(api.load(compile_for_training(ingot, linear(), "sgd")))
    message = error_of(trainer.step, BATCH | {"x": BATCH["x"] * np.nan})
    assert "lower learning_rate=, try clip_norm= or a warm-up" in message


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"lr": -1}, "lr= takes a number"),
        ({"keep": 2}, "keep= requires checkpoint_dir="),
        ({"speed": 2}, "there is no option speed="),
        ({"learning_rate": 0.1}, ", lr=, "),
        ({"save": True}, "save= takes a value"),
        ({"eval_data": BATCH}, "eval_data takes a path"),
        ({"schedule": "step"}, 'schedule="step" needs decay_every=N'),
        ({"feature": {"--lr": "x"}}, "'--lr'"),
    ],
)
def test_train_names_keywords(ingot, options, complaint):
    bundle = compile_for_training(ingot, linear(), "sgd")
    assert complaint in error_of(api.train, bundle, ingot.inputs_file(BATCH), **options)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"dims": {"--x": 1}}, "dims: the model has no dynamic dimension '--x'"),
        ({"precision": "f8"}, "precision: 'f8' is not one of"),
        (
            {"loss": "mse", "quantize": "int8"},
            "quantize= is for inference, and cannot be used with",
        ),
        ({"optimizer": "sgd"}, "optimizer= requires loss="),
        ({"devices": 2, "save_strategy": True}, "save_strategy= takes a value"),
        ({"dims": ["batch"]}, "dims must be a dict"),
        ({"shapes": {"x": 4}}, "'x' takes a size for each axis"),
    ],
)
def test_compile_names_keywords(tmp_path, options, complaint):
    message = error_of(api.compile, linear(), tmp_path / "m.ingot", **options)
    assert complaint in message
    assert "--help" not in message


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"timeout": 0}, "timeout takes a positive, finite number of seconds, not 0"),
        ({"connect_timeout": float("inf")}, "connect_timeout takes a positive, finite"),
        ({"threads": -1}, "threads must be from 1 to 1024, not -1"),
        ({"threads": 1025}, "threads must be from 1 to 1024, not 1025"),
    ],
)
def test_load_refuses_a_bad_number_at_once(ingot, options, complaint):
    assert complaint in error_of(api.load, ingot.compile(linear()), **options)


def test_a_trainer_names_only_what_the_caller_gives(ingot):
    trainer = api.Trainer(api.load(compile_for_training(ingot, linear(), "sgd")))
    message = error_of(trainer.step, {"x": BATCH["x"]})
    assert "input 'label' is missing" in message
    assert "ingot." not in message
    empty = {name: array[:0] for name, array in BATCH.items()}
    assert "at least one sample" in error_of(trainer.step, empty)


def test_compile_reports_progress_and_warns_at_the_callers_line(tmp_path):
    heard = []
    with pytest.warns(UserWarning, match='try parallel="auto"') as caught:
        api.compile(linear(batch=1), tmp_path / "m.ingot", devices=2)
    assert caught[0].filename == __file__
    api.compile(noisy(), tmp_path / "m.ingot", no_cache=True, jobs=1, progress=heard.append)
    assert heard and all(each.task == "compile" and 0 < each.done <= each.total for each in heard)


@pytest.mark.parametrize("ranks", [1, 2])
def test_train_reports_each_step_and_stops_on_an_exception(ingot, tmp_path, ranks):
    bundle = compile_for_training(ingot, linear(), "sgd", "--devices", ranks)
    data, heard = ingot.inputs_file(BATCH), []
    summary = api.train(bundle, data, steps=2, batch_size=4, eval_data=data, progress=heard.append)
    assert [each[:3] for each in heard] == [("train", 1, 2), ("train", 2, 2), ("evaluate", 2, 2)]
    assert heard[1].metrics == {"epoch": 1, "loss": summary["loss"], "learning_rate": 0.01}
    assert heard[2].metrics["accuracy"] == summary["eval_accuracy"]

    with pytest.raises(ZeroDivisionError):
        api.train(bundle, data, steps=10**12, save=tmp_path / "w.onnx", progress=lambda _: 1 / 0)
    assert (tmp_path / "w.onnx").exists()
