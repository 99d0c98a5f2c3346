"""/v1/embeddings, with OpenAI's own client."""

import functools

import numpy as np
import openai
import pytest
from onnx import helper

from tests.support import networks, reference
from tests.support.graph import Graph
from tests.support.served_models import BEGIN, END, encoder, save_encoder, words
from tests.support.server import Server

TEXTS = [[7, 8, 9], [30], list(range(3, 33)), [9, 8, 7, 6, 5]]
TABLE = np.random.default_rng(0).standard_normal((networks.VOCABULARY, 6), np.float32)
ALL_MODES = ("cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens")
ALL_MODES += ("weightedmean_tokens", "lasttoken")


def with_own_pooling():
    model = encoder("token_embeddings")
    model.graph.node.extend(
        [
            helper.make_node("Constant", [], ["second"], value_int=1),
            helper.make_node(
                "Gather", ["token_embeddings", "second"], ["sentence_embedding"], axis=1
            ),
        ]
    )
    model.graph.output.add(name="sentence_embedding")
    return model


def deaf_to_its_mask():
    g = Graph()
    x = g.Gather(TABLE, g.input("input_ids", ["batch", "seq"], np.int64))
    g.input("attention_mask", ["batch", "seq"], np.int64)
    return g.model(last_hidden_state=g.Add(x, g.ReduceMean(x, [1])))


@pytest.fixture(scope="module")
def bundles(compile_as):
    def folder(*arguments, **settings):
        return lambda path: save_encoder(path, *arguments, **settings)

    every_mode = {f"pooling_mode_{mode}": True for mode in ALL_MODES}
    return [
        compile_as("mean", folder()),
        compile_as("silent", folder(stages=())),
        compile_as("every", folder(stages=["Pooling"], **every_mode)),
        compile_as("newer", folder(stages=["Pooling"], pooling_mode="lasttoken")),
        compile_as("own", folder(with_own_pooling(), stages=())),
        compile_as("dense", folder(stages=["Pooling", "Dense"])),
        compile_as("deaf", folder(deaf_to_its_mask(), stages=["Pooling"])),
        compile_as("fixed", folder(), "--dim", "batch=2", "--dim", "seq=34"),
        compile_as("mlp", networks.perceptron()),
    ]


@pytest.fixture(scope="module")
def server(bundles):
    with Server(*bundles) as server:
        yield server


def client_of(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)


@pytest.fixture(scope="module")
def client(server):
    with client_of(server) as client:
        yield client


@functools.cache
def hidden(*tokens):
    ids = np.array([[BEGIN, *tokens, END]])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    return reference.evaluate(networks.encoder(), inputs)["hidden"][0]


def unit(vector):
    return vector / np.linalg.norm(vector)


def every_pooling(h):
    weights = np.arange(1, len(h) + 1)
    parts = [
        h[0],
        h.max(0),
        h.mean(0),
        h.sum(0) / len(h) ** 0.5,
        weights @ h / weights.sum(),
        h[-1],
    ]
    return np.concatenate(parts)


def embed(client, model, texts, **options):
    data = client.embeddings.create(model=model, input=texts, **options).data
    assert [each.index for each in data] == list(range(len(data)))
    return np.array([each.embedding for each in data])


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)


POOLINGS = {
    "mean": lambda h: unit(h.mean(0)),
    "fixed": lambda h: unit(h.mean(0)),
    "every": every_pooling,
    "newer": lambda h: h[-1],
    "own": lambda h: h[1],
}


@pytest.mark.parametrize("model", POOLINGS)
def test_the_folder_says_how_to_pool(client, model):
    expected = [POOLINGS[model](hidden(*text)) for text in TEXTS]
    assert_close(embed(client, model, list(map(words, TEXTS))), expected)


def test_the_forms_of_inputs_and_outputs(client):
    expected = [unit(hidden(7, 8, 9).mean(0))]
    for given in ("w7 w8 w9", [BEGIN, 7, 8, 9, END], [[BEGIN, 7, 8, 9, END]]):
        assert_close(embed(client, "mean", given, user="someone"), expected)
    floats = embed(client, "mean", "w7 w8 w9", encoding_format="float", dimensions=networks.WIDTH)
    np.testing.assert_array_equal(floats, embed(client, "mean", "w7 w8 w9"))
    answer = client.embeddings.create(model="mean", input=["w7 w8 w9", "w3"])
    assert (answer.model, answer.usage.prompt_tokens, answer.usage.total_tokens) == ("mean", 8, 8)


def test_many_texts_keep_their_order(client):
    texts = [TEXTS[i * i % 7 % 4] for i in range(2048)]
    vectors = embed(client, "mean", list(map(words, texts)), encoding_format="float")
    assert_close(vectors, [unit(hidden(*text).mean(0)) for text in texts])


def test_requests_are_joined_with_the_same_results(server):
    texts = TEXTS * 10
    before = server.metric("ingot_batch_samples_count", model="mean")
    bodies = [{"model": "mean", "input": words(text)} for text in texts]
    for text, reply in zip(texts, server.send_together("/v1/embeddings", bodies), strict=True):
        assert_close(reply.json()["data"][0]["embedding"], unit(hidden(*text).mean(0)))
    assert server.metric("ingot_batch_samples_count", model="mean") - before < len(texts)


def test_a_model_that_sees_padding_gets_none(client):
    expected = [2 * TABLE[[BEGIN, *text, END]].mean(0) for text in TEXTS]
    assert_close(embed(client, "deaf", list(map(words, TEXTS))), expected)


def test_flags_fill_in_only_what_the_folder_leaves_open(bundles):
    flags = ("--pooling", "cls", "--truncate")
    with Server(*bundles[:2], *flags) as server, client_of(server) as client:
        assert_close(embed(client, "silent", "w7 w8 w9"), [unit(hidden(7, 8, 9)[0])])
        assert_close(embed(client, "mean", "w7 w8 w9"), [unit(hidden(7, 8, 9).mean(0))])
        assert_close(embed(client, "mean", "w7 " * 5000), [unit(hidden(*[7] * 38).mean(0))])


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"model": "silent"}, "does not say how to pool; serve it with --pooling"),
        ({"model": "dense"}, "lists Transformer, Pooling, Dense"),
        ({"model": "mlp"}, "not a text encoder"),
        ({"input": "w3 " * 39}, "41 tokens, and the model's context is 40"),
        ({"input": "w3 " * 33, "model": "fixed"}, "35 tokens, and the model's context is 34"),
        ({"input": "w3 " * 100_000}, "300000 characters"),
        ({"input": ["w3", ""]}, "empty string"),
        ({"input": []}, "must be a string"),
        ({"input": ["w3", [4]]}, "must be a string"),
        ({"input": ["w3"] * 2049}, "may have 2048"),
        ({"input": [3, networks.VOCABULARY]}, "outside the model's vocabulary"),
        ({"input": [3, -1]}, "outside the vocabulary"),
        ({"dimensions": 8}, "'dimensions' is not supported"),
        ({"encoding_format": "int8"}, "encoding_format"),
        ({"extra_body": {"normalize": False}}, "'normalize' is not supported"),
    ],
)
def test_refusals(client, changes, complaint):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.embeddings.create(**{"model": "mean", "input": "w3"} | changes)
    assert complaint in refusal.value.body["message"]
