"""The bundles that the adapter keeps: a second start needs no compile, and none is ever stale."""

import os
import shutil
import subprocess
import sys

import ingot as api
import ingot.onnxruntime as ort
import numpy as np
import onnx
import pytest

from tests.support.command import DEADLINE_SECONDS, host_targets
from tests.support.graph import Graph, f32

X = {"x": f32([[1] * 16])}


def scaling(factor):
    """All of these have the same kernel, and files of the same size."""
    g = Graph()
    return g.model(y=g.Mul(g.input("x", ["n", 16]), factor * np.arange(1, 17, dtype=np.float32)))


def save(factor, path, **how):
    onnx.save(scaling(factor), path, **how)
    return path


def save_apart(factor, folder):
    folder.mkdir(exist_ok=True)
    (folder / "data").unlink(missing_ok=True)
    how = {"save_as_external_data": True, "location": "data", "size_threshold": 0}
    return save(factor, folder / "m.onnx", **how)


def factor_of(model, options=None):
    return ort.InferenceSession(model, options).run(None, X)[0][0, 0]


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    api.compile(scaling(2), folder / "m.ingot", cache_dir=folder / "cache")
    return folder / "cache"


@pytest.fixture(autouse=True)
def cache(kernels, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    return shutil.copytree(kernels, tmp_path / "cache")


@pytest.fixture
def started(monkeypatch):
    """The subcommands that are started from now on."""
    subcommands = []

    class Counted(subprocess.Popen):
        def __init__(self, words, **keywords):
            subcommands.append(words[1])
            super().__init__(words, **keywords)

    monkeypatch.setattr(subprocess, "Popen", Counted)
    return subcommands


def test_a_second_start_needs_no_process_wherever_the_model_lies(tmp_path, started):
    path = save(2, tmp_path / "m.onnx")
    assert factor_of(path) == 2
    assert "compile" in started
    started.clear()
    threads = ort.SessionOptions(intra_op_num_threads=1)
    for model in path, path.read_bytes(), shutil.copy(path, tmp_path / "copy"):
        assert factor_of(model, threads) == 2
    assert started == []


@pytest.mark.parametrize("apart", [False, True], ids=["model", "data"])
def test_other_contents_of_the_same_size_and_time_are_noticed(apart, tmp_path):
    def write(factor):
        return save_apart(factor, tmp_path) if apart else save(factor, tmp_path / "m.onnx")

    for factor in 2, 3, 2:
        path = write(factor)
        for file in tmp_path.iterdir():
            os.utime(file, (1, 1))
        assert factor_of(path) == factor


def test_data_is_found_through_links_and_through_options(tmp_path):
    two, three = save_apart(2, tmp_path / "two"), save_apart(3, tmp_path / "three")
    (tmp_path / "link.onnx").symlink_to(two)
    assert factor_of(tmp_path / "link.onnx") == 2
    options = ort.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(three.parent))
    assert factor_of(two.read_bytes(), options) == 3
    data = (save_apart(4, tmp_path / "four").parent / "data").read_bytes()
    options.add_external_initializers_from_files_in_memory(["data"], [data], [len(data)])
    assert factor_of(two, options) == 4
    with pytest.raises(api.BadInputError, match="data' is missing"):
        factor_of(two.read_bytes())


def test_other_options_processors_and_builds_have_their_own(tmp_path, monkeypatch, started):
    path = save(2, tmp_path / "m.onnx")
    options = ort.SessionOptions()
    assert factor_of(path, options) == 2
    options.add_free_dimension_override_by_name("n", 1)
    assert factor_of(path, options) == 2
    if len(host_targets()) > 1:
        monkeypatch.setenv("INGOT_MAX_CPU", "x86-64-v2")
    else:
        options.add_free_dimension_override_by_name("n", 2)
    ort.InferenceSession(path, options)
    monkeypatch.setenv("INGOT_WORKER", shutil.which("env"))
    ort.InferenceSession(path, options)
    assert started.count("compile") == 4


def test_a_model_that_changes_while_it_compiles_is_not_kept(tmp_path, cache, monkeypatch):
    path = save(2, tmp_path / "m.onnx")

    class Meddling(subprocess.Popen):
        def __init__(self, words, **keywords):
            if words[1] == "compile":
                save(3, path)
            super().__init__(words, **keywords)

    monkeypatch.setattr(subprocess, "Popen", Meddling)
    with pytest.raises(api.FailedError, match="changed after the session began"):
        ort.InferenceSession(path)
    assert list(cache.glob("*.bundle")) == []


@pytest.mark.parametrize(
    "spoil",
    [
        lambda entry: entry.write_bytes(entry.read_bytes()[:-1] + b"?"),
        lambda entry: entry.chmod(0o666),
    ],
    ids=["damaged", "open to others"],
)
def test_a_doubtful_entry_is_made_again(spoil, tmp_path, cache, started):
    path = save(2, tmp_path / "m.onnx")
    factor_of(path)
    for entry in *cache.glob("*.bundle"), *cache.glob("*.note"):
        spoil(entry)
    assert (factor_of(path), factor_of(path)) == (2, 2)
    assert (started.count("describe"), started.count("compile")) == (2, 2)


def test_it_is_bounded_and_the_command_covers_it(ingot, cache, monkeypatch, started):
    def start(*factors):
        assert [factor_of(scaling(each).SerializeToString()) for each in factors] == list(factors)

    start(2)
    usage = ingot.report("cache", "info", "--cache-dir", cache)
    assert usage["bundles"] == 1
    monkeypatch.setenv("INGOT_BUNDLE_CACHE_SIZE", str(usage["bundle_bytes"] * 5 // 2))
    start(3, 2, 4, 2)  # 3 is the one longest unused.
    assert started.count("compile") == 3
    session = ort.InferenceSession(scaling(4).SerializeToString())
    assert ingot.report("cache", "clear", "--cache-dir", cache)["removed_bundles"] == 2
    assert list(cache.iterdir()) == []
    assert session.run(None, X)[0][0, 0] == 4


def test_a_cache_that_cannot_be_written_is_a_warning(tmp_path, monkeypatch):
    path = save(2, tmp_path / "m.onnx")
    monkeypatch.setenv("INGOT_CACHE_DIR", str(path / "cache"))
    with pytest.warns(UserWarning, match="cache"):
        assert factor_of(path) == 2


def test_processes_may_start_at_once(tmp_path, cache):
    script = """if True:
        import sys, ingot.onnxruntime as ort
        print(ort.InferenceSession(sys.argv[1]).run(None, {"x": [[1] * 16]})[0][0, 0])
    """
    command = [sys.executable, "-W", "error", "-c", script, save(2, tmp_path / "m.onnx")]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [each.communicate(timeout=DEADLINE_SECONDS)[0] for each in processes] == [b"2.0\n"] * 3
    assert len(list(cache.glob("*.bundle"))) == 1
