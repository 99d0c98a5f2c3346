"""Each form of attention that goes to cuDNN, as a function that gives a model and its inputs."""

from functools import partial

import numpy as np
from onnx import numpy_helper

from tests.support.graph import Graph, f32, i64, normal

HEAD = 16


def _attention(queries=9, keys=9, key_heads=4, mask=None, lengths=None, past=0, **attributes):
    g = Graph(opset=24)
    inputs = {"q": normal(2, 4, queries, HEAD), "k": normal(2, key_heads, keys, HEAD)[::-1].copy()}
    inputs["v"] = 1 - inputs["k"][..., ::-1]
    optional = {
        "mask": mask,
        "past_k": normal(2, key_heads, past, HEAD) if past else None,
        "past_v": -normal(2, key_heads, past, HEAD) if past else None,
        "lengths": lengths,
    }
    inputs |= {name: array for name, array in optional.items() if array is not None}
    g.inputs(inputs)
    names = [name if name in inputs else "" for name in ("q", "k", "v", *optional)]
    results = g.Attention(*names, results=3 if past else 1, **attributes)
    return g.model(y=results[0] if past else results), inputs


def _with_hidden_row():
    mask = normal(2, 1, 9, 9) > -0.5
    mask[0, 0, 3] = False
    return _attention(mask=mask)


def _padded_by_the_least_number():
    """As transformers writes it. The second sequence is all padding, so its keys weigh alike."""
    mask = np.zeros((2, 1, 1, 9), np.float32)
    mask[0, ..., 6:] = mask[1] = np.finfo(np.float32).min
    return _attention(mask=mask)


def _alibi(keys):
    """A half type is too coarse for it."""
    return f32(0.707 * np.arange(keys)).reshape(1, 1, 1, keys)


def _with_nan_past_the_lengths(queries, names):
    model, inputs = _attention(queries, keys=100, key_heads=2, lengths=i64([64, 30]))
    for name in names:
        inputs[name][0, :, 64:] = inputs[name][1, :, 30:] = np.nan
    return model, inputs


def _paged():
    g = Graph(opset=24)
    inputs = {
        "q": normal(2, 4, 5, HEAD),
        "k": normal(7, 2, 16, HEAD),
        "v": -normal(7, 2, 16, HEAD)[::-1],
    }
    inputs |= {"table": i64([[6, 0, 3], [1, -2, 2]]), "lengths": i64([41, 17])}
    q, k, v, table, lengths = g.inputs(inputs)
    k, v = (
        g.Reshape(g.Transpose(g.Gather(cache, table), perm=[0, 2, 1, 3, 4]), [2, 2, 48, HEAD])
        for cache in (k, v)
    )
    return g.model(y=g.Attention(q, k, v, "", "", "", lengths, is_causal=1)), inputs


FORWARD = {
    "plain": partial(_attention, keys=21),
    "causal": partial(_attention, is_causal=1),
    "causal with more keys": partial(_attention, keys=14, is_causal=1),
    "causal after a past": partial(_attention, past=6, is_causal=1),
    "grouped": partial(_attention, key_heads=2, is_causal=1),
    "padded": partial(_attention, keys=20, lengths=i64([20, 3])),
    "padded to nothing": partial(_attention, keys=20, lengths=i64([0, 11])),
    "padded and causal": partial(
        _attention, keys=20, key_heads=1, lengths=i64([12, 5]), is_causal=1
    ),
    "bias": partial(_attention, mask=f32(normal(1, 4, 9, 9))),
    "hidden row": _with_hidden_row,
    "least number": _padded_by_the_least_number,
    "paged": _paged,
    "alibi": partial(_attention, keys=700, mask=_alibi(700)),
    "nan past the lengths": partial(_with_nan_past_the_lengths, 20, "kv"),
    "nan in the values past the lengths": partial(_with_nan_past_the_lengths, 20, "v"),
}


def _trained(tokens=9, key_heads=4, mask=None, is_mask_trained=False, **attributes):
    g = Graph(opset=23)
    x = g.input("x", ["batch", tokens, 24])
    q, k, v = (
        g.MatMul(x, g.weight(24, heads * HEAD, deviation=0.2))
        for heads in (4, key_heads, key_heads)
    )
    operands = [q, k, v]
    if mask is not None:
        fixed = partial(g.Constant, value=numpy_helper.from_array(mask))
        operands.append(mask if is_mask_trained else fixed())
    y = g.Attention(*operands, q_num_heads=4, kv_num_heads=key_heads, **attributes)
    return g.model(y=y), {"x": normal(2, tokens, 24), "label": normal(2, tokens, 4 * HEAD)}


BACKWARD = {
    "plain": _trained,
    "causal": partial(_trained, tokens=128, is_causal=1),
    "grouped": partial(_trained, key_heads=2, is_causal=1),
    "alibi": partial(_trained, tokens=40, mask=500 + _alibi(40)),
    "masked": partial(_trained, mask=(normal(9, 9) > -0.5) | np.eye(9, dtype=bool)),
}


def with_trained_bias():
    """It needs a gradient, so the scores are stored, and cuDNN has no part."""
    return _trained(tokens=40, mask=500 + _alibi(40), is_mask_trained=True)
