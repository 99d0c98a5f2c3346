"""Operators that expand into loops give the same on CUDA, where the host reads their sizes."""

import pytest

from tests.cuda.emulated_bundle import EmulatedBundle
from tests.vendor import CASES


@pytest.mark.parametrize("name", ["QMoE-zeros", "LinearAttention-chunks"])
def test_matches_numpy(ingot, name):
    CASES[name].check(EmulatedBundle(ingot, CASES[name].model).run(CASES[name].inputs))
