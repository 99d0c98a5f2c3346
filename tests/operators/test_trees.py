"""Ensembles of trees, against a plain walk down each tree."""

import operator
from dataclasses import dataclass

import ingot as api
import ingot.onnxruntime as adapter
import numpy as np
import pytest
from onnx import numpy_helper

from tests.cuda.emulated_bundle import EmulatedBundle
from tests.support.graph import Graph, f32

ML = "ai.onnx.ml"
TESTS = {
    "BRANCH_LEQ": operator.le,
    "BRANCH_LT": operator.lt,
    "BRANCH_GTE": operator.ge,
    "BRANCH_GT": operator.gt,
    "BRANCH_EQ": operator.eq,
    "BRANCH_NEQ": operator.ne,
}
FEATURES = 3
# Thresholds and features are both drawn from these, so that many meet. 0.1 is no f32.
EDGES = [-np.inf, -2, -1e-45, -0.0, 0, 1e-45, 0.1, float(f32(0.1)), 1, 2, 3, 1e300, np.inf, np.nan]


@dataclass
class Split:
    mode: str
    feature: int
    threshold: float
    tracks_true: bool
    if_true: object
    if_false: object


def random_tree(random, depth, targets, modes):
    """A leaf is a dict of weights by target. They are eighths, so that sums are exact."""
    if depth == 0 or random.random() < 0.1:
        return {target: random.integers(-40, 40) / 8 for target in targets}
    depths = random.permutation([depth - 1, min(depth - 1, 2)])
    children = [random_tree(random, each, targets, modes) for each in depths]
    test = random.choice(modes), random.integers(FEATURES), random.choice(EDGES)
    return Split(*test, random.random() < 0.5, *children)


def leaf_of(tree, row):
    while isinstance(tree, Split):
        x = float(row[tree.feature])
        holds = TESTS[tree.mode](x, tree.threshold) or (np.isnan(x) and tree.tracks_true)
        tree = tree.if_true if holds else tree.if_false
    return tree


def scores_of(trees, rows, targets, combine):
    def of_row(row):
        leaves = [leaf_of(tree, row) for tree in trees]
        return [combine([leaf[t] for leaf in leaves if t in leaf] or [0]) for t in range(targets)]

    return f32([of_row(row) for row in rows]).reshape(-1, targets)


def attributes_of(trees, votes="target"):
    nodes, weights = [], []
    for number, root in enumerate(trees):
        queue = [root]
        for position, node in enumerate(queue):
            if isinstance(node, Split):
                links = len(queue), len(queue) + 1, int(node.tracks_true)
                nodes.append((number, position, node.mode, node.feature, node.threshold, *links))
                queue += [node.if_true, node.if_false]
            else:
                nodes.append((number, position, "LEAF", 0, 0.0, 0, 0, 0))
                weights += [(number, position, *vote) for vote in node.items()]
    columns = "treeids nodeids modes featureids values truenodeids falsenodeids"
    names = [f"nodes_{name}" for name in (*columns.split(), "missing_value_tracks_true")]
    names += [f"{votes}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    lists = map(list, [*zip(*nodes, strict=True), *zip(*weights, strict=True)])
    attributes = dict(zip(names, lists, strict=True))
    thresholds = numpy_helper.from_array(np.array(attributes.pop("nodes_values"), np.float64))
    return attributes | {"nodes_values_as_tensor": thresholds}


def regressor(g, x, trees, targets=1, **attributes):
    attributes = attributes_of(trees) | attributes
    return g.TreeEnsembleRegressor(x, domain=ML, n_targets=targets, **attributes)


class Forests:
    """One model with forests of every layout, whose walks end at every kind of test."""

    def __init__(self):
        random = np.random.default_rng(0)

        def trees(count, depth, targets_of, modes=tuple(TESTS)):
            return [random_tree(random, depth, targets_of(i), modes) for i in range(count)]

        # The trees, the number of targets, the input and the way to combine leaves.
        self.forests = {
            "deep": (trees(139, 22, lambda _: [0]), 1, "x", "SUM"),
            "sets": (trees(40, 9, lambda _: [0], ["BRANCH_EQ", "BRANCH_NEQ"]), 1, "x", "SUM"),
            "boosted": (trees(9, 4, lambda i: [i % 3]), 4, "x", "MAX"),
            "wide": (trees(3, 5, lambda i: range(i, 39)), 39, "x", "MIN"),
            "doubles": (trees(50, 6, lambda _: [0, 1]), 2, "doubles", "SUM"),
        }
        g = Graph()
        g.input("x", ["rows", FEATURES])
        g.input("doubles", ["rows", FEATURES], np.float64)
        self.model = g.model(
            **{
                name + "_scores": regressor(g, x, forest, targets, aggregate_function=how)
                for name, (forest, targets, x, how) in self.forests.items()
            }
        )

    def inputs(self, rows):
        doubles = np.random.default_rng(rows).choice(EDGES, (rows, FEATURES))
        with np.errstate(over="ignore"):
            return {"x": f32(doubles), "doubles": doubles}

    def check(self, inputs, outputs):
        for name, (trees, targets, x, how) in self.forests.items():
            combine = {"SUM": sum, "MIN": min, "MAX": max}[how]
            expected = scores_of(trees, inputs[x], targets, combine)
            np.testing.assert_array_equal(outputs[name + "_scores"], expected, name, strict=True)


@pytest.fixture(scope="module")
def forests():
    return Forests()


def test_each_row_reaches_its_leaves(ingot, forests, target):
    bundle = ingot.compile(forests.model, "--target", target)
    calls = [forests.inputs(rows) for rows in (1, 0, 8, 149)]
    for inputs, outputs in zip(calls, ingot.run_calls(bundle, calls, "--threads", 2), strict=True):
        forests.check(inputs, outputs)


def test_on_an_emulated_gpu(ingot, forests):
    inputs = forests.inputs(9)
    forests.check(inputs, EmulatedBundle(ingot, forests.model).run(inputs))


def test_the_reference_evaluator_agrees(ingot, forests):
    inputs = ingot.inputs_file(forests.inputs(30))
    ingot.call("verify", ingot.model_file(forests.model), "--inputs", inputs)


def test_ranks_share_the_rows(ingot, forests):
    inputs = forests.inputs(21)
    forests.check(inputs, ingot.evaluate(forests.model, inputs, "--devices", 2))


STUMP = Split("BRANCH_LEQ", 1, 0.5, False, {0: 1.0}, {0: 2.0})


def test_a_tree_may_be_deeper_than_any_call_stack(ingot):
    depth = 100_000
    tree = {0: float(depth)}
    for level in reversed(range(depth)):
        tree = Split("BRANCH_LEQ", 0, level, False, {0: float(level)}, tree)
    g = Graph()
    model = g.model(y=regressor(g, g.input("x", ["rows", "features"]), [tree]))
    x = f32([[0], [77_777], [1e9]])
    np.testing.assert_array_equal(ingot.evaluate(model, {"x": x})["y"], np.minimum(x, depth))


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "a tree has a cycle"),
        ({"nodes_falsenodeids": [0, 0, 0], "nodes_modes": ["BRANCH_EQ", "LEAF", "LEAF"]}, "cycle"),
        ({"nodes_truenodeids": [7, 0, 0]}, "tree 0 has no node 7"),
        ({"nodes_nodeids": [0, 1, 1]}, "two nodes with the id 1"),
        ({"nodes_featureids": [2, 0, 0]}, "tests feature 2, but the input has 2"),
        ({"nodes_featureids": [0]}, "nodes_featureids has 1 entries, not 3"),
        ({"nodes_modes": ["BRANCH_ODD", "LEAF", "LEAF"]}, "'BRANCH_ODD' is not supported"),
        ({"target_ids": [0, 1]}, "a weight for target 1, of 1"),
        ({"base_values": [1.0, 2.0]}, "2 base_values for 1 targets"),
    ],
)
def test_a_broken_tree_is_refused(ingot, flaw, words):
    g = Graph()
    message = ingot.compile_refusal(g.model(y=regressor(g, g.input("x", [1, 2]), [STUMP], **flaw)))
    assert words in message
    assert "TreeEnsembleRegressor" in message


def test_too_few_features_are_refused_at_run_time(ingot):
    g = Graph()
    bundle = ingot.compile(g.model(y=regressor(g, g.input("x", ["rows", "features"]), [STUMP])))
    assert "'x'" in ingot.run_refusal(bundle, {"x": f32([[0]])})


def test_strings_and_maps_become_numbers_with_labels(ingot):
    names = ["cat", "dog", "émeu"]
    tree = Split("BRANCH_LEQ", 0, 0.5, False, {0: 0.25, 2: 0.75}, {1: 1.0})
    g = Graph()
    label, scores = g.TreeEnsembleClassifier(
        g.input("x", ["rows", 1]),
        domain=ML,
        results=2,
        classlabels_strings=names,
        **attributes_of([tree], "class"),
    )
    model = g.model(
        label=g.Reshape(label, [-1, 1]),
        by_name=g.ZipMap(scores, domain=ML, classlabels_strings=names),
        by_number=g.ZipMap(scores, domain=ML, classlabels_int64s=[7, -1, 3]),
    )
    bundle = ingot.compile(model)
    outputs = ingot.run(bundle, {"x": f32([[0], [1]])})
    assert outputs["label"].tolist() == [[2], [1]]
    assert outputs["by_name"].tolist() == [[0.25, 0, 0.75], [0, 1, 0]]
    labels = {"label": names, "by_name": names, "by_number": [7, -1, 3]}
    assert ingot.report("inspect", bundle)["labels"] == api.load(bundle).labels == labels
    session = adapter.InferenceSession(bundle)
    assert [each.type for each in session.get_outputs()] == [
        "tensor(string)",
        "seq(map(string,tensor(float)))",
        "seq(map(int64,tensor(float)))",
    ]
    label_of_row, *maps = session.run(None, {"x": f32([[1]])})
    assert label_of_row.tolist() == [["dog"]]
    assert maps == [[{"cat": 0, "dog": 1, "émeu": 0}], [{7: 0, -1: 1, 3: 0}]]
    assert "label: 'cat', 'dog', 'émeu'" in ingot.call("inspect", bundle).stdout
    assert "holds strings" in ingot.compile_refusal(g.model(y=g.Neg(label)))
