"""The command line."""

import argparse
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .._errors import BadInputError

KEY_VARIABLE = "INGOT_API_KEY"
POOLINGS = ("mean", "cls", "max", "lasttoken", "weightedmean", "mean_sqrt_len_tokens")


@dataclass(frozen=True)
class Options:
    bundles: list[Path]
    host: str
    port: int
    api_key_file: Path | None
    tls_cert: Path | None
    tls_key: Path | None
    log_requests: bool
    json: bool
    threads: int
    device: str | None
    weights: Path | None
    max_batch: int
    max_sequences: int
    cache_memory: int | None
    speculation: int
    pooling: str | None
    no_normalize: bool
    truncate: bool
    max_queue: int
    max_body: int
    max_connections: int
    client_timeout: float
    drain_timeout: float

    def read_key(self) -> bytes | None:
        if self.api_key_file is not None:
            try:
                source, key = str(self.api_key_file), self.api_key_file.read_bytes()
            except OSError as error:
                raise BadInputError(f"cannot read {self.api_key_file}: {error.strerror}") from None
        elif os.environ.get(KEY_VARIABLE):
            source, key = KEY_VARIABLE, os.fsencode(os.environ[KEY_VARIABLE])
        else:
            return None
        if not re.fullmatch(rb"[!-~]+", key.strip()):
            raise BadInputError(f"{source} must hold a key: one word of printable ASCII")
        return key.strip()


def _whole(least: int, most: int = 2**20) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f"expected a whole number from {least} to {most}, got '{text}'"
            )
        return int(text)

    return parse


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)(?:([KMGT])(?:I?B)?)?", text.upper())
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if size == 0:
        raise argparse.ArgumentTypeError(f"expected a size such as 512M or 4G, got '{text}'")
    return size


def _duration(text: str) -> float:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)(ms|s|m|h)", text)
    seconds = float(match[1]) * {"ms": 1e-3, "s": 1, "m": 60, "h": 3600}[match[2]] if match else 0
    if seconds == 0:
        raise argparse.ArgumentTypeError(f"expected a duration such as 500ms or 30s, got '{text}'")
    return seconds


def _add_network_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("network").add_argument
    add("--host", default="127.0.0.1", help="any but a loopback address needs a key (%(default)s)")
    add("--port", type=_whole(0, 65535), default=8000, help="0 takes a free one (%(default)s)")
    add(
        "--api-key-file",
        type=Path,
        metavar="FILE",
        help=f"holds the key that clients must send; the default is ${KEY_VARIABLE}",
    )
    add("--tls-cert", type=Path, metavar="FILE", help="serve HTTPS with this certificate chain")
    add("--tls-key", type=Path, metavar="FILE", help="the certificate's private key")
    add("--log-requests", action="store_true", help="log each request's path, status and time")
    add("--json", action="store_true", help="announce the address and the models as one object")


def _add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("models").add_argument
    add("--threads", type=_whole(1, 1024), default=0, metavar="N", help="for each call of a model")
    add("--device", metavar="N|cpu", help="a GPU's number, or the CPU")
    add("--weights", type=Path, metavar="PATH", help="other weights, if there is one bundle")
    add(
        "--max-batch",
        type=_whole(1),
        default=32,
        metavar="N",
        help="the most samples that waiting requests are joined into (%(default)s)",
    )
    add(
        "--max-sequences",
        type=_whole(1),
        default=32,
        metavar="N",
        help="the most sequences that generate at once, or that keep states (%(default)s)",
    )
    add("--cache-memory", type=_size, metavar="SIZE", help="for each decoder's KV cache")
    add(
        "--speculation",
        type=_whole(0),
        default=0,
        metavar="N",
        help="how many tokens to draft from repeated text (%(default)s)",
    )
    add("--pooling", choices=POOLINGS, help="for an encoder whose folder does not say how to pool")
    add("--no-normalize", action="store_true", help="do not scale those embeddings to length 1")
    add("--truncate", action="store_true", help="embed the start of a text that is too long")


def _add_limit_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("limits")
    for flag, kind, default, metavar, meaning in (
        ("--max-queue", _whole(1), "256", "N", "unfinished requests of one model"),
        ("--max-body", _size, "64M", "SIZE", "a request's body, before and after decompression"),
        ("--max-connections", _whole(1), "2048", "N", "open connections"),
        ("--client-timeout", _duration, "30s", "TIME", "how long a client may stall"),
        ("--drain-timeout", _duration, "30s", "TIME", "how long requests may run after SIGTERM"),
    ):
        help_text = f"{meaning} (%(default)s)"
        group.add_argument(flag, type=kind, default=default, metavar=metavar, help=help_text)


def parse_options(arguments: list[str]) -> Options:
    parser = argparse.ArgumentParser(
        prog="ingot serve",
        usage="%(prog)s BUNDLE... [OPTIONS]",
        description="Serves bundles over OpenAI's API and the Open Inference Protocol.",
        epilog="example: ingot serve smollm2.ingot minilm.ingot --port 8000",
        allow_abbrev=False,
    )
    parser.add_argument(
        "bundles", nargs="+", type=Path, metavar="BUNDLE", help="its stem is the model's name"
    )
    _add_network_flags(parser)
    _add_model_flags(parser)
    _add_limit_flags(parser)
    options = Options(**vars(parser.parse_intermixed_args(arguments)))

    names = [bundle.stem for bundle in options.bundles]
    if repeated := [name for name in names if names.count(name) > 1]:
        parser.error(f"two bundles have the name '{repeated[0]}'; rename one")
    if options.weights is not None and len(names) > 1:
        parser.error("--weights needs exactly one bundle")
    if (options.tls_cert is None) != (options.tls_key is None):
        parser.error("--tls-cert and --tls-key need each other")
    if options.no_normalize and options.pooling is None:
        parser.error("--no-normalize needs --pooling")
    return options
