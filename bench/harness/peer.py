"""Another runtime with a model loaded.

    python -m bench.harness.peer PEER MODEL INPUTS THREADS [f32|bf16]

Inputs and outputs stay bound, so that a run copies neither.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import onnxruntime
import openvino

from bench.harness import contenders, oracle

Run = Callable[[], object]


def _load_onnxruntime(
    model: str, inputs: oracle.Arrays, threads: int, precision: str = "f32"
) -> Run:
    del precision  # On x86 CPUs, ONNX Runtime has no bf16.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    return lambda: session.run_with_iobinding(binding)


def _load_openvino(model: str, inputs: oracle.Arrays, threads: int, precision: str = "f32") -> Run:
    settings = {
        # Left alone, OpenVINO computes in bf16 on processors that have it.
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    for name, array in inputs.items():
        request.set_tensor(name, openvino.Tensor(array))
    return lambda: request.infer(share_outputs=True)


LOADERS = {"onnxruntime": _load_onnxruntime, "openvino": _load_openvino}


if __name__ == "__main__":
    peer, model, inputs, threads, *precision = sys.argv[1:]
    arrays = oracle.load(Path(inputs))
    contenders.serve(LOADERS[peer](model, arrays, int(threads), *precision))
