"""The Python package: compiling and running. release/check_peers.py has it beside PyTorch."""

import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ingot as api
import ingot.onnxruntime as ort
import ml_dtypes
import numpy as np
import onnx
import pytest

from tests.support.command import DEADLINE_SECONDS
from tests.support.graph import Graph, f32, normal
from tests.support.tensor_files import safetensors
from tests.support.training import FEATURES, WEIGHTS, linear

X = normal(4, FEATURES)


def expected(x):
    return pytest.approx(x @ WEIGHTS["w"] + WEIGHTS["b"], abs=1e-5)


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return api.compile(linear(), tmp_path_factory.mktemp("linear") / "m.ingot", no_cache=True)


def test_a_model_describes_itself_and_runs_from_a_path_or_memory(bundle):
    for model in api.load(bundle), api.load(str(bundle)), api.load(bundle.read_bytes()):
        assert model.inputs == [api.Port("x", "f32", ("batch", FEATURES))]
        assert model.outputs == [api.Port("y", "f32", ("batch", 3))]
        first, second = model.run({"x": X}), model.run({"x": -X[:2]})
        assert (first, second) == ({"y": expected(X)}, {"y": expected(-X[:2])})
        assert first["y"].flags.writeable
        assert model.run({"x": X[:0]})["y"].shape == (0, 3)


def test_compile_takes_the_flags_of_the_command(ingot, tmp_path):
    g = Graph()
    model = g.model(y=g.Add(g.input("x", ["n", "m"]), g.input("bias", [2])))
    onnx.save(model, tmp_path / "m.onnx")
    bias = f32([1, 2])
    made = api.compile(
        tmp_path / "m.onnx",
        target=["cpu:x86-64-v2", "cpu:x86-64-v3"],
        dims={"n": (1, 8), "m": 2},
        bind={"bias": bias},
        optimize=False,
        strict=True,
    )
    flags = ("--target", "cpu:x86-64-v2", "--target", "cpu:x86-64-v3", "--dim", "n=1..8")
    more = ("--dim", "m=2", "--bind", f"bias={ingot.array_file(bias)}", "-O0")
    assert made == tmp_path / "m.ingot"
    assert made.read_bytes() == ingot.compile(model, *flags, *more).read_bytes()


def test_every_type_passes_both_ways(tmp_path):
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
    types = [np.dtype(each) for each in (*names.split(), ml_dtypes.bfloat16)]
    arrays = {each.name: np.arange(6).reshape(2, 3).astype(each) for each in types}
    g = Graph()
    model = g.model(**{f"{name}.T": g.Transpose(name) for name in g.inputs(arrays)})
    outputs = api.load(api.compile(model, tmp_path / "m.ingot")).run(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(outputs[f"{name}.T"], array.T, strict=True)


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ({"x": X.astype(">f4")}, "byte order, not >f4"),
        ({"x": X.astype(np.complex64)}, "a type that no model takes"),
        ({"x": X.tolist()}, "must be an array.*not list"),
        ({"x": None}, "must be an array.*not NoneType"),
        ({0: X}, "0 is not the name of an input"),
        ({"x\0y": X}, "is not the name of an input"),
        ([X], "must map names to arrays"),
        (None, "must map names to arrays"),
    ],
)
def test_a_bad_array_is_refused_and_the_next_call_works(bundle, inputs, complaint):
    model = api.load(bundle)
    with pytest.raises(api.BadInputError, match=complaint):
        model.run(inputs)
    assert model.run({"x": X})["y"] == expected(X)


def test_an_input_may_have_any_strides(tmp_path):
    def views(dtype):
        whole = np.arange(4 * 6 * 8).reshape(4, 6, 8).astype(dtype)
        yield from (
            whole.T,
            whole[::-1, ::2],
            whole[..., 1::3],
            whole[1:3, 2:5],
            whole[:, :1, ::-1],
        )
        yield np.broadcast_to(whole[0, :, :1], (3, 6, 2))
        records = np.zeros(whole.shape, [("flag", np.int8), ("value", dtype)])
        records["value"] = whole
        yield records["value"]
        yield np.frombuffer(b"?" + whole.tobytes(), dtype, offset=1).reshape(whole.shape)

    types = {str(np.dtype(each)): each for each in (np.uint8, ml_dtypes.bfloat16, "f4", "i8")}
    g = Graph()
    outputs = {f"{name}.out": g.input(name, list("abc"), dtype) for name, dtype in types.items()}
    model = api.load(api.compile(g.model(**outputs), tmp_path / "m.ingot"))
    for arrays in zip(*map(views, types.values()), strict=True):
        given = api.Context(model).run(dict(zip(types, arrays, strict=True)), copy=False)
        np.testing.assert_equal(list(given.values()), list(arrays), strict=True)


def test_a_pickle_holds_the_bundle_and_its_weights(bundle, tmp_path):
    path, weights = tmp_path / "m.ingot", tmp_path / "w.safetensors"
    path.write_bytes(bundle.read_bytes())
    weights.write_bytes(safetensors({name: -each for name, each in WEIGHTS.items()}))
    plain, negated = api.load(path, threads=1), api.load(path, weights=weights)
    other = api.load(bundle.read_bytes())
    pickled = pickle.dumps([plain, negated, other])
    path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(api.FailedError, match="overwritten"):
        pickle.dumps(plain)
    path.unlink()
    weights.unlink()
    ys = [model.run({"x": X})["y"] for model in pickle.loads(pickled)]
    assert [ys[0], -ys[1], ys[2]] == [expected(X)] * 3


def test_errors_have_the_text_of_the_command(ingot, bundle, tmp_path):
    def check(printed, call, *arguments):
        with pytest.raises(ValueError) as raised:
            call(*arguments)
        assert printed.stderr.endswith(f"ingot: error: {raised.value}\n")

    for inputs in {"x": X.astype(np.float64)}, {"x": X[:, :2].copy()}, {"z": X}:
        printed = ingot.call("run", bundle, "--inputs", ingot.inputs_file(inputs), status=2)
        check(printed, api.load(bundle).run, inputs)
    newer = tmp_path / "newer.ingot"
    newer.write_bytes(bundle.read_bytes()[:8] + b"\x63" + bundle.read_bytes()[9:])
    for path in newer, tmp_path / "absent":
        check(ingot.call("run", path, status=2), api.load, path)
        check(ingot.call("compile", path, "-o", "x", status=2), api.compile, path, tmp_path / "x")


def test_outputs_without_a_copy_are_guarded(bundle):
    context = api.Context(api.load(bundle))
    row = context.run({"x": X}, copy=False)["y"][1]
    assert not row.flags.writeable
    with pytest.raises(api.BadInputError, match="delete them"):
        context.run({"x": -X})
    del row
    view = context.run({"x": -X}, copy=False)["y"]
    del context
    assert view == expected(-X)


def test_each_context_has_its_own_state(tmp_path):
    g = Graph()
    total = g.Add(g.input("total", [1]), g.input("x", [1]))
    onnx_model = g.model(next=total, y=g.Neg(total))
    model = api.load(api.compile(onnx_model, tmp_path / "m.ingot", state={"total": "next"}))
    assert model.states == [api.Port("total", "f32", (1,))]
    for runner in model, api.Context(model):
        assert [runner.run({"x": f32([2])})["y"][0] for _ in range(2)] == [-2, -4]
        runner.reset_state()
        assert runner.run({"x": f32([1])})["y"] == [-1]
    with pytest.raises(api.BadInputError, match="would lose the values of its states"):
        pickle.dumps(model)
    model.reset_state()
    assert pickle.loads(pickle.dumps(model)).run({"x": f32([3])})["y"] == [-3]


def test_threads_share_a_model_or_a_context(bundle):
    model = api.load(bundle, threads=1)
    inputs = [normal(rows, FEATURES) for rows in range(1, 41)] * 10
    for runner in model, api.Context(model):
        with ThreadPoolExecutor(8) as pool:
            outputs = pool.map(runner.run, [{"x": x} for x in inputs])
        assert list(outputs) == [{"y": expected(x)} for x in inputs]


def test_python_goes_on_during_a_call(tmp_path):
    g = Graph()
    x = g.input("x", [1500, 1500])
    model = api.load(api.compile(g.model(y=g.MatMul(x, x)), tmp_path / "m.ingot"), threads=1)
    worker = threading.Thread(target=model.run, args=[{"x": normal(1500, 1500)}])
    interval = sys.getswitchinterval()
    # This thread then runs only if the other gives up the GIL of its own accord.
    sys.setswitchinterval(1000)
    try:
        worker.start()
        turns = 0
        while worker.is_alive():
            turns += 1
            time.sleep(0.0001)
    finally:
        sys.setswitchinterval(interval)
    assert turns > 3


def test_a_forked_child_can_use_and_drop_a_model(bundle):
    script = """if True:
        import os, sys, numpy, ingot
        model, x = ingot.load(sys.argv[1], threads=3), numpy.ones((9999, 5), "f")
        before = model.run({"x": x})["y"]
        if os.fork() == 0:
            assert (model.run({"x": x})["y"] == before).all()
            own = ingot.Context(model)
            del model
            assert (own.run({"x": x})["y"] == before).all()
        else:
            sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    command = [sys.executable, "-W", "ignore", "-c", script, bundle]
    assert subprocess.run(command, timeout=DEADLINE_SECONDS, check=False).returncode == 0


def test_the_interpreter_may_end_while_daemon_threads_run(bundle):
    script = f"""if True:
        import sys, threading, time, ingot, numpy
        model, x = ingot.load(sys.argv[1], threads=2), numpy.ones((64, {FEATURES}), "f")
        def serve():
            while True:
                model.run({{"x": x}})
        for _ in range(4):
            threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.05)
    """
    for _ in range(3):
        command = [sys.executable, "-c", script, bundle]
        ended = subprocess.run(command, timeout=DEADLINE_SECONDS, capture_output=True, check=False)
        assert (ended.returncode, ended.stderr) == (0, b"")


def test_the_environment_and_arguments_choose_threads_and_device(bundle, monkeypatch):
    before = len(os.listdir("/proc/self/task"))
    monkeypatch.setenv("INGOT_THREADS", "5")
    context = api.Context(api.load(bundle))
    assert len(os.listdir("/proc/self/task")) >= before + 4
    del context
    with pytest.raises(api.BadInputError, match="threads must be from 1 to 1024, not -1"):
        api.Context(api.load(bundle), threads=-1)
    with pytest.raises(api.BadInputError, match="to run it on a GPU"):
        api.load(bundle, device=0)


def test_a_script_for_onnx_runtime_needs_one_other_import(bundle):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    options.add_free_dimension_override_by_name("batch", 4)
    session = ort.InferenceSession(linear().SerializeToString(), options, ["CPUExecutionProvider"])
    assert session.get_inputs() == [ort.NodeArg("x", "tensor(float)", [4, FEATURES])]
    assert session.get_outputs()[0].name == "y"
    for x in X, np.asfortranarray(X), X.tolist():
        assert session.run(None, {"x": x}) == [expected(X)]
    assert session.run(["y", "y"], {"x": X}) == [expected(X)] * 2
    with pytest.raises(ValueError, match="unknown output 'z'"):
        session.run(["z"], {"x": X})
    with pytest.warns(UserWarning, match="CUDAExecutionProvider is not in use"):
        ort.InferenceSession(bundle, providers=[("CUDAExecutionProvider", {})])


def test_options_that_would_be_ignored_are_refused(bundle, tmp_path):
    with pytest.raises(api.BadInputError, match="no option shuffle;"):
        api.train(bundle, "data.npz", shuffle=False)
    with pytest.raises(api.BadInputError, match="no option cache;"):
        api.compile(linear(), tmp_path / "m.ingot", strict=False, cache=False)
    with pytest.raises(api.BadInputError, match="for a PyTorch module"):
        api.compile(linear(), tmp_path / "m.ingot", dynamic_axes={"x": {1: "n"}})

    options = ort.SessionOptions()
    options.add_session_config_entry("session.set_denormal_as_zero", "0")
    with pytest.raises(api.BadInputError, match="denormal"):
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    with pytest.raises(api.BadInputError, match="write a bundle"):
        ort.InferenceSession(bundle, options)


def test_large_outputs_stay_the_callers_own(ingot):
    g = Graph()
    y = g.Neg(g.input("x", ["n"]))
    model = api.load(ingot.compile(g.model(y=y, same=y, more=g.Abs(y))))
    inputs = [normal(n) + i for i, n in enumerate([50_000, 50_000, 50_000, 9000, 3, 60_000])]
    kept = []
    for x in inputs:
        model.run({"x": x + 1})
        kept.append(model.run({"x": x}))
    del model
    for x, outputs in zip(inputs, kept, strict=True):
        outputs["same"][:] = 0
        np.testing.assert_array_equal(outputs["y"], -x)
        np.testing.assert_array_equal(outputs["more"], abs(x))
