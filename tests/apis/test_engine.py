"""`ingot.Generator` and the C API on token ids, which need no tokenizer."""

import concurrent.futures
import gc
import os
import queue
import signal
import sys
import threading
from pathlib import Path

import ingot as api
import numpy as np
import pytest

from tests.support.c_program import PREFIX, output_of
from tests.support.command import DEADLINE_SECONDS, Ingot
from tests.support.decoders import Decoder
from tests.support.graph import Graph

DECODER = Decoder(context=65536)
ENDLESS = {"ignore_eos": True, "temperature": 1}


def compiled(folders, cache, decoder, *flags):
    ingot = Ingot(folders.mktemp("engine"))
    ingot.environment["INGOT_CACHE_DIR"] = str(cache)
    return ingot.compile(decoder.save(ingot.folder / "model"), *flags)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory, shared_cache):
    return compiled(tmp_path_factory, shared_cache, DECODER)


@pytest.fixture
def generator(bundle):
    with api.Generator(bundle, threads=1) as generator:
        yield generator


def prompt(length, seed=0):
    return np.random.default_rng(seed).integers(3, 290, length).tolist()


def tokens_of(answers):
    return [answer.tokens for answer in answers]


def test_greedy_tokens_are_the_references(bundle, generator):
    prompts = [prompt(length, length) for length in (1, 7, 130)]
    expected = [DECODER.greedy(each, 12) for each in prompts]
    answers = generator.generate(prompts, max_tokens=12, ignore_eos=True)
    assert answers == [("", tokens, "length") for tokens in expected]
    assert (generator.context, generator.vocabulary) == (65536, 300)
    assert generator.model.generates and b"eos_token_id" in generator.model.files["config.json"]

    printed = output_of(PREFIX / "examples/generate", bundle, 12, *prompts[1])
    assert [int(token) for token in printed.split()] == expected[1]


def test_an_end_token_or_a_stop_token_is_the_last(generator):
    settings = {"temperature": 9, "seed": 0, "max_tokens": 3000}
    [all_] = tokens_of(generator.generate([[5]], ignore_eos=True, **settings))
    end = all_.index(DECODER.end_token) + 1
    assert generator.generate([[5]], **settings) == [("", all_[:end], "stop")]
    assert generator.generate([[5]], stop=[all_[0]], **settings) == [("", all_[:1], "stop")]


@pytest.mark.parametrize("temperature", [0, 0.3])
def test_nothing_else_that_is_served_changes_an_answer(bundle, temperature):
    prompts = [prompt(140) + prompt(3 + 9 * i, i) for i in range(6)]
    settings = {"max_tokens": 150, "temperature": temperature, "seed": 7, "ignore_eos": True}
    alone = [api.Generator(bundle, 1).generate([each], **settings)[0] for each in prompts]
    crowded = api.Generator(bundle, 2, "400K", chunk_tokens=50, speculation=4)
    assert crowded.generate(prompts, **settings) == alone
    statistics = crowded.statistics()
    assert statistics.preemptions and statistics.cached_tokens >= 5 * 128
    assert statistics.accepted_tokens or temperature
    assert statistics[:2] == (0, 0) and statistics.used_blocks == 0
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        assert (
            list(pool.map(lambda each: crowded.generate([each], **settings)[0], prompts)) == alone
        )


def test_without_a_seed_each_prompt_draws_its_own(generator):
    first, second = generator.generate([[5], [5]], max_tokens=30, **ENDLESS)
    assert first != second


def test_nan_fails_one_request_and_spoils_no_block(tmp_path_factory, shared_cache):
    decoder = Decoder(context=65536)
    # No logit overflows, but this token's row does when it is normalised.
    decoder.weights["embeddings"][:, 0] = 0
    for name in "0.out", "0.down", "1.out", "1.down":
        decoder.weights[name][:, 0] = 0
    decoder.weights["embeddings"][299] = 0
    decoder.weights["embeddings"][299, 0] = 1
    decoder.weights["0.v"][0] = 3e38
    generator = api.Generator(compiled(tmp_path_factory, shared_cache, decoder), threads=1)
    sound = prompt(9)
    for _ in range(2):
        requests = [generator.submit(p, max_tokens=3, ignore_eos=True) for p in ([299] * 40, sound)]
        requests[1].wait(3)
        assert requests[1].read().tokens == decoder.greedy(sound, 3)
        with pytest.raises(api.FailedError, match="position 40 are NaN"):
            requests[0].read()
        assert tokens_of(generator.generate([sound], max_tokens=3)) == [decoder.greedy(sound, 3)]


def test_a_full_queue_refuses_and_leaving_makes_room(bundle):
    generator = api.Generator(bundle, 1, max_sequences=1, max_waiting=1)
    pieces, waiting = generator.stream([5], **ENDLESS), generator.submit([6], **ENDLESS)
    assert next(pieces).tokens
    assert generator.statistics()[:2] == (1, 1)
    with pytest.raises(api.QueueFullError):
        generator.submit([7])
    waiting.cancel()
    assert waiting.read() == ("", [], "cancelled")
    del pieces
    generator.submit([8], **ENDLESS)
    assert len(generator.generate([[5], [6]], max_tokens=2)) == 2
    assert generator.statistics().used_blocks == 0


def test_notify_tells_of_all_news_and_closing_ends_the_threads(bundle):
    threads = set(threading.enumerate())
    generator, news = api.Generator(bundle, 1), queue.SimpleQueue()
    request = generator.submit(prompt(200), lambda: news.put(1), max_tokens=50, **ENDLESS)
    while news.get(timeout=DEADLINE_SECONDS) and not request.read().finish_reason:
        pass
    assert (request.prompt_tokens, request.cached_tokens, request.generated_tokens) == (200, 0, 50)

    [notifier] = set(threading.enumerate()) - threads
    again = generator.submit(prompt(200), **ENDLESS)
    again.wait()
    generator.close()
    assert again.read().finish_reason == "cancelled" and again.cached_tokens == 192
    with pytest.raises(api.BadInputError, match="closed"):
        generator.submit([5])
    notifier.join(DEADLINE_SECONDS)
    assert not notifier.is_alive()


def test_the_cache_is_resident_only_where_it_is_used(bundle):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    gc.collect()
    before = resident()
    generator = api.Generator(bundle, 1, cache_memory=2**29)
    generator.generate([prompt(100)], max_tokens=2)
    assert resident() - before < 2**26


def test_ctrl_c_cancels_the_prompts_of_the_call(generator):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        generator.generate([[5]] * 40, **ENDLESS)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    assert generator.statistics()[:2] == (0, 0)


def test_a_forked_child_generates_and_a_busy_interpreter_exits(bundle):
    script = f"""
import ingot, os, threading
generator = ingot.Generator({str(bundle)!r}, 2)
busy = generator.submit([5], lambda: None, ignore_eos=True)
expected = generator.generate([[6]], max_tokens=5)
if os.fork() == 0:
    assert generator.generate([[6]], max_tokens=5) == expected
    try:
        busy.read()
    except ingot.BadInputError as error:
        print(error)
else:
    assert os.wait()[1] == 0
    threading.Thread(target=busy.wait, args=[2**40], daemon=True).start()
"""
    assert "make another after the fork" in output_of(sys.executable, "-c", script)


def test_ranks_generate_until_one_is_lost(tmp_path_factory, shared_cache):
    generator = api.Generator(compiled(tmp_path_factory, shared_cache, DECODER, "--devices", "2"))
    answers = generator.generate([prompt(9), prompt(70)], max_tokens=6, ignore_eos=True)
    assert tokens_of(answers) == [DECODER.greedy(prompt(length), 6) for length in (9, 70)]
    pieces = generator.stream([5], **ENDLESS)
    next(pieces)
    os.kill(generator.model.process_ids[1], signal.SIGKILL)
    for attempt in lambda: list(pieces), lambda: generator.generate([[5]]):
        with pytest.raises(api.DeadlineError, match="rank 1"):
            attempt()


@pytest.mark.parametrize(
    ("tokens", "settings", "message"),
    [
        ([], {}, "has no tokens"),
        ([5] * 65536, {}, "has 65536 tokens, and the model's context is 65536"),
        ([2**70], {}, "outside the model's vocabulary of 300"),
        ([1.0], {}, "whole numbers"),
        (b"ab", {}, "not bytes"),
        ("text", {}, "has no tokenizer"),
        ([5], {"stop": "text"}, "has no tokenizer"),
        ([5], {"stop": [""]}, "not empty"),
        ([5], {"temperature": -1}, "temperature is a number from 0 up, not -1"),
        ([5], {"top_p": float("nan")}, "top_p takes a finite number"),
        ([5], {"repetition_penalty": 0}, "above 0"),
        ([5], {"max_tokens": 1.5}, "max_tokens takes a whole number"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_are_refused(generator, tokens, settings, message):
    with pytest.raises(api.BadInputError, match=message):
        generator.submit(tokens, **settings)


def test_bad_options_are_refused(ingot, bundle):
    for options, message in [
        ({"cache_memory": 100}, "cache_memory= is 100B, and one block"),
        ({"cache_memory": 2**50}, "the memory that is available"),
        ({"max_sequences": 0}, "max_sequences takes a whole number from 1"),
    ]:
        with pytest.raises(api.BadInputError, match=message):
            api.Generator(bundle, **options)
    g = Graph()
    with pytest.raises(api.BadInputError, match="does not generate text"):
        api.Generator(ingot.compile(g.model(y=g.Relu(g.input("x", [2])))))
