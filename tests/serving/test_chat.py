"""`ingot chat`, through the native command."""

import json
import os
import pty
import re
import signal
import subprocess
import sys

import ingot as api
import pytest

from tests.support.command import COMMAND, DEADLINE_SECONDS, Ingot
from tests.support.decoders import Decoder
from tests.support.vocabularies import folder_files


@pytest.fixture(scope="module")
def bundle(tmp_path_factory, shared_cache):
    ingot = Ingot(tmp_path_factory.mktemp("chat"))
    ingot.environment["INGOT_CACHE_DIR"] = str(shared_cache)
    folder = Decoder(layers=1, context=256).save(ingot.folder / "model", **folder_files())
    return ingot.compile(folder)


def start(bundle, *flags, python=sys.executable, **streams):
    environment = {"INGOT_PYTHON": python, "INGOT_THREADS": "1", "PYTHONUTF8": "1"}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    return subprocess.Popen([COMMAND, "chat", bundle, *flags], env=environment, **pipes)


def chat(bundle, *flags, lines="", status=0, **options):
    process = start(bundle, *flags, **options)
    output, errors = process.communicate(lines.encode(), timeout=DEADLINE_SECONDS)
    assert process.returncode == status, errors
    return output.decode(), errors.decode()


def test_a_prompt_gets_the_answer_of_the_generator(bundle):
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hello"}]
    [answer] = api.Generator(bundle).generate([messages], max_tokens=9, top_k=9, seed=3)
    flags = ["--system", "Be brief", "--max-tokens", "9", "--top-k", "9", "--seed", "3", "--json"]
    assert json.loads(chat(bundle, "--prompt", "Hello", *flags)[0]) == answer._asdict()


def test_each_line_is_a_turn_and_no_control_character_is_printed(bundle):
    generator, messages, expected = api.Generator(bundle), [], ""
    for line in "one", "two":
        messages.append({"role": "user", "content": line})
        [answer] = generator.generate([messages], max_tokens=40, temperature=9, seed=1)
        messages.append({"role": "assistant", "content": answer.text})
        expected += answer.text + "\n"
    flags = ["--max-tokens", "40", "--temperature", "9", "--seed", "1"]
    output, _ = chat(bundle, *flags, lines="one\n\ntwo\n")
    control = "[\x00-\x08\x0b-\x1f\x7f-\x9f]"
    assert re.search(control, expected) and not re.search(control, output)
    assert re.sub(r"\\x[0-9a-f]{2}", "", output) == re.sub(control, "", expected)


def test_a_long_conversation_forgets_its_oldest_turns(bundle):
    _, notes = chat(bundle, "--max-tokens", "2", lines=("word " * 12 + "\n") * 6)
    assert "forgets the oldest turns" in notes


def test_in_a_terminal_an_error_ends_only_the_turn_and_only_ctrl_d_leaves(bundle):
    ours, theirs = pty.openpty()
    process = start(bundle, "--max-tokens", "1", stdin=theirs)
    try:
        os.write(ours, b"a" * 300 + b"\n")
        assert b"context is 256 tokens" in process.stderr.readline()
        os.write(ours, b"hello\n")
        assert process.stdout.readline().startswith(b"> > ")
        assert process.stdout.read(2) == b"> "
        process.send_signal(signal.SIGINT)
        # Python misses a signal that comes just before a read, until that read returns.
        os.write(ours, b"\n\x04")
        assert process.wait(DEADLINE_SECONDS) == 0
        assert not process.stderr.read()
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--top-p", "2"], "--top-p is a number above 0"),
        (["--cache-memory", "1"], "--cache-memory is 1"),
        (["--max-tokens", "0"], "--max-tokens takes a whole number from 1"),
    ],
)
def test_errors_name_the_flag(bundle, flags, message):
    assert f"ingot: error: {message}" in chat(bundle, "--prompt", "a", *flags, status=2)[1]


def test_a_missing_python_or_extra_is_named(bundle, tmp_path):
    assert "needs Python" in chat(bundle, python=str(tmp_path / "none"), status=1)[1]
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    bare.chmod(0o755)
    assert "pip install 'ingot[generate]'" in chat(bundle, python=str(bare), status=1)[1]
    assert "--prompt" in chat("--help", python=str(bare))[0]
