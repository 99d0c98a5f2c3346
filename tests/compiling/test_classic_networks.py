"""Full-size image classifiers give the reference answer."""

import pytest

from tests.support import classic_networks, reference
from tests.support.graph import normal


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
