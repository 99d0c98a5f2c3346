"""Samples of varying lengths are padded where that changes nothing, or where the user says so."""

import ingot as api
import numpy as np
import pytest

from tests.parallel.test_parameter_servers import Servers, check_same
from tests.support.graph import Graph, f32, i64
from tests.support.records import write_records
from tests.support.training import compile_for_training, train
from tests.training.test_step_splitting import apart

WORDS, WIDTH = 9, 4
TEXTS = [i64(np.arange(length) * length % (WORDS - 1) + 1) for length in (3, 7, 2, 5, 7, 4, 6, 2)]


def embedded(length):
    g = Graph()
    tokens = g.input("input_ids", ["batch", length], np.int64)
    return g, g.Dropout(g.Gather(g.weight(WORDS, WIDTH), tokens), 0.25)


def classifier(ingot, *flags, length="length", mask="attention_mask"):
    g, x = embedded(length)
    if mask:
        counts = g.Unsqueeze(g.Cast(g.input(mask, ["batch", length], np.int64), to=1), [2])
        x = g.Div(g.Mul(x, counts), g.ReduceSum(counts, [1]))
    y = g.MatMul(g.ReduceSum(x, [1], keepdims=0), g.weight(WIDTH, 2))
    return compile_for_training(ingot, g.model(y=y), "sgd", *flags)


def language_model(ingot, *flags, length="length"):
    g, x = embedded(length)
    model = g.model(y=g.MatMul(g.CumSum(x, 1), g.weight(WIDTH, WORDS)))
    return compile_for_training(ingot, model, "sgd", *flags, loss="next-token")


def texts(ingot, **more):
    examples = (
        {"input_ids": text} | {name: make(text) for name, make in more.items()} for text in TEXTS
    )
    return write_records(ingot.new_path(".tfrecords"), examples)


def labelled(ingot, **more):
    return texts(ingot, label=lambda text: len(text) % 2, **more)


FLAGS = ("--epochs", 2, "--lr", 0.5)


@pytest.mark.parametrize(("make", "write"), [(classifier, labelled), (language_model, texts)])
def test_padding_changes_nothing(ingot, make, write):
    bundle, data = make(ingot), write(ingot)
    unpadded = train(apart(ingot), bundle, data, *FLAGS, "--batch-size", 1, "--accumulate", 4)
    flags = (*FLAGS, "--batch-size", 4)
    for each in (bundle, make(ingot, length=10), make(ingot, "--devices", 2)):
        check_same(train(apart(ingot), each, data, *flags), unpadded)
    with Servers(apart(ingot), bundle, *flags, servers=1, data=data) as job:
        job.start()
        check_same(job.result(), unpadded)


def test_a_stored_mask_and_one_of_another_name(ingot):
    expected = train(ingot, classifier(ingot), labelled(ingot)).saved
    stored = labelled(ingot, attention_mask=np.ones_like)
    assert train(ingot, classifier(ingot), stored).saved == expected
    other = classifier(ingot, mask="valid")
    assert train(ingot, other, labelled(ingot), "--mask", "valid").saved == expected


def test_padding_that_would_count_is_asked_for(ingot):
    bundle, data = classifier(ingot, mask=None), labelled(ingot)
    assert "--pad input_ids=" in ingot.call("train", bundle, "--data", data, status=2).stderr
    padded = {
        "input_ids": i64([np.pad(text, (0, 7 - len(text)), constant_values=3) for text in TEXTS]),
        "label": i64([len(text) % 2 for text in TEXTS]),
    }
    expected = train(apart(ingot), bundle, padded)
    for flags in ((), ("--batch-size", 2, "--accumulate", 4)):
        check_same(train(apart(ingot), bundle, data, "--pad", "input_ids=3", *flags), expected)


def test_weights_that_start_at_zero_do_not_hide_the_padding(ingot):
    g, x = embedded("length")
    y = g.MatMul(g.ReduceMean(x, [1], keepdims=0), g.weight(WIDTH, 2, deviation=0))
    bundle = compile_for_training(ingot, g.model(y=y), "sgd")
    assert "--pad" in ingot.call("train", bundle, "--data", labelled(ingot), status=2).stderr


@pytest.mark.parametrize("seed", range(4))
def test_a_maximum_that_the_padding_seldom_wins(ingot, seed):
    g, x = embedded("length")
    y = g.MatMul(g.ReduceMax(x, [1], keepdims=0), g.weight(WIDTH, 2))
    bundle, random = compile_for_training(ingot, g.model(y=y), "sgd"), np.random.default_rng(seed)
    examples = ({"input_ids": random.integers(1, WORDS, n), "label": 0} for n in range(3, 19))
    data = write_records(ingot.new_path(".tfrecords"), examples)
    assert "--pad" in ingot.call("train", bundle, "--data", data, status=2).stderr


def normalized(ingot, *flags, over_tokens):
    g, x = embedded("length")
    mask = g.Unsqueeze(g.Cast(g.input("attention_mask", ["batch", "length"], np.int64), to=1), [1])
    x = g.Transpose(x, perm=[0, 2, 1])
    operands = [g.constant(f32([value] * WIDTH)) for value in (1, 0, 0, 1)]
    if over_tokens:
        x = g.BatchNormalization(x, *operands)
    x = g.ReduceSum(g.Mul(x, mask), [2], keepdims=0)
    if not over_tokens:
        x = g.BatchNormalization(x, *operands)
    return compile_for_training(ingot, g.model(y=g.MatMul(x, g.weight(WIDTH, 2))), "sgd", *flags)


def test_batch_norm_over_tokens_sees_the_padding_in_training(ingot):
    bundle = normalized(ingot, over_tokens=True)
    assert "--pad" in ingot.call("train", bundle, "--data", labelled(ingot), status=2).stderr


@pytest.mark.parametrize("devices", [1, 2])
def test_the_check_leaves_statistics_and_gradients_as_they_were(ingot, devices):
    bundle = normalized(ingot, "--devices", devices, over_tokens=False)
    tokens = i64([np.pad(text, (0, 7 - len(text))) for text in TEXTS])
    padded = {"input_ids": tokens, "attention_mask": tokens > 0, "label": (tokens > 0).sum(1) % 2}
    flags = (*FLAGS, "--clip-norm", 1)
    expected = train(apart(ingot), bundle, padded, *flags)
    check_same(train(apart(ingot), bundle, labelled(ingot), *flags), expected)


@pytest.mark.parametrize("length", ["length", 7, 10])
def test_samples_of_one_length_may_be_padded_already(ingot, length):
    bundle = classifier(ingot, length=length)
    data = {"input_ids": i64([TEXTS[1], TEXTS[4]]), "label": i64([0, 1])}
    refusal = ingot.call("train", bundle, "--data", ingot.inputs_file(data), status=2).stderr
    assert "--mask attention_mask" in refusal
    expected = train(ingot, bundle, data | {"attention_mask": np.ones((2, 7), bool)})
    assert train(ingot, bundle, data, "--mask", "attention_mask").saved == expected.saved


def test_held_out_samples_and_those_padded_in_chunks(ingot):
    bundle = classifier(ingot)
    held_out = ingot.inputs_file({"input_ids": i64([TEXTS[1], TEXTS[4]]), "label": i64([0, 1])})
    examples = ({"input_ids": np.pad(text, (0, 3)), "label": 0} for text in TEXTS)
    chunks = write_records(ingot.new_path(".tfrecords"), examples)
    for flags in (("--data", labelled(ingot), "--eval-data", held_out), ("--data", chunks)):
        refusal = ingot.call("train", bundle, *flags, status=2).stderr
        assert f"{flags[-1]}' has no 'attention_mask'" in refusal


def test_padding_at_the_start_needs_a_model_that_takes_the_mask(ingot):
    batch = {"input_ids": i64([[0, 0, 3, 4]]), "attention_mask": i64([[0, 0, 1, 1]])}
    with pytest.raises(api.BadInputError, match="masks positions before real tokens"):
        api.Trainer(api.load(language_model(ingot))).step(batch)


@pytest.mark.parametrize("name", ["labels", "attention_mask"])
def test_next_token_heeds_what_the_model_does_not_take(ingot, name):
    bundle, tokens = language_model(ingot), i64([TEXTS[1], TEXTS[4]])
    counts = tokens % 2 == 0 if name == "labels" else np.arange(7) < [[4], [6]]
    label = np.where(counts, tokens, -100)
    expected = train(ingot, bundle, {"input_ids": tokens, "label": label})
    batch = {"input_ids": tokens, name: label if name == "labels" else counts}
    assert train(ingot, bundle, batch).saved == expected.saved
    assert api.Trainer(api.load(bundle)).step(batch).loss == pytest.approx(expected.summary["loss"])


def test_lengths_that_do_not_fit(ingot):
    data = labelled(ingot, attention_mask=lambda text: np.ones(3, int))
    message = ingot.call(
        "train", classifier(ingot), "--data", data, "--no-shuffle", status=2
    ).stderr
    assert "record 1" in message
    assert "where the model takes one length for both" in message
    flags = ("--data", labelled(ingot), "--no-shuffle")
    message = ingot.call("train", classifier(ingot, length=6), *flags, status=2).stderr
    assert "record 1, feature 'input_ids'" in message
