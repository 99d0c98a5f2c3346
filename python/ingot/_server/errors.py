"""The error that ends a request."""

import reprlib

from .._errors import BadInputError, DeadlineError, Error


class RequestError(Exception):
    """`code` and `param` are as in OpenAI's errors: the kind of fault, and its field."""

    def __init__(
        self, status: int, message: str, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(status, message, code, param)
        self.status = status
        self.message = message
        self.code = code
        self.param = param

    def __str__(self) -> str:
        return self.message


def bad_request(message: str, param: str | None = None) -> RequestError:
    return RequestError(400, message, None, param)


def overloaded(message: str) -> RequestError:
    return RequestError(429, f"{message}; try again later", "rate_limit_exceeded")


def too_long(message: str) -> RequestError:
    return RequestError(400, message, "context_length_exceeded")


def from_ingot(error: Error) -> RequestError:
    statuses: dict[type[Error], int] = {BadInputError: 400, DeadlineError: 503}
    return RequestError(statuses.get(type(error), 500), str(error))


_short = reprlib.Repr()
_short.maxstring = 100
_short.maxlevel = 2


def quoted(value: object) -> str:
    """What a client has sent, at a length that suits a message."""
    return _short.repr(value)
