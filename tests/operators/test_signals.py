"""Fourier transforms by each of their methods."""

import numpy as np
import pytest

from tests.support.graph import Graph, normal
from tests.support.reference import assert_close


def as_parts(spectrum):
    return np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)


def transforms(g, x):
    return {
        "whole": g.DFT(x),
        "back": g.DFT(x, inverse=1),
        "half": g.DFT(g.Slice(x, [0], [1], [2]), onesided=1),
    }


def check(ingot, bundle, length):
    x = normal(2, length, 2)
    signal = x[..., 0] + 1j * x[..., 1].astype(np.float64)
    spectra = np.fft.fft(signal), np.fft.ifft(signal), np.fft.rfft(signal.real)
    expected = dict(zip(("whole", "back", "half"), map(as_parts, spectra), strict=True))
    assert_close(ingot.run(bundle, {"x": x}), expected, 1e-6)


def test_a_dynamic_length_takes_no_quadratic_memory(ingot):
    g = Graph()
    bundle = ingot.compile(g.model(**transforms(g, g.input("x", [2, "n", 2]))))
    for length in 1, 2, 15, 16, 17, 4096, 48_000:
        check(ingot, bundle, length)


@pytest.mark.parametrize("length", [128, 400, 1031, 2 * 521])
def test_a_fixed_length(ingot, length):
    g = Graph()
    check(ingot, ingot.compile(g.model(**transforms(g, g.input("x", [2, length, 2])))), length)
