"""`ingot chat`: a conversation in the terminal."""

import argparse
import contextlib
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

from .._errors import BadInputError
from .._terminal import printable, report
from .generator import Generator
from .prompts import Message
from .sampling import Settings
from .settings import chat_template

_EXAMPLES = """Example:
  ingot chat model.ingot
  ingot chat model.ingot --prompt 'Name three rivers.' --temperature 0"""

_SETTINGS = {
    "max_tokens": (int, "N", "The most tokens in an answer. Default: as the context allows"),
    "temperature": (float, "X", "0 is greedy. Default: as generation_config.json says, or else 0"),
    "top_k": (int, "N", "Draw from the N likeliest tokens"),
    "top_p": (float, "P", "Draw from the likeliest tokens that together have this probability"),
    "presence_penalty": (float, "X", "Subtract this from the logits of the answer's tokens"),
    "frequency_penalty": (float, "X", "Likewise, once for each time that the answer has them"),
    "repetition_penalty": (float, "X", "Divide the logits of all earlier tokens by this"),
    "seed": (int, "N", "Make the draws repeatable"),
}
_OPTIONS = {
    "threads": (int, "N", "Default: INGOT_THREADS, or else all that the process may use"),
    "device": (str, "DEVICE", "cpu, or a GPU's number. Default: INGOT_DEVICE, or else the best"),
    "cache_memory": (str, "SIZE", "For the KV cache, such as 512M"),
    "speculation": (int, "N", "Guess up to N tokens ahead, from the text so far"),
}


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ingot chat",
        description="Talk to a language model. Each line is a turn. Ctrl-C stops an answer, and "
        "Ctrl-D leaves.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("bundle", metavar="BUNDLE", help="A file from `ingot compile FOLDER`")
    parser.add_argument("--prompt", metavar="TEXT", help="Answer only this")
    parser.add_argument("--system", metavar="TEXT", help="The system message")
    parser.add_argument(
        "--stop", metavar="TEXT", action="append", help="End an answer at this text"
    )
    for name, (kind, form, summary) in (_SETTINGS | _OPTIONS).items():
        parser.add_argument(_flag(name), type=kind, metavar=form, help=summary)
    parser.add_argument("--json", action="store_true", help="Print one JSON object, for --prompt")
    flags = parser.parse_args(arguments)
    if flags.json and flags.prompt is None:
        parser.error("--json needs --prompt")
    return flags


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@contextlib.contextmanager
def _naming_flags() -> Iterator[None]:
    """The library's errors name Python's keywords."""
    names = "|".join(_SETTINGS | _OPTIONS)
    try:
        yield
    except BadInputError as error:
        keyword = rf"^({names})(?= (?:is|takes) )|\b({names})="
        raise BadInputError(re.sub(keyword, lambda m: _flag(m[1] or m[2]), str(error))) from None


class Conversation:
    def __init__(self, generator: Generator, system: str | None, settings: Settings) -> None:
        self._generator = generator
        self._settings = settings
        self._system = [] if system is None else [{"role": "system", "content": system}]
        self._turns: list[Message] = []
        self._has_template = chat_template(generator.model.files) is not None
        if not self._has_template:
            if system is not None:
                raise BadInputError("--system needs a chat template, and the model has none")
            report("note", "the model has no chat template, so it continues each text by itself")

    def prompt_for(self, text: str) -> list[int]:
        """It forgets the oldest turns until the answer has an eighth of the context."""
        if not self._has_template:
            return self._generator.encode(text)
        for start in range(0, len(self._turns) + 1, 2):
            messages = [*self._system, *self._turns[start:], {"role": "user", "content": text}]
            tokens = self._generator.encode(messages)
            if len(tokens) <= self._generator.context * 7 // 8:
                break
        if start > 0 and len(tokens) < self._generator.context:
            report("note", "the context is nearly full, so the model forgets the oldest turns")
            del self._turns[:start]
        return tokens

    def answer(self, text: str) -> None:
        """Prints the answer as it comes. The history keeps what there is of an interrupted one."""
        pieces = self._generator.stream(self.prompt_for(text), **self._settings)
        answer = ""
        try:
            for piece in pieces:
                answer += piece
                print(printable(piece), end="", flush=True)
        finally:
            del pieces  # This cancels the request.
            self._turns += [{"role": "user", "content": text}]
            self._turns += [{"role": "assistant", "content": answer}]
            print(flush=True)
        if piece.finish_reason == "length" and self._settings.get("max_tokens") is None:
            report("note", f"the context of {self._generator.context} tokens is full")


def _converse_in_terminal(conversation: Conversation) -> None:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  # It gives `input` editing and a history.

    while True:
        try:
            line = input("> ")
        except EOFError:
            return print()
        except KeyboardInterrupt:
            print()
            continue
        try:
            with _naming_flags(), contextlib.suppress(KeyboardInterrupt):
                if line.strip():
                    conversation.answer(line)
        except BadInputError as error:
            report("error", error)


def _given(flags: argparse.Namespace, names: list[str]) -> Any:
    return {name: value for name in names if (value := getattr(flags, name)) is not None}


def main(arguments: list[str]) -> int:
    flags = _parse(arguments)
    settings = _given(flags, [*_SETTINGS, "stop"])
    with (
        _naming_flags(),
        Generator(flags.bundle, max_sequences=1, **_given(flags, [*_OPTIONS])) as generator,
    ):
        generator.encode("")  # It fails now, and not after the first turn, if there can be no text.
        conversation = Conversation(generator, flags.system, settings)
        if flags.json:
            [answer] = generator.generate([conversation.prompt_for(flags.prompt)], **settings)
            print(json.dumps(answer._asdict()))
        elif flags.prompt is not None:
            conversation.answer(flags.prompt)
        elif sys.stdin.isatty():
            _converse_in_terminal(conversation)
        else:
            for line in filter(str.strip, sys.stdin):
                conversation.answer(line.rstrip("\r\n"))
    return 0
