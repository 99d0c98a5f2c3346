"""`ingot compile FOLDER`: generation bundles, called as the engine calls them."""

import json

import ingot as api
import numpy as np
import onnx
import pytest

from tests.cuda.emulated_bundle import EmulatedBundle
from tests.support.decoders import Calls, Decoder
from tests.support.graph import Graph
from tests.support.tensor_files import safetensors

TEXT = np.random.default_rng(0).integers(3, 300, 330).tolist()
OTHER = TEXT[::-1]

DECODERS = {
    "plain": Decoder(),
    "window": Decoder(window=70, heads=2, kv_heads=2, head_size=48),
    "alibi": Decoder(positions="alibi", heads=8, kv_heads=1, head_size=4),
    "fused": Decoder(is_fused=True, window=9),
}


@pytest.fixture
def load(ingot):
    def load(decoder, *flags):
        return api.load(ingot.compile(decoder.save(ingot.new_path("")), *flags))

    return load


def error_of(actual, expected):
    return np.sqrt(np.mean((actual - expected) ** 2) / np.mean(expected**2))


def logits_alone(model, tokens):
    return model.run(Calls().inputs(text=tokens))["logits"]


def logits_in_company(model, tokens):
    """In chunks of many sizes and then token by token, among other sequences."""
    calls, parts, first = Calls(), [], 0
    for end in (1, 3, 70, 255, 257, *range(len(tokens) - 3, len(tokens) + 1)):
        inputs = calls.inputs(
            range(2, 2 + end - first),
            before=OTHER[:2],
            text=tokens[first:end],
            after=OTHER[: end % 50 + 1],
        )
        parts.append(model.run(inputs)["logits"])
        first = end
    return np.concatenate(parts)


@pytest.mark.parametrize("decoder", DECODERS.values(), ids=DECODERS)
def test_logits_are_the_models_and_do_not_depend_on_the_batch(load, decoder):
    model = load(decoder)
    alone = logits_alone(model, TEXT)
    assert error_of(alone, decoder.logits(TEXT)) < 2e-5
    np.testing.assert_array_equal(logits_in_company(model, TEXT), alone)


@pytest.mark.parametrize(
    ("flags", "least", "most"),
    [
        (("--kv-cache", "f16"), 1e-5, 3e-3),
        (("--kv-cache", "int8", "--target", "cpu:x86-64-v3"), 1e-3, 5e-2),
        (("--quantize", "int8"), 1e-3, 8e-2),
        (("--quantize", "int4"), 1e-2, 0.45),
        (("--quantize", "int4", "--activations", "float"), 1e-2, 0.45),
        (("--precision", "bf16"), 1e-3, 8e-2),
        (("--target", "cpu:x86-64-v2", "-O0"), 0, 2e-5),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, tuple) else "",
)
def test_each_form_stays_close_and_does_not_depend_on_the_batch(load, flags, least, most):
    model = load(Decoder(), *flags)
    alone = logits_alone(model, TEXT)
    assert least < error_of(alone, Decoder().logits(TEXT)) < most
    np.testing.assert_array_equal(logits_in_company(model, TEXT), alone)


def test_scores_may_have_another_type_than_the_values(load):
    decoder = Decoder(has_half_scores=True)
    assert error_of(logits_alone(load(decoder), TEXT), decoder.logits(TEXT)) < 5e-3


@pytest.mark.parametrize(("bits", "most"), [("int8", 8e-2), ("int4", 0.45)])
def test_widths_that_are_no_multiple_of_a_block_are_quantised_too(load, bits, most):
    decoder = Decoder(heads=5, kv_heads=1, head_size=18)
    logits = logits_alone(load(decoder, "--quantize", bits), TEXT)
    assert 1e-3 < error_of(logits, decoder.logits(TEXT)) < most


def test_bench_times_a_call_for_one_token(ingot, tmp_path):
    report = ingot.report("bench", ingot.compile(Decoder().save(tmp_path / "model")), "--runs", 1)
    assert report["dimensions"]["tokens"] == 1


def test_a_call_may_want_no_logits(load):
    model, calls = load(Decoder()), Calls()
    assert model.run(calls.inputs([], text=TEXT[:100]))["logits"].shape == (0, 300)
    last = model.run(calls.inputs(text=TEXT[100:101]))["logits"]
    assert error_of(last, Decoder().logits(TEXT[:101])[-1:]) < 2e-5


def test_what_another_sequence_left_in_a_block_has_no_effect(load):
    decoder = Decoder()
    decoder.weights["embeddings"][0] = np.nan
    model, calls = load(decoder), Calls(blocks=2)
    assert np.isnan(model.run(calls.inputs(first=[0] * 64, second=[0] * 64))["logits"]).all()
    calls.release("first")
    calls.release("second")
    logits = model.run(calls.inputs(spoiled=[0, 0], text=TEXT[:5]))["logits"]
    assert error_of(logits[2:, 1:], decoder.logits(TEXT[:5])[:, 1:]) < 2e-5


@pytest.mark.parametrize(
    ("devices", "decoder", "flags"),
    [
        (2, Decoder(heads=6, kv_heads=3), ()),
        (4, Decoder(heads=8, kv_heads=2, is_fused=True), ("--kv-cache", "int8")),
        (2, Decoder(heads=4, kv_heads=2, head_size=32), ("--quantize", "int4")),
    ],
)
def test_ranks_share_the_layers_and_give_one_devices_logits(ingot, decoder, devices, flags):
    folder, calls = decoder.save(ingot.new_path("")), Calls()
    inputs = [calls.inputs(a=TEXT[:70], b=OTHER[:3]), calls.inputs(a=[5], b=[6])]
    bundle = ingot.compile(folder, "--devices", devices, *flags)
    expected = ingot.run_calls(ingot.compile(folder, *flags), inputs)
    for actual, wanted in zip(ingot.run_calls(bundle, inputs), expected, strict=True):
        assert error_of(actual["logits"], wanted["logits"]) < (2e-2 if flags else 2e-5)
    if devices == 2:
        kinds = [each["kind"] for each in ingot.report("inspect", bundle)["collectives"]]
        assert kinds == ["all_reduce"] * 2 * decoder.layers


@pytest.mark.parametrize(
    "flags", [(), ("--quantize", "int4", "--kv-cache", "f16")], ids=["f32", "int4"]
)
def test_cuda_kernels_give_the_cpus_logits(ingot, flags):
    folder = Decoder(layers=1, window=40).save(ingot.new_path(""))
    inputs = Calls(blocks=4).inputs([2, 69, 72], a=TEXT[:70], b=OTHER[:3])
    expected = ingot.evaluate(folder, inputs, *flags, "--activations", "float")["logits"]
    assert error_of(EmulatedBundle(ingot, folder, *flags).run(inputs)["logits"], expected) < 1e-3


def test_int4_takes_four_and_a_half_bits_and_holds_tied_embeddings_once(ingot):
    decoder = Decoder(vocabulary=4096, heads=8, head_size=32)
    bundle = ingot.compile(decoder.save(ingot.new_path("")), "--quantize", "int4")
    embeddings = decoder.weights["embeddings"].size
    layers = sum(weight.size for weight in decoder.weights.values()) - embeddings
    expected = layers * 4.5 / 8 + embeddings
    assert expected < ingot.report("inspect", bundle)["weight_bytes_per_device"] < 1.03 * expected


def test_int4_does_not_lose_the_channels_whose_weights_are_small(load):
    """Scaling a value's feature up, and its row of the next matrix down, changes no logit."""
    decoder = Decoder(kv_heads=6)
    before = error_of(logits_alone(load(decoder, "--quantize", "int4"), TEXT), decoder.logits(TEXT))
    for layer in range(decoder.layers):
        decoder.weights[f"{layer}.v"][:, ::4] *= 16
        decoder.weights[f"{layer}.out"][::4] /= 16
    after = error_of(logits_alone(load(decoder, "--quantize", "int4"), TEXT), decoder.logits(TEXT))
    assert after < 1.25 * before


def generation_of(ingot, folder, *flags):
    return ingot.report("inspect", ingot.compile(folder, *flags))["generation"]


def test_the_folder_gives_the_context_and_the_end_tokens(ingot, tmp_path):
    folder = Decoder().save(
        tmp_path / "model",
        generation_config={"eos_token_id": [7, 9, 1000], "limit": -np.inf},
        tokenizer_config={"eos_token": {"content": "<end>"}},
        tokenizer={
            "added_tokens": [{"id": 4, "content": "<other>"}, {"id": 5, "content": "<end>"}]
        },
    )
    config = folder / "config.json"
    config.write_text(config.read_text(), "utf-8-sig")
    generation = generation_of(ingot, folder)
    assert (generation["context"], generation["end_tokens"]) == (1024, [5, 7, 9])
    assert generation["block_bytes"] == generation["block_tokens"] * 2 * 2 * 2 * 16 * 4
    assert generation_of(ingot, folder, "--context", 100)["context"] == 100
    assert "the model allows 1024 tokens" in ingot.compile_refusal(folder, "--context", 1025)


def test_without_settings_the_context_is_a_usual_one_within_the_models_tables(ingot, tmp_path):
    assert generation_of(ingot, Decoder().save(tmp_path / "a", config={}))["context"] == 4096
    folder = Decoder(is_fused=True, context=500).save(tmp_path / "b", config={})
    assert generation_of(ingot, folder)["context"] == 500


def test_other_weights_are_quantised_as_the_first_were(ingot, tmp_path):
    first, second = Decoder(), Decoder()
    second.weights["0.up"] *= -2
    (tmp_path / "w.safetensors").write_bytes(safetensors(second.weights))
    bundles = [
        ingot.compile(each.save(ingot.new_path("")), "--quantize", "int4")
        for each in (first, second)
    ]
    np.testing.assert_array_equal(
        logits_alone(api.load(bundles[0], weights=tmp_path / "w.safetensors"), TEXT[:9]),
        logits_alone(api.load(bundles[1]), TEXT[:9]),
    )


def test_the_context_ends_where_longrope_would_change_the_cache(ingot, tmp_path):
    config = {"max_position_embeddings": 1024, "original_max_position_embeddings": 200}
    folder = Decoder().save(tmp_path / "a", config=config | {"rope_scaling": {"type": "longrope"}})
    assert generation_of(ingot, folder)["context"] == 200
    assert "in another way" in ingot.compile_refusal(folder, "--context", 201)


def rewrite(folder, change):
    model = onnx.load(folder / "model.onnx")
    change(model.graph)
    onnx.save(model, folder / "model.onnx")
    return folder


def test_a_decoder_that_cannot_generate_is_refused_with_the_cause(ingot, tmp_path):
    def add_input(graph):
        graph.input.append(onnx.helper.make_tensor_value_info("image", 1, ["batch", 3]))

    def take_logarithm(graph):
        next(node for node in graph.node if node.op_type == "Softmax").op_type = "LogSoftmax"

    def forget(graph):
        next(node for node in graph.node if "present.0.key" in node.output).op_type = "Neg"

    for change, cause in [
        (add_input, "input 'image' does not follow from the tokens"),
        (take_logarithm, "combines the cached tokens"),
        (forget, "'past_key_values.0.key' is no KV cache"),
    ]:
        folder = rewrite(Decoder().save(tmp_path / change.__name__), change)
        assert cause in ingot.compile_refusal(folder)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--kv-cache", "int4"), "not one of f32, f16 and int8"),
        (("--dim", "batch=1"), "takes no --dim"),
        (("--devices", 2, "--shard", "node1=((1,2))"), "tensor parallelism"),
        (("--state", "past_key_values.*=present.*", "--context", 9), "without --state"),
    ],
)
def test_flags_that_do_not_suit_are_refused(ingot, tmp_path, flags, words):
    assert words in ingot.compile_refusal(Decoder().save(tmp_path / "model"), *flags)


def test_a_folder_that_is_not_in_order_is_refused_with_the_cause(ingot, tmp_path):
    folder = Decoder().save(tmp_path / "model")
    assert (
        "config.json"
        in ingot.call("compile", folder, "-o", folder / "config.json", status=2).stderr
    )
    (folder / "tokenizer.json").write_text('{"model": ')
    assert "tokenizer.json is not valid JSON: parse error at line 1" in ingot.compile_refusal(
        folder
    )
    (folder / "tokenizer.json").unlink()
    (folder / "model.onnx").rename(folder / "a.onnx")
    (folder / "b.onnx").touch()
    assert "'a.onnx', 'b.onnx'" in ingot.compile_refusal(folder)
    assert "optimum-cli export onnx" in ingot.compile_refusal(ingot.folder / "model" / "..")


def test_the_folder_of_any_other_model_gives_an_ordinary_bundle(ingot, tmp_path):
    g = Graph()
    (tmp_path / "model" / "onnx").mkdir(parents=True)
    onnx.save(g.model(y=g.Neg(g.input("x", [2]))), tmp_path / "model" / "onnx" / "model.onnx")
    (tmp_path / "model" / "tokenizer.json").write_text(json.dumps({}))
    bundle = api.compile(tmp_path / "model")
    assert bundle == tmp_path / "model.ingot"
    assert ingot.run(bundle, {"x": np.float32([1, 2])})["y"].tolist() == [-1, -2]
    assert ingot.report("inspect", bundle)["files"] == ["tokenizer.json"]


def test_int4_is_closer_to_the_weights_than_q4_0(ingot):
    weights = np.float32(np.random.default_rng(0).standard_t(10, (256, 32)))
    weights[:3] *= np.float32([[0], [1e-30], [1e30]])
    text = """func.func @predict() -> !ingot.tensor<u8[256, 18]> {
      %w = ingot.weight "w" : f32[256, 32]
      %0 = ingot.round_blocks %w : (f32[256, 32]) -> u8[256, 18]
      return %0 : !ingot.tensor<u8[256, 18]>
    }"""
    graph, stored = ingot.new_path(".mlir"), ingot.new_path(".safetensors")
    graph.write_text(text)
    stored.write_bytes(safetensors({"w": weights}))
    blocks = ingot.evaluate(graph, {}, "--weights", stored)["output0"]
    codes = np.stack([blocks[:, :16] & 15, blocks[:, :16] >> 4], -1).reshape(-1, 32)
    scales = (blocks[:, 16:].copy().view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    rounded = (codes - 8.0) * scales
    assert not rounded[0].any()

    exact = np.float64(weights[1:])
    peaks = np.take_along_axis(exact, abs(exact).argmax(1)[:, None], 1)
    of_q4_0 = np.clip(np.round(exact / peaks * -8), -8, 7) / -8
    assert error_of(rounded[1:] / peaks, exact / peaks) < 0.98 * error_of(of_q4_0, exact / peaks)
    assert abs(rounded[1:3] / peaks[:2] - exact[:2] / peaks[:2]).max() < 0.15
