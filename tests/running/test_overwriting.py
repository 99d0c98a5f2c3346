"""No output destroys a file that its command reads, or opens one to more users than before."""

import os
import stat

import onnx
import pytest

from tests.support.command import Ingot
from tests.support.graph import Graph, normal


def save_model(path, data):
    g = Graph()
    model = g.model(y=g.MatMul(g.input("x", [2, 32]), g.weight(32, 32)))
    onnx.save(model, path, save_as_external_data=True, location=data)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with a file of each kind that a command can read."""
    ingot = Ingot(tmp_path_factory.mktemp("project"))
    folder = ingot.folder
    save_model(folder / "m.onnx", "m.data")
    ingot.inputs_file({"x": normal(2, 32)}).rename(folder / "in.npz")
    ingot.array_file(normal(2, 32)).rename(folder / "x=1.npy")
    ingot.call("compile", "m.onnx", "-o", "m.ingot", "--dump-ir", "ir")
    ingot.call("compile", "m.onnx", "-o", "two.ingot", "--devices", 2, "--save-strategy", "s.json")
    (folder / "profile.json").write_text("{}")
    (folder / "token").write_text("secret")
    (folder / "soft").symlink_to("m.data")
    os.link(folder / "m.ingot", folder / "hard.npz")
    return ingot


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("compile m.onnx -o ir/../m.onnx", "the model"),
        ("compile m.onnx -o m.data", "the model's weights"),
        ("compile m.onnx -o soft", "the model's weights"),
        ("compile m.onnx -o m.data --loss mse --optimizer sgd", "the model's weights"),
        ("compile ir/00-import.mlir -o m.onnx", "the model's weights"),
        ("compile ir/00-import.mlir -o m.data", "the model's weights"),
        ("compile ir/00-import.mlir -o new --dump-ir ir", "the model"),
        ("compile m.onnx --bind x=x=1.npy -o x=1.npy", "--bind"),
        ("compile m.onnx --strategy s.json -o s.json", "--strategy"),
        ("compile m.onnx --strategy s.json -o new --save-strategy s.json", "--strategy"),
        ("compile m.onnx --devices 2 -o new --save-strategy m.data", "the model's weights"),
        ("verify m.onnx --devices 2 --save-strategy m.onnx", "the model"),
        ("verify m.onnx --devices 2 --inputs in.npz --save-strategy in.npz", "--inputs"),
        ("run m.ingot --inputs in.npz -o m.ingot", "the bundle"),
        ("run m.ingot --inputs in.npz -o hard.npz", "the bundle"),
        ("run m.ingot --inputs in.npz -o in.npz", "--inputs"),
        ("run m.ingot --input x=x=1.npy -o x=1.npy", "--input"),
        ("run m.ingot --input x=x=1.npy --weights in.npz -o in.npz", "--weights"),
        ("run two.ingot --inputs in.npz --token-file token -o token", "--token-file"),
        ("bench m.ingot --trace m.ingot", "the bundle"),
        ("bench m.ingot --kernels --unfused two.ingot --trace two.ingot", "--unfused"),
        ("inspect m.ingot --html m.ingot", "the bundle"),
        ("inspect m.ingot --profile profile.json --html profile.json", "--profile"),
    ],
)
def test_an_output_that_is_an_input_is_refused(project, command, victim):
    before = contents(project.folder)
    assert f"would destroy {victim} (" in project.call(*command.split(), status=2).stderr
    assert contents(project.folder) == before


@pytest.mark.parametrize(
    "command",
    [
        "compile m.onnx --devices 2 -o new --save-strategy ./new",
        "run m.ingot --inputs in.npz -o new.npz --inputs in.npz -o new.npz",
    ],
)
def test_two_outputs_in_one_file_are_refused(project, command):
    assert "are the same file" in project.call(*command.split(), status=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        "compile m.onnx -o",
        "run m.ingot --inputs in.npz -o",
        "bench m.ingot --runs 1 --trace",
        "inspect m.ingot --html",
    ],
)
def test_an_output_keeps_its_mode_and_its_write_protection(project, command):
    output = project.new_path(".npz")
    output.touch(0o600)
    project.call(*command.split(), output)
    assert output.stat().st_size > 0
    assert stat.S_IMODE(output.stat().st_mode) == 0o600

    output.write_text("precious")
    output.chmod(0o444)
    assert "write-protected" in project.call(*command.split(), output, status=2).stderr
    assert output.read_text() == "precious"
