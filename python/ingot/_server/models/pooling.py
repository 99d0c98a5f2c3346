"""How an encoder's outputs become one vector for a text, as its folder or the user states it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import BadInputError, Model
from ..._generation.settings import read_settings
from ..options import Options

Vectors = NDArray[np.float32]

_POOLED_OUTPUT = "sentence_embedding"
_TOKEN_OUTPUTS = ("token_embeddings", "last_hidden_state")


def _weighted_mean(tokens: Vectors) -> Vectors:
    return np.average(tokens, axis=0, weights=np.arange(1, len(tokens) + 1, dtype=np.float32))


# By name, with the switch of older files. Several are concatenated in this order.
_MODES: dict[str, tuple[str, Callable[[Vectors], Vectors]]] = {
    "cls": ("cls_token", lambda tokens: tokens[0]),
    "max": ("max_tokens", lambda tokens: tokens.max(0)),
    "mean": ("mean_tokens", lambda tokens: tokens.sum(0) / len(tokens)),
    "mean_sqrt_len_tokens": ("mean_sqrt_len_tokens", lambda t: t.sum(0) / len(t) ** 0.5),
    "weightedmean": ("weightedmean_tokens", _weighted_mean),
    "lasttoken": ("lasttoken", lambda tokens: tokens[-1]),
}


@dataclass(frozen=True)
class Pooling:
    output: str
    modes: tuple[str, ...]  # None if the model has pooled the output itself.
    normalizes: bool

    def apply(self, sample: NDArray[Any], length: int) -> Vectors:
        """`sample` is one text's part of the output, and `length` leaves out its padding."""
        vector = sample.astype(np.float32, copy=False)
        if self.modes:
            vector = np.concatenate([_MODES[mode][1](vector[:length]) for mode in self.modes])
        if self.normalizes:
            return vector / np.float32(max(float(np.square(vector).sum()) ** 0.5, 1e-12))
        return vector.copy()


def _stated_modules(files: Mapping[str, bytes]) -> list[tuple[str, str]]:
    """The class and the folder of each of sentence-transformers' stages."""
    try:
        modules = json.loads(files.get("modules.json", b"[]"))
        return [(module["type"].rpartition(".")[2], module["path"]) for module in modules]
    except (ValueError, TypeError, KeyError, AttributeError):
        raise BadInputError("its modules.json is not as sentence-transformers writes it") from None


def _token_output(model: Model) -> str:
    names = [port.name for port in model.outputs if len(port.shape) == 3]
    for name in _TOKEN_OUTPUTS:
        if name in names:
            return name
    raise BadInputError(f"it has no output {_POOLED_OUTPUT}, {' or '.join(_TOKEN_OUTPUTS)}")


def _stated_modes(files: Mapping[str, bytes], name: str) -> tuple[str, ...]:
    settings = read_settings(files, name)
    stated = settings.get("pooling_mode") or [
        mode for mode, (switch, _) in _MODES.items() if settings.get(f"pooling_mode_{switch}")
    ]
    modes = tuple(map(str, stated if isinstance(stated, list) else [stated]))
    if unknown := [mode for mode in modes if mode not in _MODES]:
        raise BadInputError(f"its {name} asks for the pooling '{unknown[0]}', which is unknown")
    return modes


def find_pooling(model: Model, options: Options) -> Pooling:
    """Raises BadInputError, with the reason, where any choice would be a guess."""
    modules = _stated_modules(model.files)
    kinds = [kind for kind, _ in modules]
    if any(port.name == _POOLED_OUTPUT and len(port.shape) == 2 for port in model.outputs):
        return Pooling(_POOLED_OUTPUT, (), kinds[-1:] == ["Normalize"])
    output = _token_output(model)
    if kinds not in (["Transformer", "Pooling", "Normalize"][:count] for count in range(4)):
        raise BadInputError(
            f"its modules.json lists {', '.join(kinds)}, and only Pooling and Normalize can follow "
            f"the model here; export it with an output {_POOLED_OUTPUT}"
        )
    has_pooling = "Pooling" in kinds
    modes = _stated_modes(model.files, f"{modules[1][1]}/config.json") if has_pooling else ()
    if not modes and options.pooling is None:
        raise BadInputError("its folder does not say how to pool; serve it with --pooling")
    normalizes = "Normalize" in kinds if has_pooling else not options.no_normalize
    return Pooling(output, modes or (str(options.pooling),), normalizes)
