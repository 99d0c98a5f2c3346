"""`ingot train --servers`: its results, its recovery, and whom it turns away."""

import json
import signal
import socket
from pathlib import Path

import numpy as np
import pytest

from tests.parallel.test_cluster_start import make_certificate
from tests.support.cluster import Job, reserve_port
from tests.support.command import Ingot
from tests.support.graph import Graph
from tests.support.processes import listening_addresses
from tests.support.training import (
    CLASSES,
    FEATURES,
    Run,
    compile_for_training,
    linear,
    noisy,
    read_log,
    samples,
    train,
)

RECORDS = 203
DATA = samples(RECORDS)
ENDLESS = ("--steps", 10**9)
CHECKPOINTS = ("--checkpoint-dir", "checkpoints", "--checkpoint-every", 70)


class Servers(Job):
    """The processes of a job with parameter servers. `ranks` holds the servers."""

    def __init__(self, ingot, bundle, *flags, servers=2, data=DATA):
        super().__init__(ingot, servers, "train", bundle, "--threads", 1, "--json", *flags)
        self.ports = [self.enter_context(reserve_port()).getsockname()[1] for _ in range(servers)]
        self.data = ingot.inputs_file(data) if isinstance(data, dict) else data
        self.workers = []

    def stranger(self, *flags, ports=None, data=None, **variables):
        addresses = ",".join(f"127.0.0.1:{port}" for port in ports or self.ports)
        places = ("--servers", addresses, "--data", data or self.data)
        return self.spawn(*self.command, *places, *flags, **variables)

    def server(self, index, *flags):
        results = ("--log", "log.jsonl", "--save", "weights.safetensors")
        self.ranks[index] = self.stranger("--server-index", index, *results, *flags)

    def worker(self, *flags):
        self.workers.append(self.stranger(*flags))
        return self.workers[-1]

    def start(self, *flags, workers=2):
        for _ in range(workers):
            self.worker(*flags)
        for index in reversed(range(self.size)):
            self.server(index, "--workers", workers, *flags)

    def name(self, index):
        return f"server {index} (127.0.0.1:{self.ports[index]})"

    def everyone(self):
        return [*self.ranks.values(), *self.workers]

    def check_going_on(self):
        self.await_step(self.step() + 20)

    def result(self):
        for process in self.everyone():
            process.finish(0)
        folder, chief = self.ingot.folder, self.ranks[0]
        saved = (folder / "weights.safetensors").read_bytes()
        return Run(json.loads(chief.stdout), read_log(folder / "log.jsonl"), saved, chief.stderr)

    def shares(self):
        return [json.loads(worker.stdout)["samples"] for worker in self.workers]


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    ingot = Ingot(tmp_path_factory.mktemp("bundles"))
    return {
        "linear": compile_for_training(ingot, linear(), "momentum"),
        "fixed": compile_for_training(ingot, linear(batch=8), "sgd"),
        "noisy": compile_for_training(ingot, noisy(), "adamw"),
    }


def one_device(ingot, bundle, *flags):
    folder = ingot.new_path("")
    folder.mkdir()
    return train(Ingot(folder), bundle, DATA, *flags)


def check_same(run, expected):
    for key in ("step", "epoch", "samples", "learning_rate"):
        assert run.logged(key) == expected.logged(key)
    np.testing.assert_allclose(run.logged("loss"), expected.logged("loss"), rtol=1e-4, atol=1e-6)
    assert run.weights.keys() == expected.weights.keys()
    for name, value in expected.weights.items():
        np.testing.assert_allclose(run.weights[name], value, rtol=1e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    ("model", "servers", "flags"),
    [
        ("linear", 1, "--schedule cosine --weight-decay 0.01"),
        ("linear", 3, "--clip-norm 0.2 --accumulate 2"),
        ("fixed", 2, "--batch-size 24"),
        ("noisy", 2, "--batch-size 12 --accumulate 5 --separate-batches --clip-norm 0.5 --seed 7"),
    ],
)
def test_synchronous_training_matches_one_device(ingot, bundles, model, servers, flags):
    flags = ("--epochs", 4, "--eval-data", ingot.inputs_file(samples(50)), *flags.split())
    with Servers(ingot, bundles[model], *flags, servers=servers) as job:
        job.start(workers=3)
        run = job.result()
        assert sum(job.shares()) == 4 * RECORDS
        assert min(job.shares()) > 0
    expected = one_device(ingot, bundles[model], *flags)
    check_same(run, expected)
    assert run.summary.keys() == expected.summary.keys()
    assert run.summary["eval_loss"] == pytest.approx(expected.summary["eval_loss"], rel=1e-4)


@pytest.mark.parametrize("flags", ["--accumulate 3 --separate-batches", "--staleness 2"])
def test_a_bundle_that_lacks_batch_norms_momentum_matches_one_device(ingot, flags):
    """The file is `noisy()`, from a compiler that, like that of 0.1.0, recorded no momentum."""
    bundle = Path(__file__).parents[1] / "compatibility" / "without_momentum" / "model.ingot"
    common = ("--epochs", 2, "--batch-size", 12)
    with Servers(ingot, bundle, *common, *flags.split()) as job:
        job.start(workers=3)
        run = job.result()
    assert "does not record batch norm's momentum" in run.stderr
    alone = () if "--staleness" in flags else flags.split()
    check_same(run, one_device(ingot, bundle, *common, *alone))


def test_statistics_follow_overlapping_steps_with_their_own_momenta(ingot):
    g = Graph()
    x = g.MatMul(g.input("x", ["batch", FEATURES]), g.weight(FEATURES, CLASSES))
    for momentum in (0.99, 0.5, 0.0):
        stored = [g.constant(np.full(CLASSES, value, np.float32)) for value in (1, 0, 2, 3)]
        x = g.BatchNormalization(x, *stored, momentum=momentum)
    bundle = compile_for_training(ingot, g.model(y=x), "sgd")
    training = json.loads(ingot.call("inspect", bundle, "--json").stdout)["training"]
    momenta = [each["momentum"] for each in training["parameters"] if "momentum" in each]
    assert sorted(momenta) == pytest.approx([0, 0, 0.5, 0.5, 0.99, 0.99])
    # With weights that stand still, staleness changes nothing but where the statistics start.
    flags = ("--steps", 40, "--batch-size", 8, "--lr", 0)
    with Servers(ingot, bundle, *flags, "--staleness", 2) as job:
        job.start(workers=3)
        check_same(job.result(), one_device(ingot, bundle, *flags))


def test_servers_share_weights_larger_than_a_grpc_message(ingot):
    width = 1100
    g = Graph()
    x = g.input("x", ["batch", FEATURES])
    for shape in ((FEATURES, width), (width, width), (width, width)):
        x = g.Tanh(g.MatMul(x, g.weight(*shape)))
    bundle = compile_for_training(ingot, g.model(y=g.MatMul(x, g.weight(width, CLASSES))), "sgd")
    with Servers(ingot, bundle, "--steps", 3) as job:
        job.start()
        check_same(job.result(), one_device(ingot, bundle, "--steps", 3))
        held = json.loads(job.ranks[1].stdout)["state_bytes"]
    assert held == pytest.approx(4 * width * width, rel=0.01)


@pytest.mark.parametrize(("lost", "checkpoints"), [(0, CHECKPOINTS), (1, CHECKPOINTS), (1, ())])
def test_synchronous_training_outlives_a_server(ingot, bundles, lost, checkpoints):
    flags = ("--steps", 1200, "--lr", 0.001)
    with Servers(ingot, bundles["linear"], *flags, *checkpoints) as job:
        job.start()
        job.await_step(150)
        job.ranks[lost].destroy()
        for survivor in (job.ranks[1 - lost], *job.workers):
            survivor.await_words(f"lost {job.name(lost)}")
        job.server(lost)
        run = job.result()
    assert (run.summary["resumed_from"] or 0) >= (70 if checkpoints else 0)
    check_same(run, one_device(ingot, bundles["linear"], *flags))


@pytest.mark.parametrize("lost", [0, 1])
def test_asynchronous_training_learns_and_outlives_a_server(ingot, bundles, lost):
    epochs = 170
    flags = ("--epochs", epochs, "--staleness", 2, "--eval-data", ingot.inputs_file(samples(200)))
    with Servers(ingot, bundles["noisy"], *flags, *CHECKPOINTS) as job:
        job.start(workers=3)
        job.await_step(150)
        job.ranks[lost].destroy()
        job.server(lost)
        run = job.result()
        assert min(job.shares()) > 0
    assert run.summary["resumed_from"] >= 70
    assert sum(run.logged("samples")) == epochs * RECORDS
    assert run.summary["eval_accuracy"] > 0.85


def test_workers_come_and_go(ingot, bundles):
    flags = ("--steps", 1200, "--lr", 0.001)
    with Servers(ingot, bundles["linear"], *flags, "--timeout", "2s") as job:
        job.start(workers=3)
        job.await_step(50)
        killed, stopped, suspended = job.workers
        suspended.popen.send_signal(signal.SIGSTOP)
        killed.destroy()
        stopped.popen.terminate()
        assert "SIGTERM" in stopped.finish(3).errors[0]
        job.ranks[0].await_words("makes 0: it was silent for 2s")
        suspended.popen.send_signal(signal.SIGCONT)
        job.workers = [suspended]
        job.worker()
        run = job.result()
    check_same(run, one_device(ingot, bundles["linear"], *flags))


@pytest.mark.parametrize(("lost", "harm"), [(0, signal.SIGKILL), (1, signal.SIGSTOP)])
def test_all_exit_and_name_a_server_that_stays_away(ingot, bundles, lost, harm):
    deadlines = ("--timeout", "1s", "--connect-timeout", "3s")
    with Servers(ingot, bundles["linear"], *ENDLESS, *deadlines, servers=3) as job:
        job.start()
        job.await_step(10)
        job.ranks.pop(lost).popen.send_signal(harm)
        for survivor in job.everyone():
            (error,) = survivor.finish(3).errors
            assert job.name(lost) in error
            assert "--connect-timeout" in error


def test_max_restarts_bounds_the_recoveries(ingot, bundles):
    with Servers(ingot, bundles["linear"], *ENDLESS, "--max-restarts", 0) as job:
        job.start()
        job.await_step(10)
        job.ranks.pop(1).destroy()
        assert job.name(1) in job.ranks[0].finish(3).errors[0]


def test_servers_without_workers_give_up(ingot, bundles):
    with Servers(ingot, bundles["linear"], servers=1) as job:
        job.server(0, "--connect-timeout", "200ms")
        assert "waiting for a worker" in job.ranks[0].finish(3).errors[0]


def test_a_stopped_job_leaves_an_ordinary_checkpoint(ingot, bundles):
    directory = ("--checkpoint-dir", ingot.folder / "checkpoints")
    with Servers(ingot, bundles["linear"], *ENDLESS, *directory) as job:
        job.start()
        job.await_step(10)
        job.ranks[0].popen.terminate()
        for process in job.everyone():
            assert process.finish(3).errors[0].count(f"after step {job.step()}") == 1
        steps = ("--steps", job.step() + 5)
    check_same(
        train(ingot, bundles["linear"], DATA, *steps, *directory),
        one_device(ingot, bundles["linear"], *steps),
    )


def test_a_bad_record_ends_the_job(ingot, bundles):
    with Servers(ingot, bundles["linear"], "--no-shuffle") as job:
        job.data = ingot.inputs_file(DATA | {"label": np.arange(RECORDS) // 40})
        job.start()
        for process in job.everyone():
            assert "step 4" in process.finish(2).errors[0]


def test_a_running_job_turns_strangers_away(ingot, bundles):
    ingot.environment["INGOT_JOB_TOKEN"] = "open-sesame"
    with Servers(ingot, bundles["linear"], *ENDLESS) as job:
        job.start(workers=1)
        job.await_step(1)
        first, second = job.ports
        spare = job.enter_context(reserve_port()).getsockname()[1]
        strangers = [
            ("refuses this job token", job.stranger(INGOT_JOB_TOKEN="wrong")),
            ("refuses this job token", job.stranger(ports=[second, first], INGOT_JOB_TOKEN="")),
            ("--batch-size: 32 in the job, 8 here", job.stranger("--batch-size", 8)),
            ("--staleness: 0 in the job, 1 here", job.stranger("--staleness", 1)),
            ("--data: 1 file of", job.stranger(data=ingot.inputs_file(samples(9)))),
            ("--servers: 2 in the job, 1 here", job.stranger(ports=[first])),
            ("in the same order", job.stranger(ports=[second, first])),
            ("the port is in use", job.stranger("--server-index", 1)),
            ("is a duplicate", job.stranger("--server-index", 1, ports=[first, spare])),
        ]
        job.command = [bundles["noisy"] if w == bundles["linear"] else w for w in job.command]
        strangers.append(("the digest of the bundle", job.stranger()))
        for words, stranger in strangers:
            assert words in stranger.finish(2).stderr

        for index, port in enumerate(job.ports):
            ((host, listening_port),) = listening_addresses(job.pid(index))
            assert host.endswith("0100007F")
            assert listening_port == port
            with socket.create_connection(("127.0.0.1", port)) as stray:
                stray.sendall(b"GET / HTTP/1.1\r\n\r\n" + bytes(range(256)))
        job.check_going_on()
        assert not any("lost" in each.stderr or "sesame" in each.stderr for each in job.everyone())


def test_tls(ingot, bundles):
    for name in ("job", "other"):
        make_certificate(ingot.folder, name)
    with Servers(ingot, bundles["linear"], *ENDLESS) as job:
        job.start("--tls-ca", "job.pem", "--tls-cert", "job.pem", "--tls-key", "job.key", workers=1)
        job.await_step(1)
        assert "did not sign it" in job.stranger("--tls-ca", "other.pem").finish(2).errors[0]
        assert "needs --tls-ca" in job.stranger().finish(2).errors[0]
        stranger = job.stranger("--tls-ca", "job.pem", INGOT_JOB_TOKEN="wrong")
        assert "refuses this job token" in stranger.finish(2).errors[0]
        job.check_going_on()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--server-index 0", "requires --servers"),
        ("--servers nowhere", "HOST:PORT"),
        ("--servers localhost:1,localhost:1", "twice"),
        ("--servers localhost:1 --server-index 1", "names 1 server"),
        ("--servers localhost:1 --coordinator localhost:2", "--coordinator is for ranks"),
    ],
)
def test_bad_flags(ingot, bundles, flags, words):
    arguments = ("train", bundles["linear"], "--data", ingot.inputs_file(DATA), *flags.split())
    assert words in ingot.call(*arguments, status=2).stderr
