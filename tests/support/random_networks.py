"""Draws a small trainable model, a mesh, and a strategy that cuts its nodes any which way."""

import math
import random

import numpy as np

from tests.support.graph import Graph, f32

MESHES = [[2], [3], [4], [2, 2], [2, 3], [3, 2], [5], [2, 4], [2, 2, 2]]
CLASSES = 7


class RandomNetwork:
    """Axis 0 of every tensor is the batch. `shape` is that of one sample."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.g = Graph()
        self.batch = self.random.choice([1, 2, 3, 5, 8])
        self.mesh = {f"m{i}": size for i, size in enumerate(self.random.choice(MESHES))}
        self.strategy = {}
        batch = self.random.choice(["batch", "batch", self.batch])
        values = np.random.default_rng(seed)
        if self.random.random() < 0.3:
            tokens, words, width = self._size(), self._size() + 4, self._size()
            self.x = values.integers(-words, words, (self.batch, tokens))
            self.value, self.shape = self.g.input("x", [batch, tokens], np.int64), [tokens]
            table = self._weight(words, width)
            self._add("Gather", table, self._here(), shape=[tokens, width])
        else:
            self.shape = [self._size() for _ in range(self.random.randint(1, 3))]
            self.x = values.standard_normal((self.batch, *self.shape), np.float32)
            self.value = self.g.input("x", [batch, *self.shape])
        layers = [getattr(self, name) for name in dir(self) if name.startswith("_layer_")]
        for _ in range(self.random.randint(3, 7)):
            self.random.choice(layers)()
        self._reshape([math.prod(self.shape)])
        self._multiply(CLASSES)
        self.model = self.g.model(y=self.value)
        self.label = values.integers(0, CLASSES, self.batch)

    def _size(self):
        return self.random.choice([2, 3, 4, 5, 6, 8, 12])

    def _here(self):
        return self.value, [None, *self.shape]

    def _weight(self, *shape):
        return self.g.weight(*shape, deviation=0.5), list(shape)

    def _slicing(self, shape):
        words = [[] for _ in shape]
        for axis in self.random.sample(sorted(self.mesh), len(self.mesh)):
            if self.random.random() < 0.7:
                half = self.mesh[axis] == 4 and self.random.random() < 0.3
                self.random.choice(words).append(f"{axis}.1" if half else axis)
        for axis, size in enumerate(shape):
            inner = size and size % 2 == 0 and self.random.random() < 0.2
            names = "+".join(words[axis])
            words[axis] = (f"2*?/{names}" if inner else names) if names else 1
        return words

    def _add(self, operator, *operands, shape=None, **attributes):
        """An operand is a value with its shape, or a constant that no strategy speaks of."""
        name = f"{operator}{len(self.strategy)}"
        shaped = [
            operand if isinstance(operand, tuple) else (operand, None) for operand in operands
        ]
        is_named = self.random.random() < 0.5
        self.strategy[name] = is_named and [s and self._slicing(s) for _, s in shaped]
        self.value = self.g.node(operator, *(value for value, _ in shaped), name=name, **attributes)
        self.shape = shape or self.shape

    def strategy_file(self):
        nodes = {name: slicings for name, slicings in self.strategy.items() if slicings}
        return {"mesh": ",".join(f"{k}={v}" for k, v in self.mesh.items()), "nodes": nodes}

    def _reshape(self, shape):
        self._add("Reshape", self._here(), [-1, *shape], shape=shape)

    def _multiply(self, width):
        shape = [*self.shape[:-1], width]
        self._add("MatMul", self._here(), self._weight(self.shape[-1], width), shape=shape)

    def _axis(self):
        return self.random.randint(1, len(self.shape))

    def _layer_dense(self):
        self._multiply(self._size())
        self._add("Add", self._here(), self._weight(self.shape[-1]))
        self._add(self.random.choice(["Tanh", "Gelu", "Sigmoid"]), self._here())

    def _layer_residual(self):
        before = self._here()
        self._multiply(self.shape[-1])
        self._add(self.random.choice(["Add", "Mul", "Sub"]), before, self._here())

    def _layer_attention(self):
        if len(self.shape) < 2:
            return
        x, shape, rank = self._here(), self.shape, len(self.shape)
        order = [*range(rank - 1), rank, rank - 1]
        self._add("Transpose", x, perm=order, shape=[*shape[:-2], shape[-1], shape[-2]])
        self._add("MatMul", x, self._here(), shape=[*shape[:-1], shape[-2]])
        self._add("Softmax", self._here())
        self._add("MatMul", self._here(), x, shape=shape)

    def _layer_softmax(self):
        self._add(self.random.choice(["Softmax", "LogSoftmax"]), self._here(), axis=self._axis())

    def _layer_normalization(self):
        width = self.shape[-1]
        operands = (self._here(), self._weight(width), self._weight(width))
        self._add("LayerNormalization", *operands, epsilon=0.1)

    def _layer_batch_norm(self):
        width = self.shape[0]
        statistics = (f32([0] * width), f32([1] * width))
        operands = (self._here(), self._weight(width), self._weight(width), *statistics)
        self._add("BatchNormalization", *operands, epsilon=0.1)

    def _layer_regroup(self):
        count = math.prod(self.shape)
        first = self.random.choice([n for n in range(1, count + 1) if count % n == 0])
        self._reshape([first, count // first])

    def _layer_transpose(self):
        order = self.random.sample(range(len(self.shape)), len(self.shape))
        shape = [self.shape[axis] for axis in order]
        self._add("Transpose", self._here(), perm=[0, *(axis + 1 for axis in order)], shape=shape)

    def _layer_pieces(self):
        x, axis, shape = self._here(), self._axis(), list(self.shape)
        whole = shape[axis - 1]
        shape[axis - 1] = size = self.random.choice([max(whole // 2, 1), max(whole - 1, 1)])
        self._add("Slice", x, [whole - size], [whole], [axis], shape=list(shape))
        shape[axis - 1] += whole
        self._add("Concat", self._here(), x, axis=axis, shape=shape)

    def _layer_reduction(self):
        x, axis = self._here(), self.random.randint(0, len(self.shape))
        shape = [1 if i == axis else size for i, size in enumerate(x[1])]
        self._add(self.random.choice(["ReduceMean", "ReduceMax", "ReduceSum"]), x, [axis])
        self._add("Tanh", (self.value, shape))
        self._add("Add", x, (self.value, shape))

    def _layer_running_sum(self):
        self._add("CumSum", self._here(), np.int64(self._axis()))
        self._add("Tanh", self._here())

    def _layer_dropout(self):
        self._add("Dropout", self._here(), 0.3)

    def _layer_convolution(self):
        if len(self.shape) < 2:
            return
        channels, *image = self.shape
        groups, filters = self.random.choice([(1, self._size()), (channels, channels)])
        stride = self.random.choice([1, 2])
        window = {"pads": [1, 1] * len(image), "kernel_shape": [3] * len(image)}
        weight = self._weight(filters, channels // groups, *window["kernel_shape"])
        shape = [filters, *((side - 1) // stride + 1 for side in image)]
        strides = [stride] * len(image)
        self._add(
            "Conv", self._here(), weight, group=groups, strides=strides, shape=shape, **window
        )
        self._add("AveragePool", self._here(), **window)
