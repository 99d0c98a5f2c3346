"""The operators of ai.onnx.ml, where ONNX Runtime's conventions decide the answer."""

import itertools

import ingot
import ingot.onnxruntime
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, numpy_helper

from tests.support.graph import Graph, f32, i64, normal

ML = "ai.onnx.ml"
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"]
NAMES = ["b", "a", "d", "c"]


def assert_agrees(g, outputs, calls, tolerance=2e-5):
    model = g.model()
    for name in outputs:
        model.graph.output.add(name=name)
    sessions = [
        runtime.InferenceSession(model.SerializeToString())
        for runtime in (ingot.onnxruntime, onnxruntime)
    ]
    our_types, their_types = ([each.type for each in one.get_outputs()] for one in sessions)
    assert our_types == their_types
    for inputs in calls:
        results = [session.run(None, inputs) for session in sessions]
        for value, ours, theirs in zip(outputs, *results, strict=True):
            if isinstance(theirs, list):
                assert ours == [pytest.approx(row, abs=tolerance) for row in theirs], value
            elif theirs.dtype.kind == "f":
                np.testing.assert_allclose(
                    ours, theirs, tolerance, tolerance, err_msg=value, strict=True
                )
            else:
                np.testing.assert_array_equal(ours, theirs, value, strict=True)


def stump(votes, first, second):
    """The leaves of x[0] <= 0, as dicts of weights."""
    pairs = [(leaf, *vote) for leaf, each in ((1, first), (2, second)) for vote in each.items()]
    leaves, ids, weights = map(list, zip(*pairs, strict=True))
    return {
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [0, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values": [0.0, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        f"{votes}_treeids": [0] * len(ids),
        f"{votes}_nodeids": leaves,
        f"{votes}_ids": ids,
        f"{votes}_weights": weights,
    }


ROWS = [{"x": normal(rows, 3)} for rows in (1, 37)]


def test_trees_with_two_classes():
    g, outputs = Graph(), []
    x = g.input("x", ["rows", 3])
    for leaves, base, transform in itertools.product(
        [
            ({0: 0.25}, {0: 0.75}),
            ({0: -0.25}, {0: 0.25}),
            ({1: 0.25}, {1: 0.75}),
            ({0: 0.75, 1: -0.25}, {0: -0.25, 1: 0.125}),
        ],
        [None, [0.125], [0.0625, 0.125]],
        TRANSFORMS[:3],
    ):
        outputs += g.TreeEnsembleClassifier(
            x,
            name=f"{leaves} {base} {transform}",
            domain=ML,
            results=2,
            classlabels_strings=NAMES[:2],
            base_values=base,
            post_transform=transform,
            **stump("class", *leaves),
        )
    assert_agrees(g, outputs, ROWS)


def test_every_transform():
    g, outputs = Graph(), []
    x = g.input("x", ["rows", 3])
    for transform in [*TRANSFORMS, "PROBIT"]:
        common = {"domain": ML, "post_transform": transform}
        leaves = {0: -0.25, 2: -0.125}, {0: 0.25, 1: 0.625, 2: 0.0}
        outputs += g.TreeEnsembleClassifier(
            x, results=2, classlabels_int64s=[5, 9, 7], **stump("class", *leaves), **common
        )
        for targets in (1, 3):
            votes = stump("target", {0: 0.25}, {targets - 1: 0.75})
            outputs.append(g.TreeEnsembleRegressor(x, n_targets=targets, **votes, **common))
            weights = {"coefficients": normal(3 * targets) / 50, "intercepts": [0.25] * targets}
            outputs.append(g.LinearRegressor(x, targets=targets, **weights, **common))
            if targets == 3 or transform != "PROBIT":
                labels = NAMES[: max(targets, 2)]
                outputs += g.LinearClassifier(
                    x, results=2, classlabels_strings=labels, **weights, **common
                )
    assert_agrees(g, outputs, ROWS)


def test_support_vector_machines():
    g, outputs = Graph(), []
    x = g.input("x", ["rows", 3])
    for kernel, counts, has_probabilities, transform in [
        ("RBF", [2, 3], False, "NONE"),
        ("LINEAR", [2, 3], False, "LOGISTIC"),
        ("POLY", [2, 3], True, "NONE"),
        ("SIGMOID", [2, 1, 3, 2], False, "SOFTMAX"),
        ("RBF", [2, 1, 3, 2], True, "NONE"),
        ("RBF", [1] * 13, True, "NONE"),
    ]:
        classes, vectors = len(counts), sum(counts)
        pairs = classes * (classes - 1) // 2
        common = {"domain": ML, "kernel_type": kernel, "kernel_params": [0.25, 0.5, 3.0]}
        common["support_vectors"] = normal(3 * vectors)
        odds = {"prob_a": normal(pairs) - 2, "prob_b": normal(pairs) / 4}
        outputs += g.SVMClassifier(
            x,
            results=2,
            classlabels_ints=list(range(classes, 0, -1)),
            vectors_per_class=counts,
            coefficients=normal((classes - 1) * vectors),
            rho=normal(pairs) / 8,
            post_transform=transform,
            **(odds if has_probabilities else {}),
            **common,
        )
        machine = {"n_supports": vectors, "coefficients": normal(vectors), "rho": [0.25]}
        outputs.append(g.SVMRegressor(x, one_class=int(has_probabilities), **machine, **common))
    linear = {"domain": ML, "kernel_params": [0.0, 0.0, 0.0], "rho": [0.25]}
    outputs.append(g.SVMRegressor(x, n_supports=0, coefficients=normal(3), **linear))
    for labels in ([3, 1], [3, 1, 4]):
        weights = normal(3 * len(labels))
        outputs += g.SVMClassifier(
            x, results=2, classlabels_ints=labels, coefficients=weights, **linear
        )
    for metric in ("euclidean", "sqeuclidean"):
        outputs.append(g.CDist(x, normal(5, 3), domain="com.microsoft", metric=metric))
    assert_agrees(g, outputs, ROWS)


def test_features():
    g = Graph()
    g.import_domain(ML, 4)
    x, n = g.input("x", ["rows", 3]), g.input("n", ["rows", 3], np.int64)
    keys = {"keys_int64s": [9, 2**53 + 1, -4, 2, 9, 0], "domain": ML}
    names = g.LabelEncoder(n, **keys, values_strings=[*NAMES, "e", "a"], default_string="?")
    doubles = {
        f"{what}_tensor": numpy_helper.from_array(np.array(values, np.float64))
        for what, values in {"values": [1, 2, 3, 4, 5, 6], "default": [0.1]}.items()
    }
    classes = g.constant(np.array(NAMES, object))
    outputs = [
        g.Scaler(x, domain=ML, offset=[1.0, 2.0, 3.0], scale=[2.0, 0.5, -1.0]),
        g.Scaler(n, domain=ML, offset=[0.5], scale=[2.0]),
        g.Imputer(x, domain=ML, imputed_value_floats=[4.0, 5.0, 6.0], replaced_value_float=np.nan),
        g.Imputer(x, domain=ML, imputed_value_floats=[4.0], replaced_value_float=0.0),
        g.Imputer(n, domain=ML, imputed_value_int64s=[7, 8, 9], replaced_value_int64=-4),
        *(g.Normalizer(x, domain=ML, norm=norm) for norm in ("MAX", "L1", "L2")),
        g.FeatureVectorizer(x, x, domain=ML, inputdimensions=[2, 5]),
        *(g.OneHotEncoder(each, domain=ML, cats_int64s=[2, 0, -1, 9, 5]) for each in (x, n)),
        g.OneHotEncoder(whole := g.Cast(x, to=TensorProto.INT64), domain=ML, cats_int64s=[0, 2]),
        g.LabelEncoder(whole, domain=ML, keys_int64s=[0, 2], values_int64s=[7, 8]),
        g.CategoryMapper(whole, domain=ML, cats_int64s=[0, 2], cats_strings=["zero", "two"]),
        g.LabelEncoder(x, domain=ML, keys_floats=[2.5, np.nan, 0.0], values_int64s=[1, 2, 3]),
        g.LabelEncoder(n, **keys, values_floats=normal(6)),
        g.LabelEncoder(n, **keys, **doubles),
        names,
        g.Cast(names, to=TensorProto.STRING),
        g.LabelEncoder(names, domain=ML, keys_strings=["a", "?"], values_int64s=[10, 20]),
        g.OneHotEncoder(names, domain=ML, cats_strings=["d", "a"]),
        g.CategoryMapper(n, domain=ML, cats_int64s=[2, 9], cats_strings=["two", "nine"]),
        g.CategoryMapper(names, domain=ML, cats_int64s=[2, 9], cats_strings=["a", "b"]),
        g.ArrayFeatureExtractor(classes, g.ArgMax(n, axis=1), domain=ML),
        g.ZipMap(g.Cast(g.Sign(n), to=TensorProto.FLOAT), domain=ML, classlabels_int64s=[5, 3, 4]),
        g.ZipMap(g.Cast(g.Sign(n), to=TensorProto.FLOAT), domain=ML, classlabels_strings=NAMES[1:]),
    ]
    inputs = {
        "x": f32([[2.5, np.nan, -0.0], [0, 0, 0], [-1.5, -3, -2], [9, 5, 1]]),
        "n": i64([[9, 2**53, 2**53 + 1], [-4, 0, 2], [-5, 10, 5], [1, -1, 3]]),
    }
    assert_agrees(g, outputs, [inputs, {name: each[:1] for name, each in inputs.items()}])


def test_an_unknown_category_is_an_error_if_the_encoder_says_so(tmp_path):
    g = Graph()
    x = g.input("x", ["rows"], np.int64)
    model = g.model(y=g.OneHotEncoder(x, name="colours", domain=ML, cats_int64s=[4, 2], zeros=0))
    encoder = ingot.load(ingot.compile(model, tmp_path / "encoder.ingot"))
    assert encoder.run({"x": i64([2, 4])})["y"].tolist() == [[0, 1], [1, 0]]
    with pytest.raises(ingot.BadInputError, match=r"'colours'.*one of its categories"):
        encoder.run({"x": i64([2, 3])})
