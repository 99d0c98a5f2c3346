"""Bad input gets exit status 2, a message that names the cause, and no output file."""

import io
import pickle
import re
import zipfile

import numpy as np
import pytest

from tests.support import networks
from tests.support.graph import Graph, normal

INPUTS = {"x": normal(2, 5)}


def pytorch_checkpoint():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({"weight": [1.0]}, protocol=2))
    return file.getvalue()


NOT_MODELS = {
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n", "Git LFS"),
    "html": (b"<!DOCTYPE html>\n<html><body>Sign in</body></html>\n", "HTML"),
    "pickle": (pickle.dumps({"weight": [1.0]}, protocol=2), "pickle"),
    "checkpoint": (pytorch_checkpoint(), "PyTorch"),
    "cut": (networks.perceptron().SerializeToString()[:-300], "cut.off"),
    "empty": (b"", "empty"),
    "text": (b"These are not the bytes of a model.\n", "ONNX"),
}


@pytest.fixture
def bundle(ingot):
    return ingot.compile(networks.perceptron())


@pytest.mark.parametrize(("contents", "cause"), NOT_MODELS.values(), ids=NOT_MODELS)
def test_file_that_is_not_a_model(ingot, tmp_path, contents, cause):
    path = tmp_path / "download.onnx"
    path.write_bytes(contents)
    message = ingot.compile_refusal(path)
    assert "download.onnx" in message
    assert re.search(cause, message)


def test_missing_files_are_named(ingot, tmp_path, bundle):
    assert "absent.onnx" in ingot.compile_refusal(tmp_path / "absent.onnx")
    assert "absent.ingot" in ingot.run_refusal(tmp_path / "absent.ingot", INPUTS)
    assert "absent.npz" in ingot.refusal("run", bundle, "--inputs", "absent.npz")


def test_node_whose_operands_do_not_fit(ingot):
    g = Graph()
    y = g.MatMul(g.input("x", [2, 17]), g.weight(23, 4), name="projection")
    message = ingot.compile_refusal(g.model(y=y))
    assert all(word in message for word in ("projection", "17", "23"))


def test_node_that_reads_an_undefined_value(ingot):
    g = Graph()
    assert "nowhere" in ingot.compile_refusal(g.model(y=g.Add(g.input("x", [2]), "nowhere")))


def test_scan_whose_first_state_does_not_fit_its_body(ingot):
    g = Graph()
    body = g.subgraph()
    total = body.Add(body.parameter(), body.parameter())
    y = g.Scan(
        g.input("first", [1]), g.input("x", [3, 2]), body=body.body(total), num_scan_inputs=1
    )
    assert "starts as f32[1]" in ingot.compile_refusal(g.model(y=y), "--assume-equal-dims")


def test_graph_text_that_cannot_be_printed_back(ingot, tmp_path):
    path = tmp_path / "model.mlir"
    path.write_text("func.func @predict() { %0 = ingot.constant(array<i1: 0>) : i64[] return }")
    assert "elements" in ingot.compile_refusal(path)


def test_failed_compile_keeps_the_old_bundle(ingot, tmp_path, bundle):
    before = bundle.read_bytes()
    (tmp_path / "broken.onnx").write_bytes(b"broken")
    ingot.call("compile", "broken.onnx", "-o", bundle, status=2)
    assert bundle.read_bytes() == before


def test_input_of_the_wrong_name(ingot, bundle):
    assert "'extra'" in ingot.run_refusal(bundle, INPUTS | {"extra": INPUTS["x"]})
    assert "'x'" in ingot.run_refusal(bundle, {"X": INPUTS["x"]})
    assert "'x'" in ingot.refusal("run", bundle)


@pytest.mark.parametrize(
    ("array", "expected", "given"),
    [
        (np.zeros(3, np.float32), r"2, ?2", r"\[3\]"),
        (np.zeros((2, 3), np.float32), r"2, ?2", r"2, ?3"),
        (np.zeros((2, 2), np.float64), "f32", "f64"),
    ],
    ids=["rank", "size", "type"],
)
def test_input_of_the_wrong_type_or_shape(ingot, array, expected, given):
    g = Graph()
    bundle = ingot.compile(g.model(y=g.Neg(g.input("pixels", [2, 2]))))
    message = ingot.run_refusal(bundle, {"pixels": array})
    assert all(re.search(pattern, message) for pattern in ("pixels", expected, given))
    assert (ingot.run(bundle, {"pixels": np.ones((2, 2), np.float32)})["y"] == -1).all()


def test_inputs_that_disagree_on_a_dimension(ingot):
    g = Graph()
    bundle = ingot.compile(g.model(y=g.Add(g.input("a", ["length"]), g.input("b", ["length"]))))
    message = ingot.run_refusal(bundle, {"a": normal(17), "b": normal(23)})
    assert all(word in message for word in ("length", "17", "23"))


def test_cut_off_inputs(ingot, bundle):
    path = ingot.inputs_file(INPUTS)
    path.write_bytes(path.read_bytes()[:100])
    assert "cut off" in ingot.refusal("run", bundle, "--inputs", path)


def test_file_that_is_not_a_bundle(ingot):
    model = ingot.model_file(networks.perceptron())
    assert "not an Ingot bundle" in ingot.run_refusal(model, INPUTS)


def test_cut_off_bundle(ingot, bundle):
    whole = bundle.read_bytes()
    for length in (12, len(whole) // 2, len(whole) - 1):
        bundle.write_bytes(whole[:length])
        assert "cut off" in ingot.run_refusal(bundle, INPUTS)


def test_bundle_with_one_bit_altered(ingot, bundle):
    whole = bundle.read_bytes()
    for position in np.linspace(64, len(whole) - 1, 40).astype(int):
        altered = bytearray(whole)
        altered[position] ^= 1
        bundle.write_bytes(altered)
        assert "damaged" in ingot.run_refusal(bundle, INPUTS), position


@pytest.mark.parametrize("level", ["x86-64-v3", "x86-64-v4"])
def test_bundle_for_instructions_that_the_processor_lacks(ingot, level):
    bundle = ingot.compile(networks.perceptron(), "--target", f"cpu:{level}")
    ingot.environment["INGOT_MAX_CPU"] = "x86-64-v2"
    message = ingot.run_refusal(bundle, INPUTS)
    assert level in message
    assert "avx" in message.lower()
