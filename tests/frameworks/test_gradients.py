"""Each function has PyTorch's gradient, at its kinks and ties too."""

import ingot
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.nn import functional as f

from tests.frameworks.modules import Net

# Each takes [2, 4, 6] values, among which are zeros, ties and the usual bounds.
ACTIVATIONS = [
    *(f.relu, f.relu6, f.elu, f.selu, f.celu, f.leaky_relu, f.gelu, f.silu, f.mish, f.softplus),
    *(f.hardtanh, f.hardswish, f.hardsigmoid, f.softshrink, f.hardshrink, f.softsign, f.logsigmoid),
    *(f.tanhshrink, f.glu, torch.abs, torch.erf, torch.expm1, torch.sinh, torch.atan),
    lambda x: f.gelu(x, approximate="tanh"),
    lambda x: f.threshold(x, 1, 2),
    lambda x: f.prelu(x, torch.tensor([0.3])),
]
CHOICES = [
    lambda x: x.clamp(-1, 1),
    lambda x: x.clamp_min(0),
    lambda x: x.clamp(max=x.flip(1)),
    lambda x: torch.maximum(x, x.flip(2)),
    lambda x: torch.minimum(x, torch.zeros(())),
    lambda x: x.max(2).values,
    lambda x: x.amax(2),
    lambda x: x.max(),
    lambda x: f.max_pool1d(x, 3, 2, 1),
    lambda x: f.max_pool2d(x[None], 2, ceil_mode=True),
    lambda x: f.adaptive_max_pool1d(x, 2),
    lambda x: x.masked_fill(x > 0, 2),
    lambda x: x.remainder(0.75),
    lambda x: x.sort(dim=2, stable=True).values,
    lambda x: (x + torch.arange(6) / 100).topk(2).values,
]
SUMS = [
    lambda x: x.logsumexp(1),
    lambda x: x.var(2) + x.std(2, correction=0),
    lambda x: x.prod(2),
    lambda x: x.cumsum(1),
    lambda x: x.norm(1, dim=2) + x.norm(float("inf"), dim=2),
    lambda x: torch.cdist(x, x) + torch.cdist(x, x.flip(0), 1),
    lambda x: f.normalize(x, dim=2),
    lambda x: f.cosine_similarity(x[0], x[1]),
    lambda x: f.rms_norm(x, (6,)) + f.layer_norm(x, (4, 6)) + f.group_norm(x, 2),
    lambda x: f.avg_pool2d(x[None], 3, 2, 1, ceil_mode=True, count_include_pad=False),
    lambda x: f.adaptive_avg_pool2d(x, (3, 4)),
    lambda x: torch.einsum("abc,adc->abd", x, x),
    lambda x: f.scaled_dot_product_attention(x, x, x, is_causal=True),
    lambda x: f.conv1d(x, x[:, :2, :2], stride=2, dilation=2, groups=2),
]
MOVES = [
    *(lambda x, mode=mode: f.pad(x, (2, 1), mode) for mode in ("reflect", "replicate", "circular")),
    lambda x: f.interpolate(x[None], (7, 5), mode="bilinear", align_corners=True),
    lambda x: f.interpolate(x[None], (7, 5), mode="bicubic"),
    lambda x: f.interpolate(x[None], (7, 5)),
    lambda x: f.interpolate(x, scale_factor=1.5, mode="linear"),
    lambda x: f.pixel_shuffle(x[None].transpose(1, 2), 2),
    lambda x: f.unfold(x[None], 2),
    lambda x: x.roll(2, 2).triu(),
    lambda x: x.repeat_interleave(2, 1),
    lambda x: x[:, [0, 0, 3]],
    lambda x: x.index_add(1, torch.tensor([1, 1, 0, 2]), x),
    lambda x: x.diagonal(0, 1, 2),
]
LOSSES = [
    *(
        lambda x, loss=loss: loss(x[0], x[1])
        for loss in (f.l1_loss, f.smooth_l1_loss, f.huber_loss)
    ),
    lambda x: f.binary_cross_entropy(x[0].sigmoid(), (x[1] > 0).float()),
    lambda x: f.binary_cross_entropy((30 * x[0]).sigmoid(), (x[1] > 0).float(), reduction="none"),
    lambda x: torch.distributions.Normal(x[0], f.softplus(x[1]) + 1).log_prob(x[1].flip(0)),
    lambda x: f.binary_cross_entropy_with_logits(x[0], x[1].sigmoid()),
    lambda x: f.kl_div(x[0].log_softmax(1), x[1].softmax(1), reduction="batchmean"),
    lambda x: f.cross_entropy(x[0], x[1].softmax(1), label_smoothing=0.2),
    lambda x: f.margin_ranking_loss(x[0], x[1], torch.ones(4, 6)),
    lambda x: f.triplet_margin_loss(x[0], x[1], x[0].flip(0)),
    lambda x: f.cosine_embedding_loss(x[0], x[1], torch.tensor([1, -1, 1, -1])),
    lambda x: f.poisson_nll_loss(x[0], x[1].abs()),
    lambda x: f.soft_margin_loss(x[0], x[1].detach().sign()),
]
FAMILIES = {
    "activations": ACTIVATIONS,
    "choices": CHOICES,
    "sums": SUMS,
    "moves": MOVES,
    "losses": LOSSES,
}


@pytest.mark.parametrize("family", FAMILIES)
def test_gradient(tmp_path, family):
    functions = FAMILIES[family]
    values = torch.tensor([-3, -1, -0.5, 0, 0, 0.3, 0.5, 1, 3, 6])[torch.randint(10, (2, 4, 6))]
    seeds = [torch.randn_like(function(values)) for function in functions]

    def forward(self, x):
        terms = zip(functions, self.inputs, seeds, strict=True)
        return x * sum((function(weight) * seed).sum() for function, weight, seed in terms)

    module = Net(forward, inputs=nn.ParameterList(values.clone() for _ in functions))
    batch = {"x": torch.ones(2)}
    bundle = ingot.compile(module, tmp_path / "m.ingot", example_inputs=batch, loss="output:output")
    trainer = ingot.Trainer(ingot.load(bundle), learning_rate=1)
    trainer.step(batch)
    trainer.save_weights(tmp_path / "after.safetensors")
    after = safetensors.torch.load_file(tmp_path / "after.safetensors")
    module(**batch).mean().backward()
    wrong = [
        name
        for name, weight in module.named_parameters()
        if not torch.allclose(values - after[name], weight.grad, rtol=1e-3, atol=1e-4)
    ]
    assert wrong == []
