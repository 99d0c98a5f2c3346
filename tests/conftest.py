"""Fixtures for every end-to-end test."""

import pytest

pytest.register_assert_rewrite("tests.command", "tests.reference")

from tests.command import COMMAND, TARGETS, Ingot, host_targets  # noqa: E402


@pytest.fixture
def ingot(tmp_path):
    if not COMMAND.exists():
        pytest.exit(f"{COMMAND} does not exist; run ./dev build first", returncode=2)
    return Ingot(tmp_path)


@pytest.fixture(params=TARGETS)
def target(request):
    if request.param not in host_targets():
        pytest.skip(f"this processor cannot run {request.param}")
    return request.param


@pytest.fixture(params=[(), ("-O0",)], ids=["fused", "O0"])
def variant(request, target):
    """The compile flags for each way of generating code, all of which must give one answer."""
    return ("--target", target, *request.param)
