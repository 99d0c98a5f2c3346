"""A tokenizer.json, run by Hugging Face's `tokenizers`.

That library changed its interface in release 1.0, and transformers still requires an older one.
Ingot has to install beside transformers, so this module speaks to both.
"""

from collections.abc import Sequence
from typing import Any

from .._errors import BadInputError


class Tokenizer:
    """Threads may share it. It never pads, and truncates only to `max_length`."""

    def __init__(self, source: bytes, max_length: int | None = None) -> None:
        import tokenizers

        self._is_compiled = hasattr(tokenizers.Tokenizer, "compile")
        try:
            self._library = tokenizers.Tokenizer.from_str(source.decode())
            if self._is_compiled:
                self._library.padding = None
                self._library.truncation = max_length and tokenizers.Truncation(max_length)
                self._library = self._library.compile()
            else:
                self._library.no_padding()
                self._library.no_truncation()
                if max_length:
                    self._library.enable_truncation(max_length)
        except Exception as error:  # The library has no narrower kind.
            raise BadInputError(f"the bundle's tokenizer.json is not usable: {error}") from error

    def added_tokens(self) -> dict[int, Any]:
        """The library's AddedToken, by id."""
        library = self._library
        return library.added_tokens if self._is_compiled else library.get_added_tokens_decoder()

    def encode(self, text: str, add_special_tokens: bool = True) -> Any:
        """The library's Encoding. Other threads run meanwhile, which its `encode` would prevent."""
        try:
            return self._library.encode_batch([text], add_special_tokens=add_special_tokens)[0]
        except Exception as error:
            raise BadInputError(f"the model's tokenizer refuses the text: {error}") from error

    def decode(self, tokens: Sequence[int]) -> str:
        return self._library.decode(tokens, skip_special_tokens=False)

    def spelling(self, token: int) -> str | None:
        """As in the vocabulary, such as "Ġthe". A model may have more tokens than its tokenizer."""
        return self._library.id_to_token(token)

    def find(self, spelling: str) -> int | None:
        return self._library.token_to_id(spelling)
