"""Right answers, from the onnx package's reference evaluator."""

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


class BatchNormalization(OpRun):
    """Inference only. Below opset 14, the package's own mixes in the statistics of the batch."""

    def _run(self, x, scale, bias, mean, variance, epsilon, **_):
        channels_last = np.moveaxis(x, 1, -1)
        y = (channels_last - mean) / np.sqrt(variance + epsilon) * scale + bias
        return (np.moveaxis(y, -1, 1).astype(x.dtype),)


def evaluate(model, inputs):
    evaluator = ReferenceEvaluator(model, new_ops=[BatchNormalization])
    return dict(zip(evaluator.output_names, evaluator.run(None, inputs), strict=True))


def assert_close(actual, expected, tolerance=1e-4):
    """Each output has the right type and shape, and is within `tolerance` of its largest value."""
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        assert np.isfinite(wanted).all()
        bound = tolerance * np.abs(wanted).max(initial=0)
        np.testing.assert_allclose(actual[name], wanted, 0, bound, err_msg=name, strict=True)
