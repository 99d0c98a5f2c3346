"""The model's chat template, rendered as transformers renders it. It is the model's code, so it
runs in Jinja's sandbox."""

import json
import time
from collections.abc import Mapping
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.sandbox

from .._errors import BadInputError
from .settings import named_tokens


class _GenerationTag(jinja2.ext.Extension):
    """`{% generation %}` marks the assistant's words for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Any) -> Any:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


class Template:
    def __init__(self, source: str, files: Mapping[str, bytes]) -> None:
        self._source = source
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True,
            lstrip_blocks=True,
            extensions=[_GenerationTag, jinja2.ext.loopcontrols],
        )
        environment.filters["tojson"] = _to_json
        environment.globals |= named_tokens(files)
        environment.globals |= {"raise_exception": _raise_exception, "strftime_now": time.strftime}
        try:
            self._template = environment.from_string(source)
        except jinja2.TemplateError as error:
            raise BadInputError(f"the model's chat template is not valid: {error}") from error

    def quotes(self, word: str) -> bool:
        """Whether it has the word as a string by itself, as in `role == 'observation'`."""
        return word.isidentifier() and any(mark + word + mark in self._source for mark in "'\"")

    def render(self, messages: list[dict[str, Any]]) -> str:
        """The conversation, up to where the assistant's next answer starts."""
        try:
            return self._template.render(
                messages=messages, add_generation_prompt=True, tools=None, documents=None
            )
        except Exception as error:  # A template may fail in any way that Python can.
            raise BadInputError(
                f"the model's chat template refuses the messages: {error}"
            ) from error
