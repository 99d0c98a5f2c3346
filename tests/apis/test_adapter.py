"""The adapter for ONNX Runtime's interface. `./dev bench libraries` has it under real libraries."""

import importlib
import json
import os
import pickle
import queue
import sys
import textwrap
from pathlib import Path

import ingot as api
import ingot.onnxruntime as ort
import numpy as np
import onnx
import onnx.parser
import pytest
from ingot.onnxruntime.capi import onnxruntime_pybind11_state as errors

from tests.support.c_program import output_of
from tests.support.graph import f32, i64

X = f32([[1, 2], [3, 4], [5, 6]])
VALUES = """
    values (float[n, ?] x, float[2] w, int64 c)
        => (float[rows, columns] y, float[] z, int64 d, seq(float[]) pair, seq(float[]) rows)
        <float[2] w = {10, 20}, float scale = {2}> {
      sum = Add(x, w)
      y = Mul(sum, scale)
      z = Neg(x)
      d = Neg(c)
      pair = SequenceConstruct(z, sum)
      rows = SplitToSequence <keepdims = 0> (z)
    }"""
FEED = {"x": X, "c": i64(7)}
Y = 2 * (X + f32([10, 20]))


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 20]> {graph}')


def session_of(graph, options=None):
    return ort.InferenceSession(parsed(graph).SerializeToString(), options)


def assert_equal(actual, expected):
    np.testing.assert_equal(actual, expected, strict=True)


@pytest.fixture(scope="module", autouse=True)
def cache(shared_cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGOT_CACHE_DIR", str(shared_cache))
        yield


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    model = parsed(VALUES)
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    model.producer_name, model.model_version, model.doc_string = "tests", 3, "Adds."
    onnx.helper.set_model_props(model, {"labels": "猫\n\0dog", "empty": ""})
    path = tmp_path_factory.mktemp("adapter") / "values.onnx"
    onnx.save(model, path)
    return path


@pytest.fixture(scope="module")
def session(cache, path):
    return ort.InferenceSession(path, providers=ort.get_available_providers())


def test_a_session_describes_the_model_as_its_file_does(session, path):
    assert session.get_inputs() == [
        ort.NodeArg("x", "tensor(float)", ["n", None]),
        ort.NodeArg("c", "tensor(int64)", []),
    ]
    assert session.get_overridable_initializers() == [ort.NodeArg("w", "tensor(float)", [2])]
    y, z, d, pair, _ = session.get_outputs()
    assert (y.shape[0], z.shape[0], d.shape, pair.type) == ("rows", "n", [], "seq(tensor(float))")
    labels = {"labels": "猫\n\0dog", "empty": ""}
    assert session.get_modelmeta() == ort.ModelMetadata(labels, "tests", "", 3, "Adds.", "values")
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert session._model_path == str(path)


def test_a_bundle_has_the_metadata_and_a_command_shows_the_rest(ingot, path):
    bundle = ingot.compile(path, "--feed", "w")
    labels = {"labels": "猫\n\0dog", "empty": ""}
    assert api.load(bundle).metadata == ingot.report("inspect", bundle)["metadata"] == labels
    of_bundle = ort.InferenceSession(bundle)
    assert of_bundle.get_modelmeta().custom_metadata_map == labels
    assert_equal(of_bundle.run(["y"], FEED | {"w": f32([0, 0])}), [2 * X])
    assert "w tensor(float)[2], with an initializer" in ingot.call("describe", path).stdout
    assert "no input to feed 'scale'" in ingot.compile_refusal(path, "--feed", "scale")


def test_sequences_come_back_as_lists(session):
    assert_equal(session.run(None, FEED), [Y, -X, i64(-7), [-X, Y / 2], list(-X)])
    assert session.run(["rows"], FEED | {"x": X[:0]}) == [[]]


def test_an_input_may_have_any_usual_form(session):
    unaligned = np.frombuffer(b"?" + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for x in np.asfortranarray(X), unaligned, X.tolist(), ort.OrtValue.ortvalue_from_numpy(X):
        assert_equal(session.run(["y", "y"], {"x": x, "c": np.int64(1)}), [Y, Y])
    assert_equal(session.run(["d"], FEED | {"c": [4, 5]}), [i64([-4, -5])])


def test_a_session_pickles(session):
    assert_equal(pickle.loads(pickle.dumps(session)).run(["y"], FEED), [Y])


def test_an_initializer_can_be_fed(session):
    for w in f32([1, 1]), f32([0, -1]):
        assert_equal(session.run(["y"], FEED | {"w": w}), [2 * (X + w)])
    assert_equal(session.run(["y"], FEED), [Y])


def test_options_replace_initializers_and_fix_sizes(path):
    options = ort.SessionOptions()
    options.add_initializer("scale", ort.OrtValue.ortvalue_from_numpy(f32(3)))
    options.add_free_dimension_override_by_denotation("data_batch", 3)
    options.add_free_dimension_override_by_name("absent", 1)
    session = ort.InferenceSession(path, options)
    assert session.get_inputs()[0].shape == [3, None]
    assert_equal(session.run(["y"], FEED), [1.5 * Y])
    with pytest.raises(errors.InvalidArgument, match="input 'x'"):
        session.run(None, FEED | {"x": X[:2]})
    options.add_initializer("scale", ort.OrtValue.ortvalue_from_numpy(f32([3, 3])))
    with pytest.raises(errors.InvalidGraph, match="initializer 'scale' has another type or shape"):
        ort.InferenceSession(path, options)


def test_an_input_without_a_shape_takes_any_rank_after_the_file_is_gone(tmp_path):
    onnx.save(parsed("g (float[] x) => (float[] y) { y = Neg(x) }"), tmp_path / "m.onnx")
    session = ort.InferenceSession(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").unlink()
    for x in X, X[:1], f32(1):
        assert_equal(session.run(None, {"x": x}), [np.asarray(-x)])


def test_what_a_bundle_must_fix_is_compiled_for_each_call():
    with pytest.warns(UserWarning, match="compiled anew for each kind of call"):
        session = session_of("""g (float[n, m] x, int64[k] shape) => (float[] y) {
            y = Reshape(x, shape) }""")
    for shape in [6], [1, 2, 3]:
        assert_equal(session.run(None, {"x": X, "shape": i64(shape)}), [X.reshape(shape)])

    session = session_of(
        "g (float[n, 2] x) => (float[] y) { s = Squeeze(x) y = Softmax <axis = 0> (s) }"
    )
    assert session.run(None, {"x": f32([[0, 0]])})[0].tolist() == [0.5, 0.5]

    session = session_of(
        "g (float[n] x) => (seq(float[]) y) <int64 part = {2}> { y = SplitToSequence(x, part) }"
    )
    assert_equal(session.run(None, {"x": f32([1, 2, 3])}), [[f32([1, 2]), f32([3])]])


@pytest.mark.parametrize(
    ("names", "feed", "complaint"),
    [
        (["other"], FEED, "unknown output 'other'"),
        (None, {"x": X}, "input 'c' is missing"),
        (None, FEED | {"other": X}, "unknown input 'other'"),
        (None, FEED | {"x": X.astype(np.float64)}, "the element type differs"),
        (None, FEED | {"x": X[0]}, "the rank differs"),
        (None, FEED | {"x": [[1], [2, 3]]}, "input 'x' is no tensor"),
        (None, FEED | {"x": None}, "must be an array"),
        (None, FEED | {"w": i64([1, 2])}, "the element type differs"),
    ],
)
def test_a_bad_call_is_an_invalid_argument(session, names, feed, complaint):
    with pytest.raises(errors.InvalidArgument, match=complaint):
        session.run(names, feed)


def test_a_bad_model_raises_what_onnx_runtime_does(tmp_path):
    for absent in tmp_path / "absent.onnx", tmp_path:
        with pytest.raises(errors.NoSuchFile, match="cannot read"):
            ort.InferenceSession(absent)
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(b"not a model")
    with pytest.raises(errors.InvalidGraph, match="Unheard"):
        session_of("g (float x) => (float y) { y = Unheard(x) }")
    with pytest.raises(errors.InvalidGraph, match="input 'x' is not a tensor"):
        session_of("g (seq(float[n]) x) => (int64 y) { y = SequenceLength(x) }")
    with pytest.raises(errors.NotImplemented, match="DLPack"):
        ort.OrtValue.ortvalue_from_numpy(X, "cuda")
    with pytest.raises(errors.NotImplemented, match="no SparseTensor"):
        ort.SparseTensor.sparse_coo_from_numpy()


def test_terminate_holds_until_it_is_cleared(session):
    options = ort.RunOptions()
    options.terminate = True
    with pytest.raises(errors.Fail, match="terminate"):
        session.run(None, FEED, options)
    options.terminate = False
    assert_equal(session.run(["y"], FEED, options), [Y])


def test_a_value_shares_the_memory_of_its_array(session):
    x = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(x)
    facts = value.data_ptr(), value.shape(), value.data_type(), value.element_type()
    assert facts == (x.ctypes.data, [3, 2], "tensor(float)", onnx.TensorProto.FLOAT)
    value.update_inplace(-X)
    assert_equal([x, np.from_dlpack(value), np.asarray(value)], [-X] * 3)
    with pytest.raises(errors.Fail, match="cannot take"):
        value.update_inplace(X.astype(np.int32))
    z, pair = session.run_with_ort_values(["z", "pair"], FEED | {"x": value})
    assert_equal(z.numpy(), X)
    assert (pair.is_tensor(), pair.data_type()) == (False, "seq(tensor(float))")


def test_a_binding_reads_and_writes_the_callers_memory(session):
    x, y = X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_cpu_input("c", i64(7))
    with pytest.raises(errors.Fail, match="no output is bound"):
        session.run_with_iobinding(binding)
    binding.bind_output("d")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    binding.bind_ortvalue_output("z", ort.OrtValue.ortvalue_from_numpy(x))  # In place.
    session.run_with_iobinding(binding)
    assert_equal([x, y], [-X, Y])
    session.run_with_iobinding(binding)
    assert_equal(binding.copy_outputs_to_cpu(), [i64(-7), Y - 4 * X, X])

    binding.bind_cpu_input("x", X[:2])
    with pytest.raises(errors.InvalidArgument, match="output 'y'"):
        session.run_with_iobinding(binding)
    with pytest.raises(errors.InvalidArgument, match="null pointer"):
        binding.bind_input("x", "cpu", 0, np.float32, [1, 2], 0)


def test_run_async_calls_back_with_the_outputs_or_the_error(session):
    answers = queue.Queue()
    session.run_async(["y"], FEED, lambda *answer: answers.put(answer), "data")
    assert_equal(answers.get(timeout=60), ([Y], "data", ""))
    session.run_async(["y"], {}, lambda *answer: answers.put(answer), None)
    assert "is missing" in answers.get(timeout=60)[2]


def test_options_that_ask_for_files_get_them(path, tmp_path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    with pytest.warns(UserWarning, match="is the model unchanged"):
        session = ort.InferenceSession(path, options)
    assert (tmp_path / "optimised.onnx").read_bytes() == path.read_bytes()
    session.run(None, FEED)
    events = json.loads(Path(session.end_profiling()).read_text())
    assert [event["name"] for event in events] == ["session_initialization", "model_run"]


LIBRARY = """
    import importlib.metadata, multiprocessing, sys
    import numpy, onnxruntime
    from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
    from onnxruntime.transformers.io_binding_helper import TypeHelper

    def negated(c):
        dtype = TypeHelper.ort_type_to_numpy_type("tensor(int64)")
        try:
            session = onnxruntime.InferenceSession(sys.argv[1])
            return session.run(["d"], {"x": [[1, 2]], "c": numpy.array(c, dtype)} if c else {})[0]
        except InvalidArgument:
            return importlib.metadata.version("onnxruntime")

    def main():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(*pool.map(negated, [5, 0]))
"""


@pytest.mark.parametrize(
    "words",
    [
        ("-m", "ingot.onnxruntime", "-c", "import library; library.main()"),
        ("-c", "import ingot.onnxruntime as o; o.install(); import library; library.main()"),
    ],
    ids=["command", "install"],
)
def test_it_stands_in_under_a_library_and_its_workers(words, session, path, tmp_path):
    (tmp_path / "library.py").write_text(textwrap.dedent(LIBRARY))
    printed = output_of(sys.executable, *words, path, cwd=tmp_path, env=os.environ)
    assert printed.split() == ["-5", ort.__version__]


def test_it_is_too_late_to_stand_in_once_the_real_one_is_imported(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", importlib)
    with pytest.raises(api.FailedError, match="imported already"):
        ort.install()
