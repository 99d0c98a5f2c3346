"""Turns texts and conversations into token ids, so that users' text cannot forge a special token.

A template may build a special token from pieces, as in `'<|' + role + '|>'`, and may cut or join
what users wrote. So no search of their text could tell what will become one. Instead:

1. The prompt is encoded as transformers encodes it.
2. It is rendered again, with a mask on each of the users' characters that could start or end a
   special token. The special tokens in that text are the template's own.
3. If both have the same special tokens, the first result stands.
4. Otherwise the second text is encoded, by a copy of the tokenizer whose special tokens have secret
   spellings. Only the template's own are respelled, so the others are ordinary text to it.
"""

import functools
import json
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._errors import BadInputError
from . import settings
from .tokenizer import Tokenizer

if TYPE_CHECKING:
    from .template import Template

# A template may make a special token of these roles, and of those that it names itself.
_ROLES = {"system", "developer", "user", "assistant", "tool", "function"}

# Surrogates make the masks, since no valid text has one. The last stands for no character at all.
_MASKS = range(0xD800, 0xDFFF)
_GAP = "\udfff"


class Encoder:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self.tokenizer = Tokenizer(files["tokenizer.json"])
        flagged = {each.content for each in self.tokenizer.added_tokens().values() if each.special}
        self._special = {
            spelling: token
            for spelling in flagged | settings.declared_special_tokens(files)
            if (token := self.tokenizer.find(spelling)) is not None
        }
        self.special_tokens = frozenset(self._special.values())
        ends = {character for each in self._special for character in (each[0], each[-1])}
        self._masks = dict(zip(map(ord, ends), _MASKS, strict=False))
        self._unmasks = {mask: end for end, mask in self._masks.items()} | {ord(_GAP): None}
        self._secret = os.urandom(16).hex()

    def encode_text(self, text: str) -> list[int]:
        """With the tokens that the tokenizer puts around any text, such as a beginning."""
        tokens = self.tokenizer.encode(text).ids
        if self._special_among(tokens, text) == self._special_among(self.tokenizer.encode("").ids):
            return tokens
        return self._secret_tokenizer.encode(text).ids

    def encode_messages(self, messages: list[dict[str, Any]]) -> list[int]:
        text = self._template.render(messages)
        tokens = self.tokenizer.encode(text, add_special_tokens=False).ids
        masked = self._template.render([self._mask_message(message) for message in messages])
        own = [self._special[spelling] for spelling in self._pattern.findall(masked)]
        if self._special_among(tokens, text) == own:
            return tokens
        respelled = self._pattern.sub(lambda match: self._respell(match[0]), masked)
        text = respelled.translate(self._unmasks)
        return self._secret_tokenizer.encode(text, add_special_tokens=False).ids

    def _special_among(self, tokens: list[int], text: str = "") -> list[int]:
        """The token for unknown characters counts only if `text` spells it out."""
        special = self.special_tokens
        if self._unknown is not None and self._unknown not in text:
            special -= {self._special[self._unknown]}
        return [token for token in tokens if token in special]

    def _mask_message(self, message: dict[str, Any]) -> dict[str, Any]:
        role = message["role"]
        if role not in _ROLES and not self._template.quotes(role):
            role = _GAP + self._mask(role)
        return self._mask(message) | {"role": role}

    def _mask(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                name if name.isidentifier() else self._mask(name): self._mask(each)
                for name, each in value.items()
            }
        if isinstance(value, list):
            return [self._mask(each) for each in value]
        return value.translate(self._masks) if isinstance(value, str) else value

    def _respell(self, spelling: str) -> str:
        return (
            f"<{self._secret}:{self._special[spelling]}>" if spelling in self._special else spelling
        )

    @functools.cached_property
    def _unknown(self) -> str | None:
        """The special token that the tokenizer gives for a character that it lacks, if any."""
        try:
            tokens = self.tokenizer.encode("\U00013000", add_special_tokens=False).ids
        except BadInputError:
            return None
        return next((each for each, token in self._special.items() if token in tokens), None)

    @functools.cached_property
    def _pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self._special, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    @functools.cached_property
    def _template(self) -> "Template":
        from .template import Template

        source = settings.chat_template(self._files)
        if source is None:
            raise BadInputError("the model has no chat template, so a prompt cannot be messages")
        return Template(source, self._files)

    @functools.cached_property
    def _secret_tokenizer(self) -> Tokenizer:
        """The vocabulary is respelled too, since some models look whole words up in it."""
        spec = settings.read_settings(self._files, "tokenizer.json")
        added = {each["content"]: each for each in spec.setdefault("added_tokens", [])}
        for spelling, token in self._special.items():
            if spelling not in added:
                spec["added_tokens"].append({"id": token, "lstrip": False, "rstrip": False})
            added.get(spelling, spec["added_tokens"][-1]).update(
                content=self._respell(spelling), special=True, normalized=False, single_word=False
            )
        self._respell_vocabulary(spec["model"])
        return Tokenizer(json.dumps(spec).encode())

    def _respell_vocabulary(self, model: dict[str, Any]) -> None:
        if isinstance(model["vocab"], dict):
            model["vocab"] = {self._respell(each): id for each, id in model["vocab"].items()}
        else:
            model["vocab"] = [[self._respell(each), score] for each, score in model["vocab"]]
        if model.get("unk_token"):
            model["unk_token"] = self._respell(model["unk_token"])
        if "merges" in model:
            pairs = (each.split(" ") if isinstance(each, str) else each for each in model["merges"])
            model["merges"] = [
                pair for pair in pairs if self._special.keys().isdisjoint([*pair, "".join(pair)])
            ]
