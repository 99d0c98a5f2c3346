"""Samples of varying lengths are padded where that changes nothing, or where the user says so."""

import ingot as api
import numpy as np
import pytest

from tests.graph import Graph, i64
from tests.records import write_records
from tests.test_parameter_servers import Servers, check_same
from tests.test_step_splitting import apart
from tests.training import compile_for_training, train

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


@pytest.mark.parametrize("name", ["labels", "attention_mask"])
def test_next_token_heeds_what_the_model_does_not_take(ingot, name):
    bundle, tokens = language_model(ingot), i64([TEXTS[1], TEXTS[4]])
    counts = tokens % 2 == 0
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
