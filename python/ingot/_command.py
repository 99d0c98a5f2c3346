"""Calls the command, for work that takes processes of its own."""

import json
import logging
import os
import re
import subprocess
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ._errors import BadInputError, error_for
from ._types import PathLike

PROGRAM = str(Path(__file__).resolve().parent / "bin" / "ingot")


def _word(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def listed(numbers: Iterable[Any]) -> str:
    return ",".join(str(float(each)) for each in numbers)


def flags_for(options: Mapping[str, object]) -> list[str]:
    """`batch_size=8` is `--batch-size=8`. A list repeats its flag, and a dict gives NAME=VALUE."""
    words = []
    for name, value in options.items():
        flag = _flag(name)
        if value is True:
            words.append(flag)
        elif isinstance(value, Mapping):
            words += [f"{flag}={key}={_word(each)}" for key, each in value.items()]
        elif isinstance(value, list | tuple):
            words += [f"{flag}={_word(each)}" for each in value]
        elif value is not None and value is not False:
            words.append(f"{flag}={_word(value)}")
    return words


def _run(words: list[str]) -> subprocess.CompletedProcess[bytes]:
    pipe = subprocess.PIPE
    # The command stops, and saves its work, if this process dies.
    environment = os.environ | {"INGOT_PARENT_PID": str(os.getpid())}
    with subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=environment
    ) as process:
        try:
            stdout, stderr = process.communicate()
        except BaseException as interruption:
            # On Ctrl-C, `subprocess.run` would kill `train` as it saves its work.
            process.terminate()
            last_words = process.communicate()[1].partition(b"ingot: error: ")[2].strip()
            if last_words and isinstance(interruption, KeyboardInterrupt):
                # They say where that work is.
                interruption.args += (last_words.decode(errors="replace"),)
            raise
    return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)


def check_switches(subcommand: str, options: Mapping[str, object]) -> None:
    """False leaves a flag out, so the command cannot refuse one that it lacks: `shuffle=False`."""
    unset = [name for name, value in options.items() if value is False]
    if not unset:
        return
    known = re.findall(r"--[\w-]+", _run([PROGRAM, subcommand, "--help"]).stdout.decode())
    for name in unset:
        if _flag(name) not in known:
            raise BadInputError(
                f"{name}=False would have no effect, since `ingot {subcommand}` has no flag "
                f"{_flag(name)}; see `ingot {subcommand} --help`"
            )


def log_note(note: str, weights: object) -> None:
    """A note on the named `weights` says what was taken, which a user must see without asking."""
    is_on_weights = weights is not None and f"'{_word(weights)}'" in note
    logging.getLogger("ingot").log(logging.WARNING if is_on_weights else logging.INFO, note)


def call(
    subcommand: str, subject: PathLike, flags: Iterable[str], weights: object = None
) -> dict[str, Any]:
    """Returns the command's report, logs its notes, gives its warnings and raises its error."""
    path = os.fspath(subject)
    words = [PROGRAM, subcommand, f"./{path}" if path.startswith("-") else path, "--json", *flags]
    result = _run(words)
    # A name may hold these words too, but never at the start of a line.
    before, _, error = (b"\n" + result.stderr).partition(b"\ningot: error: ")
    for line in before.decode(errors="replace").splitlines():
        if line.startswith("ingot: warning: "):
            warnings.warn(line.removeprefix("ingot: warning: "), stacklevel=3)
        elif line.startswith("ingot: note: "):
            log_note(line.removeprefix("ingot: note: "), weights)
    if result.returncode != 0:
        silent = b"`ingot %s` ended with status %d" % (subcommand.encode(), result.returncode)
        raise error_for(result.returncode, (error or silent + before).strip())
    # Under a launcher, only rank 0 reports.
    return json.loads(result.stdout or b"{}")


def train(bundle: PathLike, data: PathLike | list[PathLike], **options: object) -> dict[str, Any]:
    """Runs `ingot train` to its end, on all of the bundle's ranks, and returns its summary.

    Each option is a flag of that command: `epochs=3`, `checkpoint_dir="ckpt"`, `no_shuffle=True`.
    """
    check_switches("train", options)
    for name in ("mean", "std"):
        if isinstance(numbers := options.get(name), Iterable) and not isinstance(numbers, str):
            options[name] = listed(numbers)
    return call("train", bundle, flags_for({"data": data, **options}), options.get("weights"))
