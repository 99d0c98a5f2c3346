"""A step gives one result, however it is split into calls, batches, ranks or workers."""

import random

import ingot as api
import numpy as np
import pytest

from tests.parallel.test_parameter_servers import Servers, check_same
from tests.support.command import Ingot
from tests.support.graph import Graph, f32, normal
from tests.support.training import compile_for_training, train

FEATURES, WIDTH, CLASSES, TOKENS = 5, 4, 3, 3
STEP, RECORDS = 12, 29
DATA = {
    "x": normal(RECORDS, TOKENS, FEATURES),
    "label": np.random.default_rng(0).integers(CLASSES, size=(RECORDS, TOKENS)),
}
DATA["label"][np.random.default_rng(1).random((RECORDS, TOKENS)) < 0.4] = -100
DATA["label"][:3] = -100


# Each takes and gives [batch, TOKENS, WIDTH].


def dropout(g, x):
    return g.Dropout(x, 0.3)


def dropout_of_merged_rows(g, x):
    return g.Reshape(g.Dropout(g.Reshape(x, [-1, WIDTH]), 0.3), [-1, TOKENS, WIDTH])


def dropout_with_the_batch_inside(g, x):
    return g.Transpose(g.Dropout(g.Transpose(x, perm=[1, 0, 2]), 0.3), perm=[1, 0, 2])


def noise(g, x):
    return g.Add(x, g.RandomNormalLike(x, scale=0.3))


def attention(g, x):
    return g.MatMul(g.Dropout(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))), 0.2), x)


def layer_norm(g, x):
    return g.LayerNormalization(x, g.weight(WIDTH, mean=1))


def own_largest(g, x):
    rows = g.Reshape(x, [-1, WIDTH])
    largest = g.GatherElements(rows, g.ArgMax(rows, axis=1), axis=1)
    return g.Reshape(g.Mul(rows, largest), [-1, TOKENS, WIDTH])


def batch_norm(g, x):
    ones, zeros = f32([1] * TOKENS), f32([0] * TOKENS)
    return g.BatchNormalization(x, ones, zeros, zeros, ones)


def centring(g, x):
    return g.Sub(x, g.ReduceMean(x, [0]))


def softmax_over_samples(g, x):
    return g.Softmax(x, axis=0)


def running_sum(g, x):
    return g.CumSum(x, 0)


def pairs(g, x):
    rows = g.Flatten(x)
    return g.Reshape(g.MatMul(g.Tanh(g.Gemm(rows, rows, transB=1)), rows), [-1, TOKENS, WIDTH])


def reversal(g, x):
    return g.Add(x, g.Slice(x, [-1], [-(2**40)], [0], [-1]))


INDEPENDENT = (dropout, dropout_of_merged_rows, dropout_with_the_batch_inside, noise, attention)
INDEPENDENT += (layer_norm, own_largest)
MIXING = (batch_norm, centring, softmax_over_samples, running_sum, pairs, reversal)


# Each takes the logits, and gives the model's outputs.


def built_in(g, logits, batch):
    return {"y": logits}


def _own(g, logits, batch, reduction):
    label = g.input("label", [batch, TOKENS], np.int64)
    scores = g.Transpose(logits, perm=[0, 2, 1])
    return {
        "loss": g.SoftmaxCrossEntropyLoss(scores, label, ignore_index=-100, reduction=reduction)
    }


def mean_over_tokens(g, logits, batch):
    return _own(g, logits, batch, "mean")


def mean_over_samples(g, logits, batch):
    return {"loss": g.ReduceMean(_own(g, logits, batch, "none")["loss"], keepdims=0)}


def total(g, logits, batch):
    return _own(g, logits, batch, "sum")


def root_of_a_mean(g, logits, batch):
    return {"loss": g.Sqrt(g.Add(mean_over_samples(g, logits, batch)["loss"], 1.0))}


def compiled(ingot, layers, loss, *flags, batch="batch"):
    g = Graph()
    x = g.Tanh(g.MatMul(g.input("x", [batch, TOKENS, FEATURES]), g.weight(FEATURES, WIDTH)))
    for layer in layers:
        x = layer(g, x)
    model = g.model(**loss(g, g.MatMul(x, g.weight(WIDTH, CLASSES)), batch))
    name = "softmax-cross-entropy" if loss is built_in else "output:loss"
    flags += ("--class-axis", 2) if loss is built_in else ()
    return compile_for_training(ingot, model, "momentum", *flags, loss=name)


def apart(ingot):
    """The same command, in a folder of its own."""
    folder = ingot.new_path("")
    folder.mkdir()
    other = Ingot(folder)
    other.environment = ingot.environment
    return other


FLAGS = ("--epochs", 2, "--seed", 3, "--lr", 0.05)


def run(ingot, bundle, batch_size=STEP):
    flags = (*FLAGS, "--batch-size", batch_size, "--accumulate", STEP // batch_size)
    return train(apart(ingot), bundle, DATA, *flags)


def through_servers(ingot, bundle, batch_size, workers):
    flags = (*FLAGS, "--batch-size", batch_size, "--accumulate", STEP // batch_size)
    with Servers(apart(ingot), bundle, *flags, servers=1, data=DATA) as job:
        job.start(workers=workers)
        return job.result(), job.shares()


def refusal(ingot, bundle, *flags):
    data = ("--data", ingot.inputs_file(DATA))
    return ingot.call("train", bundle, *data, *FLAGS, *flags, status=2).stderr


@pytest.mark.parametrize("seed", range(len(INDEPENDENT)))
def test_independent_samples_split_in_every_way(ingot, seed):
    chance = random.Random(seed)
    layers = [INDEPENDENT[seed], *chance.sample(INDEPENDENT, 2)]
    loss = (built_in, mean_over_tokens, mean_over_samples)[seed % 3]
    dynamic = compiled(ingot, layers, loss)
    whole = run(ingot, dynamic)
    fixed = compiled(ingot, layers, loss, batch=chance.choice([2, 5, 7, 16]))
    ranks = compiled(ingot, layers, loss, "--devices", chance.choice([2, 3]))
    for bundle in (dynamic, fixed, ranks):
        split = run(ingot, bundle, chance.choice([1, 2, 3, 4, 6]))
        check_same(split, whole)
        assert split.stderr == ""
    split, shares = through_servers(ingot, chance.choice([dynamic, fixed]), STEP, workers=3)
    check_same(split, whole)
    assert min(shares) > 0


@pytest.mark.parametrize("layer", [dropout, dropout_of_merged_rows, noise, attention])
def test_calls_of_one_sample(ingot, layer):
    whole = run(ingot, compiled(ingot, [layer], built_in))
    check_same(run(ingot, compiled(ingot, [layer], built_in, batch=1)), whole)


@pytest.mark.parametrize(
    ("layer", "loss"),
    [*((each, built_in) for each in MIXING), (dropout, total), (dropout, root_of_a_mean)],
)
def test_samples_that_mix_stay_together(ingot, layer, loss):
    layers = [dropout, layer]
    dynamic = compiled(ingot, layers, loss)
    whole = run(ingot, dynamic)
    joined = run(ingot, dynamic, 3)
    check_same(joined, whole)
    assert "so each step runs as one batch of 12" in joined.stderr
    check_same(run(ingot, compiled(ingot, layers, loss, "--devices", 2), 4), whole)
    check_same(through_servers(ingot, dynamic, STEP, workers=2)[0], whole)
    for size in (4,) if layer is reversal else (1, 4):
        fixed = compiled(ingot, layers, loss, batch=size)
        assert "cannot be split" in refusal(ingot, fixed, "--batch-size", STEP)


def test_the_evaluation_of_a_loss_that_depends_on_the_batch(ingot):
    bundle, flags = compiled(ingot, [], total), ("--eval-data", ingot.inputs_file(DATA))
    whole = train(ingot, bundle, DATA, *flags, "--batch-size", STEP)
    split = train(ingot, bundle, DATA, *flags, "--batch-size", 4, "--accumulate", 3)
    assert split.summary["eval_loss"] == whole.summary["eval_loss"]


def test_filler_never_counts_in_batch_norm(ingot):
    layers = [batch_norm, dropout, batch_norm]
    whole = run(ingot, compiled(ingot, layers, mean_over_tokens))
    check_same(run(ingot, compiled(ingot, layers, mean_over_tokens, batch=17)), whole)


def test_a_short_batch_that_cannot_be_filled(ingot):
    bundle = compiled(ingot, [pairs], built_in, batch=STEP)
    assert "--drop-last" in refusal(ingot, bundle)
    assert train(ingot, bundle, DATA, "--drop-last").logged("samples") == [STEP, STEP]


def test_separate_batches_have_statistics_of_their_own(ingot):
    bundle, data = compiled(ingot, [batch_norm], built_in), {k: v[4:12] for k, v in DATA.items()}
    flags = ("--no-shuffle", "--batch-size", 4, "--lr", 0)
    in_turn = train(apart(ingot), bundle, data, *flags)
    separate = train(ingot, bundle, data, *flags, "--accumulate", 2, "--separate-batches")
    assert (separate.saved, separate.logged("samples")) == (in_turn.saved, [8])
    counts = (data["label"] >= 0).reshape(2, -1).sum(1)
    assert counts[0] != counts[1]
    expected = np.average(in_turn.logged("loss"), weights=counts)
    assert separate.logged("loss") == [pytest.approx(expected, rel=1e-5)]


@pytest.mark.parametrize("layer", [dropout, batch_norm])
def test_a_trainer_accumulates_as_one_batch(ingot, layer):
    model = api.load(compiled(ingot, [layer], mean_over_tokens))
    whole, parts = api.Trainer(model), api.Trainer(model)
    for _ in range(2):
        parts.accumulate({name: array[:9] for name, array in DATA.items()})
        last = parts.step({name: array[9:] for name, array in DATA.items()})
        assert last.loss == pytest.approx(whole.step(DATA).loss, rel=1e-5)
