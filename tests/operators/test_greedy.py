"""Determinants and non-maximum suppression, at dynamic sizes."""

import numpy as np

from tests.support.graph import Graph, f32, i64, normal
from tests.support.reference import assert_close


def test_determinants(ingot):
    g = Graph()
    bundle = ingot.compile(g.model(y=g.Det(g.input("x", ["batch", "n", "n"]))))
    needs_pivots = f32([[[0, 1, 0], [0, 0, 2], [3, 0, 0]], [[1, 2, 3], [0, 0, 0], [4, 5, 6]]])
    for x in (normal(3, 6, 6), normal(2, 1, 1), needs_pivots):
        assert_close(ingot.run(bundle, {"x": x}), {"y": np.linalg.det(x)})


def overlap(a, b):
    shared = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0).prod()
    return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


def test_non_maximum_suppression(ingot):
    g = Graph()
    boxes, scores = g.input("boxes", ["batch", "n", 4]), g.input("scores", ["batch", 3, "n"])
    y = g.NonMaxSuppression(boxes, scores, g.input("most", [1], np.int64), [0.3], [0.1])
    bundle = ingot.compile(g.model(y=y))
    for batch, n, most in ((2, 60, 2**62), (2, 60, 4), (1, 5, 0), (1, 0, 3)):
        corners, scores = normal(batch, n, 2), normal(batch, 3, n)
        boxes = np.concatenate([corners, corners + 1 + corners[..., ::-1] % 1], -1)
        expected = []
        for image, kind in np.ndindex(batch, 3):
            kept = []
            for box in np.argsort(-scores[image, kind]):
                clear = all(overlap(boxes[image, box], boxes[image, k]) <= 0.3 for k in kept)
                if scores[image, kind, box] > 0.1 and clear and len(kept) < most:
                    kept.append(box)
            expected += [[image, kind, box] for box in kept]
        outputs = ingot.run(bundle, {"boxes": boxes, "scores": scores, "most": i64([most])})
        np.testing.assert_array_equal(outputs["y"], i64(expected).reshape(-1, 3), strict=True)
