"""Tiny seeded decoders, in folders as exporters write them, with a reference in NumPy.

decoder = Decoder(window=8)
bundle = ingot.compile(decoder.save(tmp_path / "decoder"))
decoder.greedy([1, 2, 3], 10)
"""

import dataclasses
import functools
import json

import numpy as np
import onnx
from onnx import TensorProto, helper

from tests.support.graph import Graph, f32, i64

_EPSILON = 1e-5


@dataclasses.dataclass(frozen=True)
class Decoder:
    vocabulary: int = 300
    layers: int = 2
    heads: int = 6
    kv_heads: int = 2
    head_size: int = 16
    context: int = 1024
    end_token: int = 2
    window: int = 0  # How many keys a token sees, or 0 for all.
    positions: str = "rotary"  # Or "alibi".
    # With ONNX Runtime's GroupQueryAttention, as its model builder writes it.
    is_fused: bool = False
    # The keys and queries are f16 and the values f32, as in PyTorch's exports of half models.
    has_half_scores: bool = False

    @property
    def width(self):
        return self.heads * self.head_size

    @functools.cached_property
    def weights(self):
        random = np.random.default_rng(0)
        width, shared = self.width, self.kv_heads * self.head_size
        shapes = {"q": (width, width), "k": (width, shared), "v": (width, shared)}
        shapes |= {"out": (width, width), "up": (width, 2 * width), "down": (2 * width, width)}
        weights = {"embeddings": f32(random.normal(0, width**-0.5, (self.vocabulary, width)))}
        for layer in range(self.layers):
            for name, shape in shapes.items():
                weights[f"{layer}.{name}"] = f32(random.normal(0, 1.5 * shape[0] ** -0.5, shape))
        return weights

    @property
    def _frequencies(self):
        return f32(1e4 ** -(np.arange(0, self.head_size, 2) / self.head_size))

    @property
    def _slopes(self):
        return f32(0.5 ** np.arange(2, self.heads + 2)).reshape(-1, 1, 1)

    def logits(self, tokens):
        """Those of every token, in f64 and with no cache."""
        w = {name: weight.astype(np.float64) for name, weight in self.weights.items()}
        x = w["embeddings"][list(tokens)]
        for layer in range(self.layers):
            q, k, v = (_normalize(x) @ w[f"{layer}.{name}"] for name in "qkv")
            x = x + self._attend(q, k, v) @ w[f"{layer}.out"]
            up = _normalize(x) @ w[f"{layer}.up"]
            x = x + up / (1 + np.exp(-up)) @ w[f"{layer}.down"]
        return _normalize(x) @ w["embeddings"].T

    def greedy(self, prompt, count):
        """The next tokens, with no regard for the end token."""
        tokens = list(prompt)
        for _ in range(count):
            tokens.append(int(self.logits(tokens)[-1].argmax()))
        return tokens[len(prompt) :]

    def _attend(self, *projections):
        count = len(projections[0])
        q, k, v = (x.reshape(count, -1, self.head_size).swapaxes(0, 1) for x in projections)
        k, v = (x.repeat(self.heads // self.kv_heads, 0) for x in (k, v))
        if self.positions == "rotary":
            turns = np.exp(1j * np.outer(np.arange(count), self._frequencies))
            half = self.head_size // 2
            q, k = ((x[..., :half] + 1j * x[..., half:]) * turns for x in (q, k))
        scores = (q @ k.conj().swapaxes(1, 2)).real / np.sqrt(self.head_size)
        age = np.subtract.outer(np.arange(count), np.arange(count))
        if self.positions == "alibi":
            scores -= self._slopes * age
        scores[:, (age < 0) | (age >= (self.window or count))] = -np.inf
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        return (powers / powers.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(count, -1)

    def model(self):
        return _Writer(self).model()

    def save(self, folder, **files):
        """Each of `files`, such as tokenizer_config={...}, becomes a JSON file of the folder."""
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(self.model(), folder / "model.onnx")
        config = {"max_position_embeddings": self.context, "eos_token_id": self.end_token}
        for name, contents in ({"config": config} | files).items():
            (folder / f"{name}.json").write_text(json.dumps(contents))
        return folder


def _normalize(x):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + _EPSILON)


class _Writer:
    def __init__(self, decoder):
        self._decoder, self._g = decoder, Graph(opset=18)
        self._weights = {name: self._g.constant(w, name) for name, w in decoder.weights.items()}
        self._tokens = self._g.input("input_ids", ["batch", "seq"], np.int64)
        self._mask = self._g.input("attention_mask", ["batch", "total"], np.int64)
        self._presents = {}
        if not decoder.is_fused:
            self._positions = self._g.input("position_ids", ["batch", "seq"], np.int64)
            self._bias = self._mask_as_bias()

    def model(self):
        g, w = self._g, self._weights
        attend = self._attend_fused if self._decoder.is_fused else self._attend
        x = g.Gather(w["embeddings"], self._tokens)
        for layer in range(self._decoder.layers):
            unit = self._normalize(x)
            mixed = attend(layer, *(g.MatMul(unit, w[f"{layer}.{name}"]) for name in "qkv"))
            x = g.Add(x, g.MatMul(mixed, w[f"{layer}.out"]))
            up = g.MatMul(self._normalize(x), w[f"{layer}.up"])
            x = g.Add(x, g.MatMul(g.Mul(up, g.Sigmoid(up)), w[f"{layer}.down"]))
        logits = g.MatMul(self._normalize(x), g.Transpose(w["embeddings"]))
        model = g.model(logits=logits, **self._presents)
        for output in model.graph.output:
            output.type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, None))
        return model

    def _normalize(self, x):
        g = self._g
        return g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), _EPSILON)))

    def _mask_as_bias(self):
        g, decoder = self._g, self._decoder
        total, seq = (g.Gather(g.Shape(x), i64(1)) for x in (self._mask, self._tokens))
        keys = g.Range(i64(0), total, i64(1))
        queries = g.Unsqueeze(g.Range(g.Sub(total, seq), total, i64(1)), [1])
        allowed = g.And(
            g.LessOrEqual(keys, queries),
            g.Cast(g.Unsqueeze(self._mask, [1, 2]), to=TensorProto.BOOL),
        )
        if decoder.window:
            allowed = g.And(allowed, g.Greater(keys, g.Sub(queries, i64(decoder.window))))
        bias = g.Where(allowed, 0.0, float(np.finfo(np.float32).min))
        if decoder.positions != "alibi":
            return bias
        places = g.Cast(g.Unsqueeze(g.CumSum(self._mask, i64(1)), [1, 2]), to=TensorProto.FLOAT)
        return g.Add(bias, g.Mul(places, decoder._slopes))

    def _past(self, layer, kind):
        shape = ["batch", self._decoder.kv_heads, "past", self._decoder.head_size]
        return self._g.input(f"past_key_values.{layer}.{kind}", shape)

    def _rotate(self, x):
        g, frequencies = self._g, self._decoder._frequencies
        positions = g.Cast(g.Unsqueeze(self._positions, [1, 3]), to=TensorProto.FLOAT)
        angles = g.Mul(positions, np.tile(frequencies, 2))
        real, imaginary = g.Split(x, axis=3, num_outputs=2, results=2)
        turned = g.Concat(g.Neg(imaginary), real, axis=3)
        return g.Add(g.Mul(x, g.Cos(angles)), g.Mul(turned, g.Sin(angles)))

    def _attend(self, layer, *projections):
        g, decoder = self._g, self._decoder
        q, k, v = (
            g.Transpose(g.Reshape(x, [0, 0, -1, decoder.head_size]), perm=[0, 2, 1, 3])
            for x in projections
        )
        if decoder.positions == "rotary":
            q, k = self._rotate(q), self._rotate(k)

        def remember(kind, fresh):
            present = g.Concat(self._past(layer, kind), fresh, axis=2)
            self._presents[f"present.{layer}.{kind}"] = present
            if decoder.kv_heads == 1:
                return present
            copies = [1, 1, decoder.heads // decoder.kv_heads, 1, 1]
            repeated = g.Expand(g.Unsqueeze(present, [2]), copies)
            return g.Reshape(repeated, [0, decoder.heads, -1, decoder.head_size])

        factors = [q, g.Transpose(remember("key", k), perm=[0, 1, 3, 2])]
        if decoder.has_half_scores:
            factors = [g.Cast(x, to=TensorProto.FLOAT16) for x in factors]
        scores = g.Cast(g.MatMul(*factors), to=TensorProto.FLOAT)
        weights = g.Softmax(g.Add(g.Mul(scores, decoder.head_size**-0.5), self._bias))
        mixed = g.Transpose(g.MatMul(weights, remember("value", v)), perm=[0, 2, 1, 3])
        return g.Reshape(mixed, [0, 0, decoder.width])

    def _attend_fused(self, layer, q, k, v):
        g, decoder = self._g, self._decoder
        angles = np.outer(np.arange(decoder.context), decoder._frequencies)
        last = g.Sub(g.ReduceSum(self._mask, [1], keepdims=0), i64(1))
        mixed, keys, values = g.GroupQueryAttention(
            *(q, k, v, self._past(layer, "key"), self._past(layer, "value")),
            *(g.Cast(x, to=TensorProto.INT32) for x in (last, g.Gather(g.Shape(self._mask), 1))),
            *(f32(np.cos(angles)), f32(np.sin(angles))),
            domain="com.microsoft",
            results=3,
            num_heads=decoder.heads,
            kv_num_heads=decoder.kv_heads,
            local_window_size=decoder.window or -1,
            do_rotary=1,
        )
        self._presents |= {f"present.{layer}.key": keys, f"present.{layer}.value": values}
        return mixed


class Calls:
    """Makes the inputs of a generation bundle's calls, as the engine does."""

    BLOCK, ALIGNMENT = 64, 4

    def __init__(self, blocks=64):
        self._blocks = blocks
        self._free = list(np.random.default_rng(0).permutation(blocks))
        self._tables, self._lengths = {}, {}

    def release(self, sequence):
        self._free += self._tables.pop(sequence)
        del self._lengths[sequence]

    def inputs(self, wanted=None, **sequences):
        """Each named sequence goes on with these tokens. All logits are wanted by default."""
        tokens, positions, starts, table = [], [], [], []
        for name, more in sequences.items():
            first = self._lengths.get(name, 0)
            end = self._lengths[name] = first + len(more)
            own = self._tables.setdefault(name, [])
            while len(own) * self.BLOCK < end:
                own.append(self._free.pop())
            tokens += list(more)
            positions += range(first, end)
            starts += [len(table)] * len(more)
            table += own + own[-1:] * (-len(own) % self.ALIGNMENT)
        return {
            "tokens": i64(tokens),
            "positions": i64(positions),
            "table_starts": i64(starts),
            "block_table": i64(table),
            "wanted": i64(range(len(tokens)) if wanted is None else wanted),
            "pool": np.zeros((self._blocks, 0), np.uint8),
        }
