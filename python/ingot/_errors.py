"""An exception for each exit status of the command."""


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


def error_for(status: int, message: bytes) -> Error:
    kind = {2: BadInputError, 3: DeadlineError}.get(status, FailedError)
    return kind(message.decode(errors="replace"))
