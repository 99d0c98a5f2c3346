"""Names from models and files stay text, wherever Ingot writes them."""

import json
import re

import ingot as api
import numpy as np
import pytest

from tests.support.command import Ingot
from tests.support.graph import Graph, normal

CONTROLS = "\x1b[2J\r\x7f\x9b\u202e\ningot: error: forged"
SPELT = r"\x1b[2J\r\u007f\u009b\u202e\ningot: error: forged"
NODE, INPUT, OUTPUT, DIMENSION = (word + CONTROLS for word in ("node", "x", "y", "n"))


def check_is_text(text):
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ufffd]|\ningot: error: forged", text)


def model(operator="Softmax"):
    g = Graph()
    x = g.MatMul(g.input(INPUT, [DIMENSION, 4]), g.constant(normal(4, 4), "w" + CONTROLS))
    return g.model(**{OUTPUT: g.node(operator, x, name=NODE)})


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    ingot = Ingot(tmp_path_factory.mktemp("project"))
    ingot.model_file(model()).rename(ingot.folder / "m.onnx")
    ingot.inputs_file({INPUT: normal(2, 4)}).rename(ingot.folder / "in.npz")
    ingot.call("compile", "m.onnx", "-o", "m.ingot")
    return ingot


@pytest.mark.parametrize(
    "command",
    [
        "inspect m.ingot",
        "run m.ingot --inputs in.npz",
        "bench m.ingot --runs 1 --kernels",
        "verify m.onnx --inputs in.npz",
    ],
)
def test_reports(project, command):
    result = project.call(*command.split())
    assert SPELT in result.stdout
    check_is_text(result.stdout + result.stderr)


def test_json_is_text_and_keeps_the_exact_name(project):
    text = project.call("inspect", "m.ingot", "--json").stdout
    check_is_text(text)
    assert json.loads(text)["outputs"][0]["name"] == OUTPUT


def test_errors(project):
    for stderr in (
        project.compile_refusal(model("Nonsense")),
        project.run_refusal("m.ingot", {INPUT: normal(2, 4).astype(np.float64)}),
        project.refusal("run", "absent\udcff" + CONTROLS),
    ):
        assert SPELT in stderr
        check_is_text(stderr)


def test_errors_of_the_library(project):
    with pytest.raises(api.BadInputError) as raised:
        api.load(project.folder / "m.ingot").run({})
    assert SPELT in str(raised.value)
    check_is_text(str(raised.value))


def test_written_files(project):
    bundle = "two" + CONTROLS
    flags = ("--devices", 2, "--save-strategy", "plan.json", "--dump-ir", "ir")
    result = project.call("compile", "m.onnx", "-o", bundle, "--target", "cuda:sm_80", *flags)
    check_is_text(result.stdout + result.stderr)
    project.call("inspect", bundle, "--html", "page.html")
    project.call("bench", "m.ingot", "--runs", 1, "--trace", "trace.json")

    dumps = [*project.folder.glob("ir/*.mlir"), *project.folder.glob("ir/*.cu")]
    assert {path.suffix for path in dumps} == {".mlir", ".cu"}
    for name in ("plan.json", "page.html", "trace.json", *dumps):
        check_is_text((project.folder / name).read_bytes().decode())
