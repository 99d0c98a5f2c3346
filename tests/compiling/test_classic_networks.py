"""Full-size image classifiers give the reference answer."""

import pytest

from tests.support import classic_networks, reference
from tests.support.graph import Graph, normal


def expose_logits(graph):
    """Drops a final softmax, which would hide every class but the first."""
    if graph.node[-1].op_type == "Softmax":
        graph.node[-1].op_type = "Identity"
        graph.node[-1].ClearField("attribute")


@pytest.mark.parametrize("name", ["resnet50", "shufflenet", "squeezenet"])
def test_classic_network(ingot, name):
    model, image = classic_networks.seeded(name)
    expose_logits(model.graph)
    inputs = {image: normal(1, 3, 224, 224)}
    reference.assert_close(ingot.evaluate(model, inputs), reference.evaluate(model, inputs))


def test_an_expansion_gives_the_same_bits_on_any_threads(ingot):
    g = Graph()
    wide = g.Relu(g.Conv(g.input("x", [2, 16, 45, 45]), g.weight(96, 16, 1, 1)))
    model = g.model(y=g.Conv(wide, g.weight(96, 1, 5, 5), group=96, strides=[2, 2], pads=[2] * 4))
    bundle, inputs = ingot.compile(model), {"x": normal(2, 16, 45, 45)}
    steps = ingot.report("inspect", bundle, "--steps")["steps"]
    assert "contraction" not in [step["anchor"] for step in steps]
    outputs = [ingot.run(bundle, inputs, "--threads", threads) for threads in (1, 2, 7)]
    reference.assert_close(outputs[0], reference.evaluate(model, inputs))
    assert len({output["y"].tobytes() for output in outputs}) == 1
