"""Embeds texts with a sentence encoder: tokenizes them, pads them into batches, and pools."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ... import BadInputError, Cancellation, Model
from ..._generation.settings import read_settings
from ..._generation.tokenizer import Tokenizer
from .. import metrics
from ..errors import bad_request
from ..options import Options
from . import prompts
from .batching import Runner
from .pooling import Vectors, find_pooling

_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_INTEGERS = {"i64": np.int64, "i32": np.int32}
# A text joins a batch if that adds no more padding than this many tokens, which is about what a
# call of its own would cost.
_TOKENS_A_CALL = 4
# A larger batch is no faster for each token, and its activations leave the cache.
_MOST_BATCH_TOKENS = 2048


class Text(NamedTuple):
    ids: prompts.TokenIds
    types: prompts.TokenIds


def _check_inputs(model: Model) -> None:
    if "input_ids" not in [port.name for port in model.inputs] or model.states:
        raise BadInputError("it is not a text encoder")
    for port in model.inputs:
        if port.name not in _INPUTS or port.type not in _INTEGERS or len(port.shape) != 2:
            raise BadInputError(f"a tokenizer does not give its input '{port.name}'")
    if "tokenizer.json" not in model.files:
        raise BadInputError("it has no tokenizer; compile a folder that has tokenizer.json")


def _stated_length(files: Mapping[str, bytes], most: int) -> int:
    """As sentence-transformers reads it."""
    own = read_settings(files, "sentence_bert_config.json").get("max_seq_length")
    general = [
        read_settings(files, "tokenizer_config.json").get("model_max_length"),
        read_settings(files, "config.json").get("max_position_embeddings"),
    ]
    stated = [own] if own else general
    return min([most, *(each for each in stated if isinstance(each, int) and each > 0)])


class Encoder:
    def __init__(
        self, name: str, model: Model, sizes: Mapping[str, Sequence[range]], options: Options
    ) -> None:
        """`sizes` has the bounds of each input's axes. Raises BadInputError for other models."""
        _check_inputs(model)
        self._model = model
        self._pooling = find_pooling(model, options)
        self._rows, self._lengths = sizes["input_ids"]
        self._most_tokens = _stated_length(model.files, self._lengths[-1])
        self._truncates = options.truncate
        self._tokenizer = Tokenizer(
            model.files["tokenizer.json"], self._most_tokens if options.truncate else None
        )
        self._lowers = read_settings(model.files, "sentence_bert_config.json").get("do_lower_case")
        self._padding_id = read_settings(model.files, "config.json").get("pad_token_id") or 0
        self._has_mask = any(port.name == "attention_mask" for port in model.inputs)
        joins = model.has_independent_samples
        self._most_texts = min(options.max_batch, self._rows[-1]) if joins else 1
        self._may_pad = joins and self._ignores_padding()
        self._samples = metrics.BATCH_SAMPLES.labels(name)

    def tokenize(self, given: str | prompts.TokenIds) -> Text:
        text = self._tokenize(given) if isinstance(given, str) else self._take_ids(given)
        prompts.check_length(len(text.ids), self._most_tokens)
        if len(text.ids) == 0:
            raise bad_request("an input has no tokens", "input")
        if len(text.ids) < self._lengths[0] and not self._has_mask:
            raise bad_request(f"the model needs at least {self._lengths[0]} tokens", "input")
        return text

    def choose(self, waiting: Sequence[Text]) -> Sequence[int]:
        lengths = [len(text.ids) for text in waiting]
        chosen, longest = [0], max(lengths[0], self._lengths[0])
        for other in sorted(range(1, len(waiting)), key=lambda i: abs(lengths[i] - lengths[0])):
            length = max(longest, lengths[other])
            if len(chosen) == self._most_texts or (len(chosen) + 1) * length > _MOST_BATCH_TOKENS:
                break
            own = max(lengths[other], self._lengths[0])
            padding = len(chosen) * (length - longest) + length - own
            if padding <= (_TOKENS_A_CALL if self._may_pad else 0):
                chosen.append(other)
                longest = length
        return chosen

    def run(
        self, batch: Sequence[Text], runner: Runner, cancellation: Cancellation
    ) -> Sequence[Vectors]:
        vectors = self._embed(batch, max(len(text.ids) for text in batch), runner, cancellation)
        self._samples.observe(len(batch))
        return vectors

    def _tokenize(self, text: str) -> Text:
        if self._truncates:
            text = text[: prompts.MOST_CHARACTERS_A_TOKEN * self._most_tokens]
        prompts.check_plausible_length(text, self._most_tokens)
        tokens = self._tokenizer.encode(text.lower() if self._lowers else text)
        return Text(np.array(tokens.ids), np.array(tokens.type_ids))

    def _take_ids(self, ids: prompts.TokenIds) -> Text:
        prompts.check_length(len(ids), self._most_tokens)
        if self._tokenizer.spelling(int(ids.max())) is None:
            raise bad_request(f"token {ids.max()} is outside the model's vocabulary", "input")
        return Text(ids, np.zeros_like(ids))

    def _embed(
        self,
        texts: Sequence[Text],
        length: int,
        runner: Runner,
        cancellation: Cancellation | None = None,
    ) -> list[Vectors]:
        # A bundle may have been compiled for more rows, or longer ones.
        rows = [*texts, *[texts[0]] * (self._rows[0] - len(texts))]
        arrays = np.zeros((len(_INPUTS), len(rows), max(length, self._lengths[0])), np.int64)
        ids, mask, types, positions = arrays
        ids[:] = self._padding_id
        positions[:] = np.arange(positions.shape[1])
        for row, text in enumerate(rows):
            own = row, slice(len(text.ids))
            ids[own], mask[own], types[own] = text.ids, 1, text.types
        inputs: dict[str, object] = {
            port.name: arrays[_INPUTS.index(port.name)].astype(_INTEGERS[port.type], copy=False)
            for port in self._model.inputs
        }
        output = runner.run(inputs, cancellation=cancellation)[self._pooling.output]
        return [self._pooling.apply(output[row], len(text.ids)) for row, text in enumerate(texts)]

    def _ignores_padding(self) -> bool:
        """An attention mask is no promise of that: a convolution, for one, reads past it."""
        probe = [Text(np.array([2, 3, 4]), np.array([0, 0, 0]))]
        try:
            (alone,) = self._embed(probe, 3, self._model)
            (padded,) = self._embed(probe, min(8, self._most_tokens), self._model)
        except (BadInputError, ValueError):
            return False
        return self._has_mask and bool(np.abs(alone - padded).max() <= 1e-4 * np.abs(alone).max())
