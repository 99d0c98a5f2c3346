"""Modules whose meaning a plain export loses. Each function makes a `Case`."""

import copy

import peft
import torch
import torchvision
import transformers
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations
from torch.utils.checkpoint import checkpoint

from tests.frameworks.following import Case

WIDTH, CLASSES, WORDS, LENGTH = 8, 3, 20, 7
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


class Net(nn.Module):
    """Has the given parts, and `forward(self, x)` as its method."""

    def __init__(self, forward, **parts):
        super().__init__()
        self._forward = forward
        for name, part in parts.items():
            is_buffer = isinstance(part, torch.Tensor) and not isinstance(part, nn.Parameter)
            (self.register_buffer if is_buffer else self.__setattr__)(name, part)

    def forward(self, x):
        return self._forward(self, x)


def sequence(*layers):
    return Net(lambda self, x: self.layers(x), layers=nn.Sequential(*layers))


def layer(outputs=WIDTH, inputs=WIDTH):
    return nn.Linear(inputs, outputs)


def head():
    return layer(CLASSES)


def labelled(make_inputs):
    return lambda size: make_inputs(size) | {"label": torch.randint(CLASSES, (size,))}


vectors = labelled(lambda size: {"x": torch.randn(size, WIDTH)})
images = labelled(lambda size: {"x": torch.randn(size, 3, 8, 8)})
tokens = labelled(lambda size: {"x": torch.randint(4, (size, LENGTH))})


def sentences(size):
    mask = torch.arange(LENGTH) < torch.randint(3, LENGTH + 1, (size, 1))
    return {
        "input_ids": torch.randint(1, WORDS, (size, LENGTH)) * mask,
        "attention_mask": mask.long(),
    }


def convolution(inputs=3, outputs=4):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


def pooled_head(channels=4):
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), layer(CLASSES, channels))


def bert():
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    config = transformers.BertConfig(
        vocab_size=WORDS, num_hidden_layers=1, num_labels=CLASSES, **sizes, **no_dropout
    )
    return transformers.BertForSequenceClassification(config)


def gpt2():
    no_dropout = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 16}
    tokens = {"vocab_size": WORDS, "bos_token_id": 1, "eos_token_id": 1}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, **tokens, **no_dropout))


def between_layers(function):
    """The gradient of the first layer shows what `function` lets through."""
    module = Net(lambda self, x: self.head(function(self.first(x))), first=layer(), head=head())
    return Case(module, vectors)


# What is trained, and in which mode


@case
def frozen_backbone():
    backbone = convolution().requires_grad_(False).eval()
    return Case(sequence(backbone, convolution(4), pooled_head()), images)


@case
def frozen_weights_with_running_statistics():
    return Case(sequence(convolution().requires_grad_(False), pooled_head()), images)


@case
def resnet_block():
    block = torchvision.models.resnet.BasicBlock(4, 4)
    return Case(sequence(convolution(), nn.MaxPool2d(3, 2, 1), block, pooled_head()), images)


@case
def batch_norm_called_twice():
    def forward(self, x):
        return self.head(self.norm(self.first(x)) * self.norm(self.first(x.flip(1))))

    norm = nn.BatchNorm1d(WIDTH, momentum=0.3, affine=False)
    return Case(Net(forward, first=layer(), norm=norm, head=head()), vectors)


@case
def other_normalizations():
    tracking = nn.InstanceNorm2d(4, affine=True, track_running_stats=True)
    untracked = nn.BatchNorm2d(4, track_running_stats=False)
    layers = (nn.Conv2d(3, 4, 3), tracking, nn.PReLU(), nn.GroupNorm(2, 4), nn.Tanh(), untracked)
    return Case(sequence(*layers, nn.Flatten(), layer(CLASSES, 144)), images, rate=0.01)


@case
def lora():
    config = peft.LoraConfig(task_type="SEQ_CLS", r=2, target_modules=["query", "value"])
    return Case(peft.get_peft_model(bert(), config), labelled(sentences), rate=0.5)


@case
def hooks_that_the_first_call_installs():
    """Transformers collects hidden states that way."""

    def forward(self, x):
        return self.head(self.bert(x, output_hidden_states=True).hidden_states[-2][:, 0])

    return Case(Net(forward, bert=bert().bert, head=layer(CLASSES, 16)), tokens)


@case
def unused_parameters():
    module = Net(lambda self, x: self.head(x), head=head(), spare=layer(), count=torch.tensor(3))
    module.register_buffer("scratch", torch.ones(2), persistent=False)
    return Case(module, vectors)


@case
def single_numbers():
    def forward(self, x):
        return self.head(x * self.fixed) * self.temperature.exp()

    numbers = {"temperature": nn.Parameter(torch.tensor(0.5)), "fixed": torch.tensor(2.0)}
    return Case(Net(forward, head=head(), **numbers), vectors)


# What depends on self.training


@case
def stochastic_depth():
    """With a probability of 1, so that no random numbers decide."""

    def forward(self, x):
        x = self.stem(x)
        return self.head(x + self.drop(self.branch(x)) + self.channels(x))

    drops = {"drop": torchvision.ops.StochasticDepth(1.0, "row"), "channels": nn.Dropout2d(1.0)}
    parts = {"stem": convolution(), "branch": nn.Conv2d(4, 4, 1), "head": pooled_head()}
    return Case(Net(forward, **drops, **parts), images)


@case
def eval_that_freezes_and_code_that_asks_for_gradients():
    class Freezing(nn.Linear):
        def train(self, mode=True):
            return super().train(mode).requires_grad_(mode)

        def forward(self, x):
            return super().forward(x) * (1 if torch.is_grad_enabled() else 2)

    return Case(sequence(Freezing(WIDTH, WIDTH), head()), vectors)


@case
def auxiliary_head():
    def forward(self, x):
        x = self.first(x).tanh()
        return (self.head(x), self.auxiliary(x)) if self.training else self.head(x)

    def loss(output, label):
        outputs = output if isinstance(output, tuple) else (output,)
        return sum(0.5**i * functional.cross_entropy(y, label) for i, y in enumerate(outputs))

    return Case(Net(forward, first=layer(), head=head(), auxiliary=head()), vectors, loss)


# Ways of stopping or changing a gradient


@case
def detach_and_data():
    return between_layers(lambda h: h + 2 * h.detach() + h.data.sin() + torch.clone(h).detach_())


@case
def no_grad_and_its_kin():
    def function(h):
        with torch.no_grad():
            scale = h.abs().mean(1, keepdim=True)
        with torch.set_grad_enabled(False):
            shift = h.cos()
            with torch.enable_grad():
                kept = h.sin()
        return h / scale + shift + kept + torch.no_grad()(torch.tanh)(h)

    return between_layers(function)


@case
def assignment_in_place():
    def function(h):
        y = torch.zeros_like(h)
        y[:, :3] = h[:, 5:].tanh()
        y[:, 2:] += h[:, :6]
        y[:, 4] = h[:, 0].detach()
        return y.relu_()

    return between_layers(function)


class _Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context, x, factor):
        context.factor = factor
        return x.view_as(x)

    @staticmethod
    def backward(context, gradient):
        return -context.factor * gradient, None


class _Binarize(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.sign()

    @staticmethod
    def setup_context(context, inputs, output):
        context.save_for_backward(*inputs)

    @staticmethod
    def backward(context, gradient):
        return gradient * (context.saved_tensors[0].abs() < 0.5)


class _Mix(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.cumsum(1)

    @staticmethod
    def backward(context, gradient):
        return gradient.flip(1).cumsum(1).flip(1)


@case
def gradient_reversal():
    return between_layers(lambda h: _Reverse.apply(h, 0.3))


@case
def straight_through():
    return between_layers(lambda h: _Binarize.apply(h) + _Mix.apply(h))


@case
def checkpointed():
    def function(h):
        h = checkpoint(torch.tanh, h, use_reentrant=True)
        return checkpoint(torch.sin, h, use_reentrant=False)

    return between_layers(function)


@case
def padding_index():
    def forward(self, x):
        return self.head(self.table(x).mean(1))

    table = nn.Embedding.from_pretrained(torch.randn(4, WIDTH), freeze=False, padding_idx=1)
    return Case(Net(forward, table=table, head=head()), tokens)


# State that the module updates


@case
def teacher_and_student():
    def forward(self, x):
        with torch.no_grad():
            for slow, fast in zip(
                self.teacher.parameters(), self.student.parameters(), strict=True
            ):
                if self.training:
                    slow.mul_(0.7).add_(fast, alpha=0.3)
            target = self.teacher(x.flip(1))
        return self.student(x), target

    def loss(output, label):
        logs, target = output[0].log_softmax(1), output[1].softmax(1)
        distance = functional.kl_div(logs, target, reduction="batchmean")
        return functional.nll_loss(logs, label) + distance

    student = nn.Sequential(layer(), nn.BatchNorm1d(WIDTH), head())
    teacher = copy.deepcopy(student).requires_grad_(False).eval()
    return Case(Net(forward, student=student, teacher=teacher), vectors, loss)


def _quantize(z, codebook):
    return (z.unsqueeze(1) - codebook).square().sum(2).argmin(1)


def _to_itself(size):
    x = torch.randn(size, WIDTH)
    return {"x": x, "label": x}


def _with_penalty(output, label):
    return functional.mse_loss(output[0], label) + output[1]


@case
def vq_vae():
    def forward(self, x):
        z = self.encoder(x)
        code = self.codebook(_quantize(z, self.codebook.weight))
        penalty = functional.mse_loss(code, z.detach()) + functional.mse_loss(z, code.detach()) / 4
        return self.decoder(z + (code - z).detach()), penalty

    parts = {"encoder": layer(4), "codebook": nn.Embedding(5, 4), "decoder": layer(WIDTH, 4)}
    return Case(Net(forward, **parts), _to_itself, _with_penalty)


@case
def vq_vae_with_moving_averages():
    def forward(self, x):
        z = self.encoder(x)
        chosen = functional.one_hot(_quantize(z, self.codebook), 5).float()
        code = chosen @ self.codebook
        if self.training:
            self.counts = 0.8 * self.counts + 0.2 * chosen.sum(0)
            self.sums.data.mul_(0.8).add_(chosen.T @ z.detach(), alpha=0.2)
            self.codebook.data.copy_(self.sums / self.counts.unsqueeze(1))
        return self.decoder(z + (code - z).detach()), functional.mse_loss(z, code)

    book = torch.randn(5, 4)
    state = {"codebook": book, "sums": book.clone(), "counts": torch.ones(5)}
    module = Net(forward, encoder=layer(4), decoder=layer(WIDTH, 4), **state)
    return Case(module, _to_itself, _with_penalty)


@case
def spectral_and_weight_norm():
    first, last = parametrizations.spectral_norm(layer()), parametrizations.weight_norm(head())
    return Case(sequence(first, nn.LeakyReLU(0.2), last), vectors)


# Shared weights, and language models


@case
def tied_embeddings():
    return Case(gpt2(), sentences, "next-token")


@case
def layers_that_start_equal():
    def forward(self, x):
        return self.head(self.encoder(self.table(x), src_key_padding_mask=x == 5)[:, 0])

    block = nn.TransformerEncoderLayer(WIDTH, 2, 16, dropout=0, batch_first=True)
    encoder = nn.TransformerEncoder(block, 2, enable_nested_tensor=False)
    return Case(Net(forward, table=nn.Embedding(4, WIDTH), encoder=encoder, head=head()), tokens)


@case
def llama_with_its_own_loss():
    def batch(size):
        inputs = sentences(size)
        return inputs | {"labels": inputs["input_ids"].masked_fill(inputs["input_ids"] == 0, -100)}

    sizes = {
        "hidden_size": 16,
        "intermediate_size": 24,
        "vocab_size": WORDS,
        "num_hidden_layers": 1,
    }
    config = transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2)
    return Case(transformers.LlamaForCausalLM(config), batch, "output:loss")


@case
def transformer_with_a_causal_mask():
    def forward(self, x):
        mask = nn.Transformer.generate_square_subsequent_mask(LENGTH)
        return self.head(self.transformer(self.table(x), self.table(x), tgt_mask=mask).mean(1))

    transformer = nn.Transformer(WIDTH, 2, 1, 1, WIDTH, dropout=0, batch_first=True)
    parts = {"table": nn.Embedding(4, WIDTH), "transformer": transformer, "head": head()}
    return Case(Net(forward, **parts), tokens)


@case
def unrolled_recurrence():
    def forward(self, x):
        return self.head(self.cell(self.table(x[:, 1]), self.cell(self.table(x[:, 0]))))

    parts = {"table": nn.Embedding(4, WIDTH), "cell": nn.GRUCell(WIDTH, WIDTH), "head": head()}
    return Case(Net(forward, **parts), tokens)


# Losses


@case
def weighted_and_smoothed():
    def batch(size):
        values = vectors(size)
        values["label"][0] = 7
        return values

    loss = nn.CrossEntropyLoss(torch.tensor([1, 4, 0.5]), ignore_index=7, label_smoothing=0.1)
    return Case(sequence(layer(), nn.SiLU(), head()), batch, loss)


@case
def several_losses():
    def forward(self, x):
        h = self.first(x).relu()
        return {"class": self.head(h), "size": self.size(h).squeeze(1)}

    def loss(output, label):
        size = functional.smooth_l1_loss(output["size"], label.float())
        penalty = sum(weight.abs().sum() for weight in module.parameters())
        return functional.cross_entropy(output["class"], label) + size + 0.01 * penalty

    module = Net(forward, first=layer(), head=head(), size=layer(1))
    return Case(module, vectors, loss)


def _unet(classes):
    def forward(self, x):
        near = self.down(x)
        far = self.up(self.middle(functional.max_pool2d(near, 2)))
        blurred = functional.interpolate(near[..., ::2, ::2], scale_factor=2, mode="bilinear")
        return self.last(torch.cat([near + blurred, far], 1))

    parts = {"down": convolution(), "middle": convolution(4, 6), "last": nn.Conv2d(8, classes, 1)}
    return Net(forward, up=nn.ConvTranspose2d(6, 4, 2, 2), **parts)


@case
def unet_with_dice_loss():
    def dice(logits, mask):
        p = logits.sigmoid()
        return 1 - (2 * (p * mask).sum() + 1) / (p.sum() + mask.sum() + 1)

    def batch(size):
        return images(size) | {"label": torch.randint(2, (size, 1, 8, 8)).float()}

    return Case(_unet(1), batch, dice)


@case
def unet_with_as_many_classes_as_rows():
    return Case(_unet(8), lambda size: images(size) | {"label": torch.randint(8, (size, 8, 8))})


@case
def contrastive():
    def forward(self, x):
        return [functional.normalize(side(x), dim=1) for side in (self.left, self.right)]

    def loss(output, label):
        scores = 5 * output[0] @ output[1].T
        return functional.cross_entropy(scores, torch.arange(scores.shape[0]))

    return Case(Net(forward, left=layer(), right=layer()), vectors, loss)


@case
def logits_far_from_zero():
    def batch(size):
        return vectors(size) | {"label": torch.randint(2, (size, CLASSES)).float()}

    offsets = torch.tensor([-100.0, 0, 100])
    module = Net(lambda self, x: self.head(x) + self.offsets, head=head(), offsets=offsets)
    return Case(module, batch, nn.BCEWithLogitsLoss(pos_weight=torch.tensor([1, 2, 0.5])))


@case
def norms_of_zeros():
    def loss(output, label):
        zeros = output - output.detach()
        norms = zeros.norm(dim=1) + zeros.norm(p=3, dim=1) + zeros.std(1)
        return functional.cross_entropy(output, label) + norms.mean()

    return Case(sequence(head()), vectors, loss)
