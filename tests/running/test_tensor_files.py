"""Every flag that takes a tensor file takes every format, whatever the file is called."""

import gzip
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto

from tests.support import networks, tensor_files
from tests.support.command import Ingot
from tests.support.graph import Graph
from tests.support.tensor_files import SEVERAL, SINGLE

ARRAYS = tensor_files.samples()


def copying_model():
    g = Graph()
    return g.model(**{f"{name}_out": name for name in g.inputs(ARRAYS)})


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("bundle")).compile(copying_model())


def saved(ingot, contents):
    path = ingot.new_path(".bin")
    path.write_bytes(contents)
    return path


def one_file_each(ingot, flag, write):
    return [
        word
        for name, array in ARRAYS.items()
        for word in (flag, f"{name}={saved(ingot, write('other', array))}")
    ]


def assert_are_the_arrays(outputs):
    for name, array in ARRAYS.items():
        assert_array_equal(outputs[f"{name}_out"], array, strict=True)


@pytest.mark.parametrize("write", SINGLE.values(), ids=SINGLE)
def test_file_of_one_tensor(ingot, bundle, write):
    assert_are_the_arrays(ingot.run(bundle, {}, *one_file_each(ingot, "--input", write)))


@pytest.mark.parametrize("write", SEVERAL.values(), ids=SEVERAL)
def test_file_of_several_tensors(ingot, bundle, write):
    path = saved(ingot, write(ARRAYS))
    assert_are_the_arrays(ingot.run(bundle, {}, "--inputs", path))
    assert_are_the_arrays(ingot.run(bundle, {}, *(f"--input={name}={path}" for name in ARRAYS)))
    assert "no tensor named 'x'" in ingot.refusal("run", bundle, "--input", f"x={path}")


def test_tensor_protos_go_by_their_own_names(ingot, bundle):
    paths = [saved(ingot, SINGLE["pb_raw"](*item)) for item in ARRAYS.items()]
    assert_are_the_arrays(ingot.run(bundle, {}, *(f"--inputs={path}" for path in paths)))


def test_bind_takes_the_same_files(ingot):
    path = saved(ingot, tensor_files.safetensors(ARRAYS))
    for flags in (
        [f"--bind={name}={path}" for name in ARRAYS],
        one_file_each(ingot, "--bind", SINGLE["pb_listed"]),
    ):
        assert_are_the_arrays(ingot.evaluate(copying_model(), {}, *flags))


def test_outputs_as_safetensors(ingot, bundle):
    path = ingot.new_path(".safetensors")
    ingot.call("run", bundle, "--inputs", ingot.inputs_file(ARRAYS), "-o", path)
    assert_are_the_arrays(tensor_files.load_safetensors(path.read_bytes()))


def tensor_proto(**fields):
    return TensorProto(name="x", **fields).SerializeToString()


UNUSABLE = {
    "empty": (b"", "empty"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    "html": (b"<!DOCTYPE html><html></html>", "HTML"),
    "pickle": (pickle.dumps(ARRAYS), "pickle"),
    "torch": (tensor_files.zipped({"archive/data.pkl": pickle.dumps(1)}), "PyTorch"),
    "gzip": (gzip.compress(tensor_files.npy(ARRAYS["int8"])), "gunzip"),
    "text": (b"1,2,3\n4,5,6\n", "not a .npy"),
    "model": (networks.perceptron().SerializeToString(), "not a .npy"),
    "unnamed": (tensor_files.npy(ARRAYS["int8"]), "--input NAME="),
    "strings": (tensor_proto(data_type=TensorProto.STRING, string_data=[b"a"]), "data type 8"),
    "external": (tensor_proto(data_type=1, data_location=TensorProto.EXTERNAL), "external"),
    "terabytes": (tensor_proto(data_type=1, dims=[1 << 40], float_data=[1]), "there are 4"),
    "negative": (tensor_proto(data_type=1, dims=[-1]), "impossible"),
}


@pytest.mark.parametrize(("contents", "cause"), UNUSABLE.values(), ids=UNUSABLE)
def test_unusable_file(ingot, bundle, contents, cause):
    path = saved(ingot, contents)
    message = ingot.refusal("run", bundle, "--inputs", path)
    assert path.name in message
    assert cause in message


def test_header_from_python_2(ingot, bundle):
    array = ARRAYS["int8"]
    old = tensor_files.npy(array).replace(b"(3, 5), }  ", b"(3L, 5L), }")
    assert b"3L" in old
    others = {name: other for name, other in ARRAYS.items() if other is not array}
    outputs = ingot.run(bundle, others, "--input", f"int8={saved(ingot, old)}")
    assert np.array_equal(outputs["int8_out"], array)
