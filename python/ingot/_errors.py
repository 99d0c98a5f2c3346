"""An exception for each exit status of the command."""

import sys


class Error(Exception):
    """Its text is what the command would print, with Python's names for the options."""


class FailedError(Error, RuntimeError):
    """The request was sound, and the work failed: memory ran out, or a loss became NaN."""


class BadInputError(Error, ValueError):
    """An argument, a file or a tensor is wrong."""


class DeadlineError(Error, TimeoutError):
    """A peer was lost, a deadline passed or a call was cancelled.

    The same call may succeed later.
    """


class QueueFullError(Error):
    """A generator has as many requests as `max_waiting` allows. A later one may succeed."""


def missing_extra(user: str, package: str | None, extra: str) -> Error:
    return FailedError(
        f"{user} needs the package {package}, which {sys.executable} lacks; install Ingot's extra "
        f"with `pip install 'ingot[{extra}]'`, or that package by itself"
    )


def exit_status(error: Error) -> int:
    return {BadInputError: 2, DeadlineError: 3}.get(type(error), 1)


def error_for(status: int, message: bytes) -> Error:
    kind = {2: BadInputError, 3: DeadlineError}.get(status, FailedError)
    return kind(message.decode(errors="replace"))
