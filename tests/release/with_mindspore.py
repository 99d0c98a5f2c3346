"""Exports a MindSpore network, trains it there, and saves the data and the result."""

import mindspore
import numpy as np
from mindspore import nn

STEPS, RATE, MOMENTUM = 5, 0.05, 0.9

mindspore.set_seed(0)
network = nn.SequentialCell(
    nn.Conv2d(3, 4, 3, has_bias=True, bias_init="zeros"),
    nn.BatchNorm2d(4),
    nn.ReLU(),
    nn.Flatten(),
    nn.Dense(4 * 5 * 5, 3, bias_init="zeros"),
)
random = np.random.default_rng(0)
x, label = random.standard_normal((6, 3, 5, 5), np.float32), random.integers(3, size=6)
mindspore.export(network, mindspore.Tensor(x), file_name="model", file_format="ONNX")

step = nn.TrainOneStepCell(
    nn.WithLossCell(network, nn.CrossEntropyLoss()),
    nn.Momentum(network.trainable_params(), RATE, MOMENTUM),
).set_train()
losses = [float(step(mindspore.Tensor(x), mindspore.Tensor(np.int32(label)))) for _ in range(STEPS)]
np.savez("data.npz", x=x, label=label)
np.savez("trained.npz", losses=losses, **{p.name: p.asnumpy() for p in network.get_parameters()})
