"""Calls the command, for work that takes processes of its own.

The modules that only such work needs are imported when it begins. Importing them takes longer than
loading a small model.
"""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from ._errors import BadInputError, error_for
from ._types import PathLike

PROGRAM = str(Path(__file__).resolve().parent / "bin" / "ingot")


class Progress(NamedTuple):
    """How far `compile` or `train` has come."""

    task: str
    """"compile", which counts kernels, or "train" or "evaluate", which count training steps."""
    done: int
    total: int
    metrics: dict[str, float | None]
    """A step's epoch, loss and learning_rate, or an evaluation's loss, accuracy and auc."""


def scratch_folder(
    prefix: str = "ingot-", parent: Path | None = None
) -> AbstractContextManager[str]:
    import tempfile

    return tempfile.TemporaryDirectory(prefix=prefix, dir=parent)


def _word(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def listed(numbers: Iterable[Any]) -> str:
    return ",".join(str(float(each)) for each in numbers)


def flags_for(options: Mapping[str, object]) -> list[str]:
    """`batch_size=8` is `--batch-size=8`. A list repeats its flag, and a dict gives NAME=VALUE."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, Mapping):
            words += [f"{flag}={key}={_word(each)}" for key, each in value.items()]
        elif isinstance(value, list | tuple):
            words += [f"{flag}={_word(each)}" for each in value]
        elif value is not None and value is not False:
            words.append(f"{flag}={_word(value)}")
    return words


def _run(arguments: list[str], listen: Callable[[dict[str, Any]], None]) -> bytes:
    """Passes on the events of base/text/events.h, raises the error, and returns the output."""
    import subprocess
    import tempfile

    errors = []
    reader, writer = os.pipe()
    with (
        open(reader, "rb") as events,
        open(writer, "wb") as their_end,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
        subprocess.Popen(
            [PROGRAM, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            pass_fds=[writer],
            # The command stops, and saves its work, if this process dies.
            env=os.environ | {"INGOT_EVENTS_FD": str(writer), "INGOT_PARENT_PID": str(os.getpid())},
        ) as process,
    ):
        their_end.close()

        def follow(listener: Callable[[dict[str, Any]], None]) -> None:
            for line in events:
                # A process that is killed may leave half a line.
                if not (line.startswith(b'{"event"') and line.endswith(b"}\n")):
                    continue
                event = json.loads(line)
                if event["event"] == "error":
                    errors.append(event["message"])
                else:
                    listener(event)
            process.wait()

        try:
            follow(listen)
        except BaseException as interruption:
            # `train` saves its work before it stops, and its error says where.
            process.terminate()
            follow(lambda _: None)
            if isinstance(interruption, KeyboardInterrupt):
                interruption.args += tuple(errors)
            raise
        if process.returncode != 0:
            stderr.seek(0)
            crash = f"`ingot {arguments[0]}` ended with status {process.returncode}\n".encode()
            message = errors[0].encode() if errors else crash + stderr.read()
            raise error_for(process.returncode, message.strip())
        stdout.seek(0)
        return stdout.read()


def check_switches(subcommand: str, options: Mapping[str, object]) -> None:
    """The command cannot refuse these itself. False leaves a flag out, as in `shuffle=False`, and
    True leaves its value out, so that the next word would be taken for it."""
    switches = {name: value for name, value in options.items() if isinstance(value, bool)}
    if not switches:
        return
    known: dict[str, Any] = {}
    _run([subcommand, "--help"], known.update)
    for name, value in switches.items():
        flag = name.replace("_", "-")
        if flag in known["switches"]:
            continue
        if value and flag in known["names"]:
            raise BadInputError(f"{name}= takes a value, and not True")
        if not value and flag not in known["names"]:
            others = [each for each in known["switches"] if each not in ("help", "json")]
            raise BadInputError(
                f"{name}=False would have no effect, since `ingot.{subcommand}` has no option "
                f"{name}; those that take True or False are {', '.join(others).replace('-', '_')}"
            )


def log_note(note: str, subject: str | None = None) -> None:
    """A note on other weights says what was taken, which a user must see without asking."""
    import logging

    logging.getLogger("ingot").log(logging.WARNING if subject == "weights" else logging.INFO, note)


def call(
    subcommand: str,
    subject: PathLike,
    flags: Iterable[str],
    progress: Callable[[Progress], object] | None,
) -> dict[str, Any]:
    """Returns the command's report, logs its notes, gives its warnings and raises its error."""

    def listen(event: dict[str, Any]) -> None:
        kind = event["event"]
        if kind == "warning":
            # It points at the line that called `compile` or `train`.
            warnings.warn(event["message"], stacklevel=6)
        elif kind in ("note", "weights"):
            log_note(event["message"], kind)
        elif kind in ("progress", "evaluation") and progress:
            task = subcommand if kind == "progress" else "evaluate"
            progress(Progress(task, event["done"], event["total"], event.get("metrics", {})))

    path = os.fspath(subject)
    arguments = [subcommand, f"./{path}" if path.startswith("-") else path, "--json", *flags]
    # Under a launcher, only rank 0 reports.
    return json.loads(_run(arguments, listen) or b"{}")


def train(
    bundle: PathLike,
    data: PathLike | list[PathLike],
    *,
    progress: Callable[[Progress], object] | None = None,
    **options: object,
) -> dict[str, Any]:
    """Runs `ingot train` to its end, on all of the bundle's ranks, and returns its summary.

    Each option is a flag of that command: `epochs=3`, `checkpoint_dir="ckpt"`, `no_shuffle=True`.
    `progress` is called after each step and each evaluation. If it raises an exception, the run
    saves its work and stops.
    """
    check_switches("train", options)
    for name, given in ("data", data), ("eval_data", options.get("eval_data")):
        paths = given if isinstance(given, list | tuple) else [given]
        if given is not None and not all(isinstance(path, str | os.PathLike) for path in paths):
            raise BadInputError(
                f"{name} takes a path or a list of paths; save arrays with `numpy.savez`, or give "
                "them to a `Trainer`"
            )
    for name in ("mean", "std"):
        if isinstance(numbers := options.get(name), Iterable) and not isinstance(numbers, str):
            options[name] = listed(numbers)
    return call("train", bundle, flags_for({"data": data, **options}), progress)
