"""What a client may give in place of a text, and a bound on the work of tokenizing it."""

import numpy as np
from numpy.typing import NDArray

from ..errors import too_long

TokenIds = NDArray[np.int64]
Messages = list[dict[str, str]]
Prompt = str | TokenIds | Messages

# Text has about four. A tokenizer takes far more memory than its input, so one that is plainly too
# long is refused unread.
MOST_CHARACTERS_A_TOKEN = 64


def check_plausible_length(prompt: Prompt, most_tokens: int) -> None:
    if isinstance(prompt, np.ndarray):
        return check_length(len(prompt), most_tokens)
    texts = [prompt] if isinstance(prompt, str) else [t for each in prompt for t in each.values()]
    size = sum(map(len, texts))
    if size > MOST_CHARACTERS_A_TOKEN * most_tokens:
        raise too_long(
            f"the input has {size} characters, far more than the model's context of {most_tokens} "
            "tokens can hold"
        )


def check_length(tokens: int, most_tokens: int) -> None:
    if tokens > most_tokens:
        raise too_long(f"the input has {tokens} tokens, and the model's context is {most_tokens}")
