"""`ingot.compile(module)` takes PyTorch's steps, or refuses."""

import json
import random

import ingot
import pytest
import torch
import transformers
from torch import nn

from tests.frameworks import modules
from tests.frameworks.following import Case, assert_close, first, follow
from tests.frameworks.modules import Net, between_layers, head, layer, sequence, tokens, vectors
from tests.support.command import Ingot


@pytest.mark.parametrize("name", modules.CASES)
def test_follows_pytorch(name, tmp_path):
    follow(modules.CASES[name](), tmp_path)


def read_by_the_model():
    def forward(self, x):
        return self.head(self.norm(x) + self.norm.running_mean.clone())

    return Case(Net(forward, norm=nn.BatchNorm1d(modules.WIDTH), head=head()), vectors)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (modules.CASES["batch_norm_called_twice"], [1, 0.7**2, 0.7**2]),
        (modules.CASES["resnet_block"], [1, 0.9, 0.9] * 3),
        (modules.CASES["vq_vae_with_moving_averages"], None),
        (read_by_the_model, None),
    ],
)
def test_records_momenta_only_for_plain_moving_averages(case, expected, tmp_path):
    report = Ingot(tmp_path).call("inspect", case().compile(tmp_path / "model.ingot"), "--json")
    parameters = json.loads(report.stdout)["training"]["parameters"]
    momenta = [each.get("momentum") for each in parameters if each["role"] == "statistics"]
    assert momenta
    assert momenta == (pytest.approx(expected) if expected else [None] * len(momenta))


class ClipGradient(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.clone())
    backward = staticmethod(lambda context, gradient: gradient.clamp(-1, 1))


def masked_by_a_hook():
    module = sequence(head())
    module.layers[0].weight.register_hook(torch.triu)
    return Case(module, vectors)


def counting_in_python():
    def forward(self, x):
        self.calls += 1
        return self.head(x) * self.calls

    return Case(Net(forward, head=head(), calls=0), vectors)


def counting_in_evaluation():
    return Case(Net(lambda s, x: s.head(x) * s.n.add_(1), head=head(), n=torch.ones(())), vectors)


def sharing_memory():
    module = sequence(layer(), layer(), head())
    module.layers[1].weight = nn.Parameter(module.layers[0].weight.T)
    return Case(module, vectors)


def embedded(**options):
    table = nn.Embedding(4, 3, **options)
    return Case(Net(lambda self, x: self.table(x).mean(1), table=table), tokens)


def recurrent():
    parts = {"table": nn.Embedding(4, 3), "lstm": nn.LSTM(3, 3, batch_first=True)}
    return Case(Net(lambda self, x: self.lstm(self.table(x))[0][:, -1], **parts), tokens)


class Merging(nn.Linear):
    """Adds its adapter to its weight for evaluation, as loralib's layers do."""

    def __init__(self, deviation):
        super().__init__(8, 3)
        self.requires_grad_(False)
        self.adapter = nn.Parameter(deviation * torch.randn(3, 8))

    def train(self, mode=True):
        self.weight.data += (self.training - mode) * self.adapter
        return super().train(mode)

    def forward(self, x):
        return super().forward(x) + self.training * x @ self.adapter.T


def with_a_mean_in_an_attribute():
    def forward(self, x):
        if self.training:
            self.mean = (self.mean + x.mean(0)) / 2
        return self.head(x - (x.mean(0) if self.training else self.mean))

    module = Net(forward, head=head())
    module.mean = torch.zeros(8)
    return Case(module, vectors)


# Each of these is refused, and must go from here once it no longer is.
REFUSED = {
    "a hook changes a gradient": (masked_by_a_hook, "the gradient of 'layers.0.weight' differs"),
    "a backward is not linear": (lambda: between_layers(ClipGradient.apply), "gradient of 'first"),
    "state lies in Python": (counting_in_python, "the Python number 'calls' changes"),
    "evaluation changes state": (counting_in_evaluation, "changes 'n' in evaluation"),
    "eval() merges an adapter": (lambda: Case(Merging(0), vectors), "evaluation after a step"),
    "a statistic is no buffer": (with_a_mean_in_an_attribute, "evaluation after a step"),
    "Python draws a number": (lambda: between_layers(lambda h: h * random.random()), "random"),
    "data decides a branch": (
        lambda: between_layers(lambda h: h if h.sum() > 0 else -h),
        r"torch.where.*test_modules.py:\d+",
    ),
    "two parameters share memory": (sharing_memory, "share their memory"),
    "forward changes a trained weight": (lambda: embedded(max_norm=1), "max_norm"),
    "a gradient is scaled by frequency": (lambda: embedded(scale_grad_by_freq=True), "by_freq"),
    "batch norm's momentum is None": (
        lambda: Case(sequence(nn.BatchNorm1d(8, momentum=None), head()), vectors),
        "cannot export",
    ),
    "an EmbeddingBag is trained": (
        lambda: Case(Net(lambda self, x: self.bag(x), bag=nn.EmbeddingBag(4, 3)), tokens),
        "EmbeddingBag",
    ),
    "the loss has parameters": (
        lambda: Case(sequence(head()), vectors, nn.Bilinear(3, 1, 1)),
        "a parameter of its own",
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_refused(reason, tmp_path):
    make, words = REFUSED[reason]
    with pytest.raises(ingot.BadInputError, match=words):
        make().compile(tmp_path / "model.ingot")


def test_what_eval_does_to_the_weights_is_undone(tmp_path):
    module, batch = Merging(1), {"x": torch.randn(2, 8)}
    weight, expected = module.weight.clone(), module(**batch)
    with pytest.raises(ingot.BadInputError):
        Case(module, vectors).compile(tmp_path / "m.ingot")
    model = ingot.load(ingot.compile(module, tmp_path / "m.ingot", example_inputs=batch))
    assert_close(first(model.run(batch)), expected, "the prediction")
    assert torch.equal(module.weight, weight)


def test_len_leaves_the_batch_dynamic(tmp_path):
    follow(between_layers(lambda h: h.view(len(h), -1) / len(h)), tmp_path)


@pytest.mark.filterwarnings("ignore:axis 0 of 'x' can only have the size 2")
@pytest.mark.parametrize(
    ("function", "size"),
    [
        (lambda h: h if h.size(0) > 1 else -h, 1),
        (lambda h: -h if h.size(0) == 4 else h, 4),
        (lambda h: h if h.size(0) < 5 else -h, 6),
        (lambda h: h / int(h.size(0)), 6),
    ],
)
def test_a_batch_for_which_the_code_takes_another_path(tmp_path, function, size):
    trainer = ingot.Trainer(ingot.load(between_layers(function).compile(tmp_path / "m.ingot")))
    trainer.step(vectors(2))
    for call in (trainer.step, trainer.evaluate):
        with pytest.raises(ingot.BadInputError, match=r"depends on the size of the batch|bounds"):
            call(vectors(size))


def test_a_branch_on_a_dynamic_length(tmp_path):
    module = Net(
        lambda self, x: (x[:, 1:] if x.size(1) % 2 else x).sum(1) * self.w, w=torch.ones(1)
    )
    with pytest.raises(ingot.BadInputError, match=r"branches on it, at test_modules.py:\d+"):
        ingot.export(
            module,
            tmp_path / "m.onnx",
            example_inputs=vectors(2),
            loss=lambda y, label: y.mean(),
            dynamic_axes={"x": {1: "length"}},
        )


def test_targets_of_two_tokens(tmp_path):
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=9, dropout_rate=0, decoder_start_token_id=0, **sizes)
    module = transformers.T5ForConditionalGeneration(config)

    def batch(length):
        return {"input_ids": torch.randint(9, (2, 6)), "labels": torch.randint(9, (2, length))}

    options = {"example_inputs": batch(5), "dynamic_axes": {"labels": {1: "length"}}}
    model = ingot.load(ingot.compile(module, tmp_path / "m.ingot", loss="output:loss", **options))
    short = batch(2)
    assert_close(ingot.Trainer(model).step(short).loss, module(**short).loss, "the loss")


def test_a_loss_that_takes_the_label_first(tmp_path):
    module, batch = sequence(head()), vectors(4)

    def loss(target, logits):
        return nn.functional.cross_entropy(logits, target)

    model = ingot.load(ingot.compile(module, tmp_path / "m.ingot", example_inputs=batch, loss=loss))
    expected = loss(batch["label"], module(batch["x"]))
    assert_close(ingot.Trainer(model).step(batch).loss, expected, "the loss")


def test_a_built_in_loss_takes_one_output_in_both_modes(tmp_path):
    def forward(self, x):
        return ({"aux": self.aux(x)} if self.training else {}) | {"out": self.head(x)}

    case, batch = Case(Net(forward, aux=head(), head=head()), vectors), vectors(4)
    trainer = ingot.Trainer(ingot.load(case.compile(tmp_path / "m.ingot")))
    expected = nn.functional.cross_entropy(case.module.head(batch["x"]), batch["label"])
    assert_close(trainer.step(batch).loss, expected, "the loss")


def test_weights_in_half_precision(tmp_path):
    case = Case(modules.bert().bfloat16(), modules.sentences)
    with pytest.raises(ingot.BadInputError, match="in which small updates are lost"):
        case.compile(tmp_path / "m.ingot")


def test_batch_norm_of_one_sample(tmp_path):
    case = Case(sequence(nn.BatchNorm1d(8), head()), vectors)
    trainer = ingot.Trainer(ingot.load(case.compile(tmp_path / "m.ingot")))
    with pytest.raises(ingot.BadInputError, match="no variance for a batch of one sample"):
        trainer.step(vectors(1))
    assert trainer.evaluate(vectors(1)).samples == 1


def test_recurrent(tmp_path):
    follow(recurrent(), tmp_path)
