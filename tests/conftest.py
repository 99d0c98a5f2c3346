"""Fixtures for every end-to-end test."""

import os
import signal

import pytest

pytest.register_assert_rewrite(
    "tests.support.command", "tests.support.conformance", "tests.support.reference"
)

from tests.support.command import COMMAND, TARGETS, Ingot, host_targets  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "cold_cache: starts with an empty kernel cache of its own")
    # Tests send these, and a run in the background or under nohup starts with them ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """One kernel cache for this run. Each of xdist's workers has a folder within the run's."""
    folder = tmp_path_factory.getbasetemp()
    return (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "kernels"


@pytest.fixture
def ingot(request, tmp_path, shared_cache):
    if not COMMAND.exists():
        pytest.exit(f"{COMMAND} does not exist; run ./dev build first", returncode=2)
    ingot = Ingot(tmp_path)
    if not request.node.get_closest_marker("cold_cache"):
        ingot.environment["INGOT_CACHE_DIR"] = str(shared_cache)
        # Other tests keep the cores busy, and a worker takes longer to start than most kernels.
        ingot.environment["INGOT_JOBS"] = "1"
    return ingot


@pytest.fixture(params=TARGETS)
def target(request):
    if request.param not in host_targets():
        pytest.skip(f"this processor cannot run {request.param}")
    return request.param


@pytest.fixture(params=[(), ("-O0",)], ids=["fused", "O0"])
def variant(request, target):
    """The compile flags for each way of generating code, all of which must give one answer."""
    return ("--target", target, *request.param)
