"""Turns tokens into text as they come, at a constant cost for each."""

import codecs
import re
from collections.abc import Sequence, Set

from .tokenizer import Tokenizer

# A vocabulary has two ways to spell bytes that are only part of a character. SentencePiece writes
# <0xE2>. GPT-2's gives each byte a letter: its own if that is printable, or one from U+0100 on.
_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_UNPRINTABLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_BYTE_OF_LETTER = {chr(byte): byte for byte in range(256) if byte not in _UNPRINTABLE} | {
    chr(0x100 + number): byte for number, byte in enumerate(_UNPRINTABLE)
}


def _bytes_of(spelling: str) -> bytes | None:
    if match := _BYTE_TOKEN.fullmatch(spelling):
        return bytes.fromhex(match[1])
    if all(letter in _BYTE_OF_LETTER for letter in spelling):
        return bytes(_BYTE_OF_LETTER[letter] for letter in spelling)
    return None


class Detokenizer:
    """It gives whole characters only, and nothing for special tokens.

    A token's text can depend on the one before, as when the first word loses its space. So each is
    decoded after the last that had whole characters.
    """

    def __init__(self, tokenizer: Tokenizer, special: Set[int], prompt: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self._special = special
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._previous: list[int] = []
        self._previous_length = 0
        for token in prompt[-1:]:
            self._next_bytes(token)

    def add(self, token: int) -> str:
        return self._utf8.decode(self._next_bytes(token))

    def finish(self) -> str:
        """U+FFFD if the last character is incomplete."""
        return self._utf8.decode(b"", final=True)

    def _next_bytes(self, token: int) -> bytes:
        spelling = self._tokenizer.spelling(token)
        if spelling is None or token in self._special:
            return b""
        alone = self._tokenizer.decode([token])
        if "\ufffd" in alone and (partial := _bytes_of(spelling)):
            if not self._previous:
                self._follow(self._any_word())
            return partial
        text = self._tokenizer.decode([*self._previous, token])[self._previous_length :]
        self._previous, self._previous_length = [token], len(alone)
        return text.encode()

    def _follow(self, tokens: list[int]) -> None:
        self._previous, self._previous_length = tokens, len(self._tokenizer.decode(tokens))

    def _any_word(self) -> list[int]:
        """Stands for a part of a character, after which the text is no longer at its start."""
        return self._tokenizer.encode("a", add_special_tokens=False).ids
