"""How many workers a compile uses, and what becomes of them when either side is in trouble."""

import json
import os
import pty
import signal
import subprocess

import pytest

from tests.soaks import compiling
from tests.support import faults, networks, reference
from tests.support.command import COMMAND
from tests.support.graph import normal
from tests.support.processes import Background, wait_until

pytestmark = pytest.mark.cold_cache

MODEL = networks.perceptron()
INPUTS = {"x": normal(3, 5)}


@pytest.fixture
def command(ingot):
    return ("compile", ingot.model_file(MODEL), "-o", "model.ingot")


def assert_right(ingot):
    reference.assert_close(ingot.run("model.ingot", INPUTS), reference.evaluate(MODEL, INPUTS))


def test_flag_beats_variable_which_beats_older_variable(ingot, command):
    ingot.environment["MS_BUILD_PROCESS_NUM"] = "5"
    assert "5 workers (set by MS_BUILD_PROCESS_NUM" in ingot.call(*command).stderr
    ingot.environment["INGOT_JOBS"] = "4"
    assert ingot.report(*command)["jobs"] == 4
    assert ingot.report(*command, "-j", 3)["jobs"] == 3


def test_pinned_to_one_cpu_means_one_worker(ingot, command):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        result = ingot.call(*command, "--json")
    finally:
        os.sched_setaffinity(0, allowed)
    assert json.loads(result.stdout)["jobs"] == 1
    assert "1 worker (this process may run on 1 CPU)" in result.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("-j", count) for count in ("0", "-3", "many", "")),
        ("--kernel-timeout", ""),
        ("--kernel-timeout", "soon"),
        ("--kernel-timeout", "30"),
        ("--kernel-memory", "lots"),
        ("--dump-ir", "/dev/null/ir"),
        ("INGOT_JOBS", "many"),
        ("MS_BUILD_PROCESS_NUM", "0"),
        ("INGOT_KERNEL_TIMEOUT", "-1s"),
        ("INGOT_KERNEL_MEMORY", "0"),
        ("INGOT_CACHE_SIZE", "big"),
        ("INGOT_WORKER", "absent"),
    ],
)
def test_bad_setting_is_named_before_the_model_is_read(ingot, name, value):
    flags = (name, value) if name.startswith("-") else ()
    if not flags:
        ingot.environment[name] = value
    message = ingot.refusal("compile", "no-such-model.onnx", *flags)
    assert name in message
    assert f"'{value}'" in message


@pytest.mark.parametrize(
    ("fault", "flags", "cause"),
    [
        ("crash", (), "SIGKILL"),
        # Were the death read from the pipe, this would last an hour.
        ("crash_leaving_child", ("--kernel-timeout", "1h"), "SIGKILL"),
        ("exit", (), "status 7"),
        ("hang", ("--kernel-timeout", "4s"), "deadline"),
        ("suspend", ("--kernel-timeout", "4s"), "deadline"),
        ("hoard", ("--kernel-memory", "100M"), "continuing with 1 worker"),
    ],
)
def test_lost_worker_costs_one_retry(ingot, command, fault, flags, cause):
    faults.inject(ingot, fault, on="max", times=1)
    with Background(ingot, *command, "-j", 2, "--json", *flags) as compiling:
        result = compiling.finish()
    report = json.loads(result.stdout)
    assert (report["retries"], report["fallbacks"]) == (1, 0)
    assert cause in result.stderr
    assert "'first_layer'" in result.stderr.partition("retrying")[0]
    assert_right(ingot)


def test_time_in_the_queue_does_not_count(ingot, command):
    # The second kernel waits for longer than the deadline behind the first.
    faults.inject(ingot, "hang", times=1)
    assert ingot.report(*command, "-j", 1, "--kernel-timeout", "4s")["retries"] == 1


@pytest.mark.parametrize("fault", ["hang", "suspend"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopped_compile_leaves_nothing_and_resumes(ingot, command, tmp_path, number, fault):
    struck = faults.inject(ingot, fault, on="max", times=1)
    with Background(ingot, *command, "-j", 2, "--kernel-timeout", "1h") as compiling:
        wait_until(lambda: struck() and ingot.report("cache", "info")["entries"])
        files = set(tmp_path.iterdir())
        compiling.process.send_signal(number)
        assert compiling.finish().returncode == -number
    assert set(tmp_path.iterdir()) == files
    assert not (tmp_path / "model.ingot").exists()

    report = ingot.report(*command)
    assert (report["cache_hits"], report["kernel_jobs"]) == (1, 1)
    assert_right(ingot)


def test_ctrl_c_before_the_kernel_phase_stops_the_compile(ingot, tmp_path):
    os.mkfifo(tmp_path / "model.mlir")
    with (
        Background(ingot, "compile", "model.mlir", "-o", "model.ingot") as compiling,
        (tmp_path / "model.mlir").open("w"),  # Returns once the compile is reading its model.
    ):
        compiling.process.send_signal(signal.SIGINT)
        assert compiling.finish().returncode == -signal.SIGINT
    assert [path.name for path in tmp_path.iterdir()] == ["model.mlir"]


def test_full_disk_names_the_path(ingot):
    result = ingot.call("compile", ingot.model_file(MODEL), "-o", "/dev/full", status=1)
    assert "'/dev/full': No space left on device" in result.stderr


def test_summary_shows_phases_and_slowest_kernels(ingot, command):
    result = ingot.call(*command, "--json")
    report = json.loads(result.stdout)
    assert all(phase in result.stderr for phase in report["phases"])
    assert sum(report["phases"].values()) == pytest.approx(report["seconds"])
    slower, faster = report["slowest_kernels"]
    assert slower["seconds"] >= faster["seconds"] > 0
    assert slower["kernel"] in result.stderr
    assert "\r" not in result.stderr


def test_terminal_gets_a_progress_bar(ingot, command):
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        environment = ingot.environment | {"TERM": "xterm"}
        subprocess.run(
            [COMMAND, *command], cwd=ingot.folder, env=environment, stderr=stderr, check=True
        )
        assert b"] 0/2" in shown.read(4096)


def test_tune_recommends_a_count_that_it_measured(ingot):
    command = ("tune", "jobs", ingot.model_file(MODEL), "--rounds", 1)
    report = ingot.report(*command)
    counts = [trial["jobs"] for trial in report["trials"]]
    assert counts == [1, 2][: ingot.report("doctor")["workers"]]
    assert report["jobs"] in counts
    for trial in report["trials"]:
        assert trial["seconds"] > trial["kernel_seconds"] > 0
        assert trial["peak_memory_bytes"] > 0
    text = ingot.call(*command).stdout
    assert "####" in text
    assert "INGOT_JOBS=" in text
    assert ingot.report("cache", "info")["entries"] == 0


@pytest.mark.parametrize("subcommand", ["tune", "replay", "cache", "doctor"])
def test_help_shows_an_example(ingot, subcommand):
    assert f"ingot {subcommand}" in ingot.call(subcommand, "--help").stdout.partition("xample")[2]


def test_short_soak(ingot):
    tally = compiling.soak(ingot, compiles=8, seed=0)
    assert tally["right"] + tally["right after a fallback"] + tally["named error"] == 8
