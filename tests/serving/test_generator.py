"""`ingot.Generator` on text. tests/apis/test_engine.py has token ids."""

import ingot as api
import pytest

from tests.support.command import Ingot
from tests.support.decoders import Decoder
from tests.support.vocabularies import SPECIAL, folder_files

DECODER = Decoder(layers=1, context=256)
NOISE = {"temperature": 5, "seed": 1, "max_tokens": 200, "ignore_eos": True}


@pytest.fixture(scope="module")
def generator(tmp_path_factory, shared_cache):
    ingot = Ingot(tmp_path_factory.mktemp("generator"))
    ingot.environment["INGOT_CACHE_DIR"] = str(shared_cache)
    config = {"do_sample": True, "temperature": 4.0, "top_k": 3}
    folder = DECODER.save(ingot.folder / "model", generation_config=config, **folder_files())
    with api.Generator(ingot.compile(folder), threads=1) as generator:
        yield generator


def test_the_three_forms_of_a_prompt(generator):
    parts = [{"type": "text", "text": "the "}, {"type": "text", "text": "end"}]
    messages = [{"role": "user", "content": "the end"}]
    prompts = [
        "the end",
        messages,
        [{"role": "user", "content": parts}],
        generator.encode(messages),
    ]
    answers = generator.generate(prompts, temperature=0, max_tokens=8, ignore_eos=True)
    assert answers[0].tokens == DECODER.greedy(generator.encode("the end"), 8)
    assert answers[1].tokens == DECODER.greedy(prompts[3], 8)
    assert answers[1] == answers[2] == answers[3]


def test_the_model_supplies_the_defaults_unless_there_is_a_temperature(generator):
    def draw(**settings):
        return generator.generate("the", max_tokens=30, seed=1, **settings)

    assert draw() == draw(temperature=4, top_k=3) != draw(temperature=4)


def test_pieces_join_to_the_text(generator):
    [whole] = generator.generate(["é"], **NOISE)
    assert any(ord(character) > 127 and character != "\ufffd" for character in whole.text)
    assert not any(token in whole.text for token in SPECIAL)
    pieces = list(generator.stream("é", **NOISE))
    assert "".join(pieces) == whole.text
    assert [token for piece in pieces for token in piece.tokens] == whole.tokens
    assert [piece.finish_reason for piece in pieces] == [None] * (len(pieces) - 1) + ["length"]


def test_a_stop_string_spans_tokens_and_is_cut(generator):
    [whole] = generator.generate(["é"], **NOISE)
    stop = whole.text[40:46]
    answers = generator.generate(["é"] * 40, stop=["no such text", stop], **NOISE)
    assert {answer.text for answer in answers} == {whole.text[:40]}
    assert answers[0].finish_reason == "stop"
    assert "".join(generator.stream("é", stop=stop, **NOISE)) == whole.text[:40]

    # The tokens end with the one that completes it, however far the engine has run ahead.
    late = generator.submit("é", stop=stop, **NOISE)
    late.wait(200)
    assert late.read() == answers[0] == answers[-1]
    shorter = NOISE | {"max_tokens": late.generated_tokens - 2}
    assert stop not in generator.generate(["é"], **shorter)[0].text


def test_what_only_begins_a_stop_string_is_not_lost(generator):
    [whole] = generator.generate(["é"], **NOISE)
    assert generator.generate(["é"], stop=whole.text[-3:] + "more", **NOISE) == [whole]


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("\ud800", "not valid Unicode"),
        ("a" * 300, "has 301 tokens, and the model's context is 256"),
        ([{"role": "user", "content": "\ud800"}], "not valid Unicode"),
        ([{"content": "a"}], "message 0 is not a dict with a 'role'"),
        ([{"role": "user", "content": "a"}, 3], "message 1 is not"),
        ([{"role": "user", "content": [{"type": "image"}]}], "'content' of message 0"),
        ([{"role": "user", "content": "a", "file": print}], "only what JSON can"),
    ],
)
def test_bad_prompts_are_refused(generator, prompt, message):
    with pytest.raises(api.BadInputError, match=message):
        generator.submit(prompt)
