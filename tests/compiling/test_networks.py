"""Whole networks with dynamic dimensions give the reference answer, and always the same bits."""

import pytest

from tests.support import networks, reference
from tests.support.graph import normal

TRANSFORMERS = [networks.encoder, networks.decoder]

# Large enough for the runtime to share the work between threads.
WORKLOADS = [
    pytest.param(networks.cnn(67, 61), {"image": normal(5, 3, 67, 61)}, id="cnn"),
    pytest.param(networks.encoder(), networks.sentences(7, 150), id="encoder"),
    pytest.param(networks.decoder(), networks.sentences(7, 150), id="decoder"),
]


def test_cnn_at_any_batch_size(ingot, variant):
    model = networks.cnn()
    bundle = ingot.compile(model, *variant)
    for batch in (1, 3):
        inputs = {"image": normal(batch, 3, 29, 23)}
        reference.assert_close(ingot.run(bundle, inputs), reference.evaluate(model, inputs))


def test_cnn_at_any_image_size(ingot):
    model = networks.cnn("height", "width")
    bundle = ingot.compile(model, "--dim", "height=16..64", "--dim", "width=16..64")
    for shape in ((1, 3, 16, 64), (2, 3, 37, 18)):
        inputs = {"image": normal(*shape)}
        reference.assert_close(ingot.run(bundle, inputs), reference.evaluate(model, inputs))


@pytest.mark.parametrize("network", TRANSFORMERS)
def test_transformer_at_any_batch_size_and_length(ingot, network, variant):
    model = network()
    bundle = ingot.compile(model, *variant)
    for shape in ((1, 1), (1, 7), (3, 33), (2, 131)):
        inputs = networks.sentences(*shape)
        reference.assert_close(ingot.run(bundle, inputs), reference.evaluate(model, inputs))


@pytest.mark.parametrize("network", TRANSFORMERS)
def test_transformer_at_a_fixed_size(ingot, network):
    model, inputs = network(), networks.sentences(2, 21)
    outputs = ingot.evaluate(model, inputs, "--dim", "batch=2", "--dim", "seq=21")
    reference.assert_close(outputs, reference.evaluate(model, inputs))


@pytest.mark.parametrize(("model", "inputs"), WORKLOADS)
def test_same_bits_on_any_number_of_threads(ingot, model, inputs):
    bundle = ingot.compile(model)
    first, *others = (ingot.run(bundle, inputs, "--threads", count) for count in (1, 2, 3, 3))
    reference.assert_close(first, reference.evaluate(model, inputs))
    for outputs in others:
        for name, array in first.items():
            assert outputs[name].tobytes() == array.tobytes(), name


@pytest.mark.parametrize("network", [networks.cnn, *TRANSFORMERS])
@pytest.mark.cold_cache
def test_same_bundle_from_any_workers_and_cache(ingot, network):
    model = ingot.model_file(network())
    cold = ingot.compile(model, "-j", 1).read_bytes()
    assert ingot.compile(model, "-j", 1).read_bytes() == cold
    assert ingot.compile(model, "-j", 8, "--no-cache").read_bytes() == cold
