"""Compiling for Arm. release/check_aarch64.py runs the code, under QEMU."""

import struct

import numpy as np

from tests.support.c_program import TOOLS, output_of
from tests.support.graph import normal
from tests.support.perceptron import perceptron


def test_the_bundle_has_neon_code_which_this_processor_refuses(ingot, tmp_path):
    bundle = ingot.compile(perceptron(), "--target", "cpu:aarch64")
    contents = bundle.read_bytes()
    code = contents[contents.index(b"\x7fELF") :]
    assert struct.unpack_from("<H", code, 18) == (183,)  # EM_AARCH64
    (tmp_path / "code.so").write_bytes(code)
    assert "fmla\tv" in output_of(TOOLS / "llvm-objdump", "--disassemble", tmp_path / "code.so")
    refusal = ingot.run_refusal(bundle, {"x": normal(2, 64)})
    assert "compiled for cpu:aarch64" in refusal
    assert "--target cpu:x86-64" in refusal


def test_a_bundle_for_both_runs_here(ingot):
    inputs = {"x": normal(2, 64)}
    both = ingot.evaluate(perceptron(), inputs, "--target", "cpu:aarch64", "--target", "cpu")
    np.testing.assert_array_equal(both["y"], ingot.evaluate(perceptron(), inputs)["y"])
