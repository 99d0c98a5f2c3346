"""A Keras model trains as `train_on_batch` trains it."""

import ingot as api
import keras
import numpy as np
import pytest
import safetensors.numpy
from keras import layers

from tests.frameworks.following import STEPS, assert_close


def convolutional():
    frozen = layers.Conv2D(4, 3, trainable=False), layers.BatchNormalization(trainable=False)
    rest = layers.Conv2D(4, 3, padding="same"), layers.BatchNormalization(momentum=0.8)
    head = layers.ReLU(), layers.MaxPooling2D(), layers.Flatten(), layers.Dense(3, "softmax")
    return keras.Sequential([keras.Input((8, 8, 3)), *frozen, *rest, *head])


def attending():
    x = keras.Input((5, 8))
    y = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    return keras.Model(x, layers.Dense(3, "softmax")(layers.GlobalAveragePooling1D()(y)))


def compiled(model, folder, loss="softmax-cross-entropy"):
    example = {"x": np.ones((2, *model.input_shape[1:]), np.float32)}
    return api.load(api.compile(model, folder / "m.ingot", example_inputs=example, loss=loss))


@pytest.mark.parametrize("make", [convolutional, attending])
def test_follows_keras(tmp_path, make):
    keras.utils.set_random_seed(0)
    model, random = make(), np.random.default_rng(0)
    trainer = api.Trainer(compiled(model, tmp_path), learning_rate=0.05)
    model.compile(keras.optimizers.SGD(0.05), "sparse_categorical_crossentropy")
    for step in range(STEPS):
        x = random.standard_normal((6, *model.input_shape[1:]), np.float32)
        label = random.integers(3, size=6)
        model.reset_metrics()
        loss = model.train_on_batch(x, label)
        assert_close(trainer.step({"x": x, "label": label}).loss, loss, f"the loss of step {step}")
    trainer.save_weights(tmp_path / "trained.safetensors")
    saved = safetensors.numpy.load_file(tmp_path / "trained.safetensors")
    assert saved.keys() == {variable.path for variable in model.weights}
    for variable in model.weights:
        assert_close(saved[variable.path], variable.value, variable.path)
    assert_close(trainer.predict({"x": x})["output"], model(x), "the prediction")


def masked():
    table = layers.Embedding(4, 4, mask_zero=True, embeddings_initializer="he_normal")
    return keras.Sequential([keras.Input((5,), dtype="int32"), table, layers.Dense(3, "softmax")])


def unmasked():
    return keras.Sequential([keras.Input((5,), dtype="int32"), layers.Dense(3, "softmax")])


@pytest.mark.parametrize(
    ("make", "loss"),
    [
        (unmasked, keras.losses.CategoricalCrossentropy(label_smoothing=0.1)),
        (unmasked, keras.losses.Poisson(reduction="sum")),
        (masked, keras.losses.categorical_crossentropy),
        (masked, keras.losses.SparseCategoricalCrossentropy()),
        (masked, keras.losses.SparseCategoricalCrossentropy(ignore_class=1)),
    ],
    ids=["an object", "a sum", "a function with a mask", "indices with a mask", "ignore_class"],
)
def test_a_loss_of_keras(tmp_path, make, loss):
    keras.utils.set_random_seed(0)
    model, random = make(), np.random.default_rng(0)

    def batch(size):
        label = random.integers(3, size=(size, *model.output_shape[1:-1]))
        if not isinstance(loss, keras.losses.SparseCategoricalCrossentropy):
            label = np.eye(3, dtype=np.float32)[label]
        return {"x": random.integers(4, size=(size, 5), dtype=np.int32), "label": label}

    bundle = api.compile(model, tmp_path / "m.ingot", example_inputs=batch(2), loss=loss)
    trainer = api.Trainer(api.load(bundle), learning_rate=0.05)
    model.compile(keras.optimizers.SGD(0.05), loss)
    for each in map(batch, (6, 3, 5)):
        model.reset_metrics()
        assert_close(trainer.step(each).loss, model.train_on_batch(*each.values()), "the loss")


def test_a_built_in_loss_would_lose_the_mask(tmp_path):
    example = {"x": np.ones((2, 5), np.int32)}
    with pytest.raises(api.BadInputError, match="give the Keras loss itself"):
        api.compile(masked(), tmp_path / "m.ingot", example_inputs=example, loss="mse")


def test_a_random_flip_is_for_training_alone(tmp_path):
    dense = layers.Dense(1, kernel_initializer=lambda shape, dtype: [[1.0], [0.0]])
    flip = layers.RandomFlip("horizontal")
    model = keras.Sequential([keras.Input((1, 2, 1)), flip, layers.Flatten(), dense])
    trainer = api.Trainer(compiled(model, tmp_path, "mse"), learning_rate=0)
    x = np.tile(np.float32([0, 1]), 1000).reshape(-1, 1, 2, 1)
    batch = {"x": x, "label": np.zeros((1000, 1), np.float32)}
    assert trainer.step(batch).loss == pytest.approx(0.5, abs=0.06)
    assert trainer.evaluate(batch).loss == 0


def test_dropout_is_kept_for_training_alone(tmp_path):
    dense = layers.Dense(1000, kernel_initializer="ones")
    model = keras.Sequential([keras.Input((1,)), dense, layers.Dropout(0.5)])
    trainer = api.Trainer(compiled(model, tmp_path, "mse"), learning_rate=0)
    batch = {"x": np.ones((4, 1), np.float32), "label": np.zeros((4, 1000), np.float32)}
    losses = [trainer.step(batch).loss for _ in range(2)]
    assert losses == pytest.approx([2, 2], abs=0.15)
    assert losses[0] != losses[1]
    assert trainer.evaluate(batch).loss == 1


def test_several_inputs_go_by_their_names(tmp_path):
    a, b = keras.Input((1,), name="a"), keras.Input((1,), name="b")
    model = keras.Model([a, b], layers.Dense(1)(a - b))
    example = {"b": np.ones((2, 1), np.float32), "a": np.zeros((2, 1), np.float32)}
    bundle = api.compile(model, tmp_path / "m.ingot", example_inputs=example)
    assert_close(api.load(bundle).run(example)["output"], model([example["a"], example["b"]]), "y")
    with pytest.raises(api.BadInputError, match=r"names: \['a', 'b'\]"):
        api.compile(model, bundle, example_inputs=dict(zip("xy", example.values(), strict=True)))


def test_the_export_of_keras_is_refused(ingot, tmp_path):
    model = keras.Sequential([keras.Input((4,)), layers.Dense(3), layers.Dropout(0.2)])
    model(np.ones((2, 4), np.float32))
    model.export(tmp_path / "m.onnx", format="onnx", verbose=False)
    assert "ingot.export" in ingot.compile_refusal(tmp_path / "m.onnx", "--loss", "mse")


@pytest.mark.parametrize(
    "option",
    [
        {"kernel_regularizer": "l2"},
        {"kernel_constraint": "max_norm"},
        {"activity_regularizer": "l1"},
    ],
)
def test_what_cannot_be_kept_is_refused(tmp_path, option):
    model = keras.Sequential([keras.Input((4,)), layers.Dense(3, **option)])
    with pytest.raises(api.BadInputError, match="Ingot cannot keep"):
        compiled(model, tmp_path)


class WithOwnLoss(keras.Sequential):
    def compute_loss(self, *args, **kwargs):
        return 2 * super().compute_loss(*args, **kwargs)


def two_heads():
    x = keras.Input((4,))
    return keras.Model(x, {"main": layers.Dense(3)(x), "aux": layers.Dense(3)(x)})


def one_layer(layer, kind=keras.Sequential):
    return kind([keras.Input((2, 4), batch_size=2), layer])


REFUSED = {
    "is stateful": lambda: one_layer(layers.GRU(3, stateful=True)),
    "computes in float16": lambda: one_layer(layers.Dense(3, dtype="mixed_float16")),
    "a compute_loss of its own": lambda: one_layer(layers.Dense(3), WithOwnLoss),
    "several outputs": two_heads,
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_model_whose_step_would_differ(tmp_path, words):
    with pytest.raises(api.BadInputError, match=words):
        compiled(REFUSED[words](), tmp_path, "mse")


def test_a_loss_whose_order_is_in_doubt(tmp_path):
    with pytest.raises(api.BadInputError, match="to say which it takes"):
        compiled(one_layer(layers.Dense(3)), tmp_path, lambda a, b: (a - b).relu().mean())


def test_a_repeated_path_names_no_weight(tmp_path):
    parts = [keras.Sequential([keras.Input((4,)), layers.Dense(4, name="fc")]) for _ in range(2)]
    for part in parts:
        for variable, name in zip(part.weights, ("kernel", "bias"), strict=True):
            variable._path = f"fc/{name}"
    model = keras.Sequential([keras.Input((4,)), *parts])
    api.Trainer(compiled(model, tmp_path, "mse")).save_weights(tmp_path / "w.safetensors")
    saved = safetensors.numpy.load_file(tmp_path / "w.safetensors")
    for position, variable in enumerate(model.weights):
        assert_close(saved.pop(f"{variable.path}_{position}"), variable.value, variable.path)
    assert not saved
