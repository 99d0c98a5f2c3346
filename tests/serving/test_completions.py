"""OpenAI's models, completions and chat, with its own client."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
import tritonclient.http as triton

from tests.support import networks
from tests.support.decoders import Decoder
from tests.support.processes import wait_until
from tests.support.served_models import BEGIN, END, save_decoder, words
from tests.support.server import Server, request_bytes

# The client calls /v1/completions deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

# A context so long that a sequence which ignores its end token is still running when a test looks.
DECODER = Decoder(context=1 << 16)
PROMPT = [17, 250, 33, 8]
MESSAGES = [{"role": "system", "content": "w20"}, {"role": "user", "content": "w21 w22"}]
TEMPLATED = [BEGIN, 3, 20, END, BEGIN, 4, 21, 22, END, BEGIN, 5]
GREEDY = {"model": "tiny", "temperature": 0, "max_tokens": 12, "extra_body": {"ignore_eos": True}}
ENDLESS = {"model": "tiny", "prompt": "w9", "max_tokens": DECODER.context, "ignore_eos": True}


def save(folder):
    return save_decoder(folder, DECODER)


@pytest.fixture(scope="module")
def bundle(compile_as):
    return compile_as("tiny", save)


@pytest.fixture(scope="module")
def server(bundle, compile_as):
    flags = ("--max-queue=8", "--max-sequences=4", "--threads=1", "--cache-memory=64M")
    with Server(bundle, compile_as("mlp", networks.perceptron()), *flags) as server:
        yield server


def client_of(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)


@pytest.fixture(scope="module")
def client(server):
    with client_of(server) as client:
        yield client


def greedy(prompt, count=12):
    return words(DECODER.greedy(prompt, count))


def test_models(client):
    assert [model.id for model in client.models.list()] == ["tiny", "mlp"]
    assert client.models.retrieve("tiny").object == "model"
    with pytest.raises(openai.NotFoundError, match="no model 'absent'") as refusal:
        client.models.retrieve("absent")
    assert refusal.value.code == "model_not_found"
    with pytest.raises(openai.NotFoundError, match="no model 'absent'; this server has 'tiny'"):
        client.completions.create(model="absent", prompt="w3")


@pytest.mark.parametrize("prompt", [words(PROMPT), PROMPT], ids=["text", "ids"])
def test_a_completion_is_the_reference_s(client, prompt):
    answer = client.completions.create(prompt=prompt, **GREEDY)
    (choice,) = answer.choices
    assert (choice.text.strip(), choice.finish_reason) == (greedy(PROMPT), "length")
    assert (answer.object, answer.model) == ("text_completion", "tiny")
    usage = answer.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (4, 12, 16)


def test_several_prompts_and_choices_come_in_order(client):
    prompts = [PROMPT, [40, 41]]
    expected = [greedy(prompt) for prompt in prompts for _ in range(3)]
    answer = client.completions.create(prompt=list(map(words, prompts)), n=3, **GREEDY)
    assert [(each.index, each.text.strip()) for each in answer.choices] == [*enumerate(expected)]
    assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (6, 72)
    streamed = [""] * 6
    for chunk in client.completions.create(prompt=prompts, n=3, stream=True, **GREEDY):
        streamed[chunk.choices[0].index] += chunk.choices[0].text
    assert streamed == [each.text for each in answer.choices]


def test_chat_uses_the_template(client):
    answer = client.chat.completions.create(messages=MESSAGES, **GREEDY)
    message = answer.choices[0].message
    assert (message.role, message.content.strip()) == ("assistant", greedy(TEMPLATED))
    assert (answer.object, answer.usage.prompt_tokens) == ("chat.completion", len(TEMPLATED))
    # A client passes the answer back as it came, and may give a content in parts.
    parts = [{"type": "text", "text": "w30 "}, {"type": "text", "text": "w31"}]
    longer = [*MESSAGES, message.model_dump(), {"role": "developer", "content": parts}]
    said = [int(word[1:]) for word in message.content.split()]
    expected = greedy([*TEMPLATED, *said, END, BEGIN, 3, 30, 31, END, BEGIN, 5], 5)
    answer = client.chat.completions.create(messages=longer, max_completion_tokens=5, **GREEDY)
    assert answer.choices[0].message.content.strip() == expected


def test_a_streamed_chat(client):
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = client.chat.completions.create(messages=MESSAGES, **options, **GREEDY)
    assert chunks[0].choices[0].delta.role == "assistant"
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert text.strip() == greedy(TEMPLATED)
    reasons = [chunk.choices[0].finish_reason for chunk in chunks]
    assert reasons == [None] * (len(chunks) - 1) + ["length"]
    assert (last.choices, last.usage.completion_tokens, last.id) == ([], 12, chunks[0].id)
    with client.chat.completions.stream(messages=MESSAGES, **GREEDY) as stream:
        assert stream.until_done().current_completion_snapshot.choices[0].message.content == text


def test_a_stop_string_is_cut(client):
    whole = client.completions.create(prompt=PROMPT, **GREEDY).choices[0].text
    stop = whole[-9:-2]
    choice = client.completions.create(prompt=PROMPT, stop=[stop], **GREEDY).choices[0]
    assert (choice.text, choice.finish_reason) == (whole.partition(stop)[0], "stop")


def test_sampling_follows_the_seed_and_the_settings(client):
    def sample(**settings):
        answer = client.completions.create(prompt=PROMPT, **GREEDY | {"temperature": 2} | settings)
        return [choice.text.strip() for choice in answer.choices]

    assert sample(seed=-5, n=3) == sample(seed=-5, n=3)
    assert len({*sample(seed=1, n=3), *sample(), *sample(temperature=None)}) == 5
    assert (
        sample(top_p=0) == sample(extra_body={"top_k": 1, "ignore_eos": True}) == [greedy(PROMPT)]
    )
    penalised = sample(temperature=0, frequency_penalty=2, presence_penalty=2, max_tokens=60)
    assert penalised != [greedy(PROMPT, 60)]


def test_concurrent_clients_get_their_own_answers(client):
    prompts = [[10 + i] * (1 + i) for i in range(16)]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda ids: client.completions.create(prompt=ids, **GREEDY), prompts)
        assert [each.choices[0].text.strip() for each in answers] == list(map(greedy, prompts))


def test_a_shared_prefix_shows_in_the_usage(client):
    usages = [client.completions.create(prompt=[77] * 200, **GREEDY).usage for _ in range(2)]
    first, second = (usage.prompt_tokens_details.cached_tokens for usage in usages)
    assert first == 0 < second


def test_fields_that_ask_for_nothing_are_accepted(client):
    neutral = {"logprobs": False, "tools": [], "response_format": {"type": "text"}, "stop": None}
    answer = client.chat.completions.create(messages=MESSAGES, user="someone", **neutral, **GREEDY)
    assert answer.choices[0].message.content.strip() == greedy(TEMPLATED)


TOOL = {"type": "function", "function": {"name": "f"}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}


@pytest.mark.parametrize(
    ("changes", "param"),
    [
        ({"prompt": "w3", "logprobs": 0}, "logprobs"),
        ({"prompt": "w3", "echo": True}, "echo"),
        ({"prompt": "w3", "best_of": 2}, "best_of"),
        ({"prompt": "w3", "suffix": "w4"}, "suffix"),
        ({"prompt": "w3", "logit_bias": {"5": 1}}, "logit_bias"),
        ({"prompt": "w3", "min_p": 0.1}, "min_p"),
        ({"prompt": "w3", "temperature": "hot"}, "temperature"),
        ({"prompt": "w3", "temperature": float("nan")}, "temperature"),
        ({"prompt": "w3", "top_p": 1.5}, "top_p"),
        ({"prompt": "w3", "max_tokens": 0}, "max_tokens"),
        ({"prompt": "w3", "n": True}, "n"),
        ({"prompt": "w3", "stop": [1]}, "stop"),
        ({"prompt": "w3", "model": "mlp"}, "model"),
        ({"prompt": "\ud800"}, "prompt"),
        ({"prompt": None}, "prompt"),
        ({"prompt": [-1]}, "prompt"),
        ({"prompt": [DECODER.vocabulary]}, None),
        ({"prompt": "w3", "n": 9}, None),
        ({"messages": MESSAGES, "tools": [TOOL]}, "tools"),
        ({"messages": MESSAGES, "response_format": {"type": "json_object"}}, "response_format"),
        ({"messages": MESSAGES, "logprobs": True}, "logprobs"),
        ({"messages": []}, "messages"),
        ({"messages": ["w3"]}, None),
        ({"messages": [{"role": "user"}]}, "messages[0].content"),
        ({"messages": [{"role": "tool", "content": ""}]}, "messages[0].role"),
        ({"messages": [{"role": "assistant", "tool_calls": [TOOL]}]}, "messages[0].tool_calls"),
        ({"messages": [{"role": "user", "content": [IMAGE]}]}, "messages[0].content[0].type"),
    ],
    ids=ascii,
)
def test_what_is_wrong_or_unsupported_is_refused_by_name(server, changes, param):
    path = "/v1/chat/completions" if "messages" in changes else "/v1/completions"
    reply = server.request(path, {"model": "tiny", "stream": True} | changes)
    error = reply.json()["error"]
    assert (reply.status, error["type"], error["param"]) == (400, "invalid_request_error", param)


def test_a_prompt_past_the_context(client, server):
    for prompt in ("w3 " * 70_000, [3] * 70_000):
        with pytest.raises(openai.BadRequestError, match=r"70000 tokens.*65536") as refusal:
            client.completions.create(model="tiny", prompt=[prompt[:3], prompt], stream=True)
        assert refusal.value.code == "context_length_exceeded"
    assert server.request("/v1/completions", b'{"model": "tiny", "prompt": "w3').status == 400
    assert server.log() == ""


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_clients_that_leave_free_the_queue_and_the_cache(server, client, stream):
    request = request_bytes("/v1/completions", ENDLESS | {"n": 4, "stream": stream})
    before = server.metric("ingot_generated_tokens_total")
    with server.connect(request), server.connect(request):
        server.wait_for(4, "ingot_running_sequences")
        server.wait_for(4, "ingot_waiting_sequences")
        assert server.metric("ingot_used_cache_blocks") > 0
        with pytest.raises(openai.RateLimitError):
            client.completions.create(prompt=PROMPT, **GREEDY)
    for name in ("unfinished_requests", "waiting_sequences", "used_cache_blocks"):
        server.wait_for(0, f"ingot_{name}")
    assert server.metric("ingot_generated_tokens_total") - before < DECODER.context


def test_the_inference_protocol_generates_too(server):
    settings = {"max_tokens": 12, "temperature": 0, "ignore_eos": True}
    text = triton.InferInput("text_input", [1], "BYTES")
    text.set_data_from_numpy(np.array([words(PROMPT)], object))
    ids = triton.InferInput("input_ids", [len(PROMPT)], "INT64")
    ids.set_data_from_numpy(np.array(PROMPT))
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        for prompt in (text, ids):
            result = client.infer("tiny", [prompt], parameters=settings)
            assert result.as_numpy("output_ids").tolist() == DECODER.greedy(PROMPT, 12)
            assert result.as_numpy("text_output")[0].decode().strip() == greedy(PROMPT)


def test_sigterm_lets_a_stream_finish(bundle):
    with Server(bundle, "--threads=1") as server, client_of(server) as client:
        options = {"max_tokens": 1500, "stream": True, "stream_options": {"include_usage": True}}
        stream = client.completions.create(prompt=PROMPT, **GREEDY | options)
        server.process.terminate()
        assert list(stream)[-1].usage.completion_tokens == 1500
        assert (server.process.wait(), server.log()) == (0, "")


def test_a_lost_rank_ends_a_stream_by_name(compile_as):
    sharded = compile_as("sharded", save, "--devices", 2)
    with Server(sharded, "--cache-memory=64M") as server, client_of(server) as client:
        settings = GREEDY | {"model": "sharded", "prompt": PROMPT}
        stream = client.completions.create(stream=True, **settings | {"max_tokens": 60_000})
        next(stream)
        os.kill(max(server.ranks()), signal.SIGKILL)
        with pytest.raises(openai.APIError, match="rank 1"):
            list(stream)
        wait_until(lambda: server.request("/health").status == 200)
        assert client.completions.create(**settings).choices[0].text.strip() == greedy(PROMPT)
