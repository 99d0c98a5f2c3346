"""The kernel cache changes how long a compile takes, and never what comes of it."""

import pytest

from tests.support import faults, networks, reference
from tests.support.graph import normal
from tests.support.processes import Background

pytestmark = pytest.mark.cold_cache

MODEL = networks.perceptron()
INPUTS = {"x": normal(3, 5)}


def assert_right(ingot, bundle):
    reference.assert_close(ingot.run(bundle, INPUTS), reference.evaluate(MODEL, INPUTS))


@pytest.mark.parametrize("network", [networks.cnn, networks.encoder])
def test_bundles_are_identical_for_any_workers_cold_and_warm(ingot, network):
    model = ingot.model_file(network())
    bundles = {
        ingot.compile(model, "-j", jobs, "--cache-dir", f"cache{jobs}").read_bytes()
        for jobs in (1, 8, 1, 8)
    }
    assert len(bundles) == 1


def test_warm_compile_runs_no_job(ingot):
    command = ("compile", ingot.model_file(MODEL), "-o", "model.ingot")
    faults.inject(ingot, "crash", times=0)
    assert ingot.report(*command)["kernel_jobs"] == 2
    struck = faults.inject(ingot, "crash")
    warm = ingot.report(*command)
    assert (warm["kernel_jobs"], warm["cache_hits"], struck()) == (0, 2, 0)


def test_target_and_worker_are_part_of_the_key(ingot):
    command = ("compile", ingot.model_file(MODEL), "-o", "model.ingot", "--target")
    ingot.call(*command, "cpu:x86-64-v2")
    assert ingot.report(*command, "cpu:x86-64-v3")["cache_hits"] == 0
    faults.inject(ingot, "crash", times=0)
    assert ingot.report(*command, "cpu:x86-64-v3")["cache_hits"] == 0


def test_two_compiles_share_an_empty_cache(ingot):
    model = ingot.model_file(MODEL)
    with (
        Background(ingot, "compile", model, "-o", "a.ingot") as first,
        Background(ingot, "compile", model, "-o", "b.ingot") as second,
    ):
        assert (first.finish().returncode, second.finish().returncode) == (0, 0)
    for bundle in ("a.ingot", "b.ingot", ingot.compile(model)):
        assert_right(ingot, bundle)
    assert ingot.report("cache", "info")["entries"] == 2


def test_entry_cut_in_half_is_compiled_again(ingot, tmp_path):
    command = ("compile", ingot.model_file(MODEL), "-o", "model.ingot")
    ingot.call(*command)
    entry = next(path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    entry.write_bytes(entry.read_bytes()[: entry.stat().st_size // 2])
    assert ingot.report(*command)["kernel_jobs"] == 1
    assert_right(ingot, "model.ingot")
    assert ingot.report(*command)["kernel_jobs"] == 0


def test_unwritable_cache_is_one_warning(ingot, tmp_path):
    # Not even root can make a folder inside a file.
    (tmp_path / "file").touch()
    flags = ("-o", "model.ingot", "--cache-dir", "file/cache")
    stderr = ingot.call("compile", ingot.model_file(MODEL), *flags).stderr
    assert stderr.count("warning") == 1
    assert "file/cache" in stderr
    assert_right(ingot, "model.ingot")


def test_no_cache_neither_reads_nor_writes(ingot):
    command = ("compile", ingot.model_file(MODEL), "-o", "model.ingot")
    ingot.call(*command, "--no-cache")
    assert ingot.report(*command)["cache_hits"] == 0
    assert ingot.report(*command, "--no-cache")["cache_hits"] == 0
    assert ingot.report("cache", "clear")["removed_entries"] == 2
