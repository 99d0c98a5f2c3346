"""How a job of several ranks starts under each launcher, and what it refuses."""

import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support import training
from tests.support.cluster import Job, wait_for
from tests.support.command import COMMAND, Ingot
from tests.support.processes import listening_addresses

X = training.samples(7)["x"]
Y = X @ training.WEIGHTS["w"] + training.WEIGHTS["b"]


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """Of one model, by their number of devices."""
    ingot = Ingot(tmp_path_factory.mktemp("bundles"))
    return {
        size: training.compile_for_training(ingot, training.linear(), "sgd", "--devices", size)
        for size in (1, 2, 3)
    }


@pytest.fixture
def inference(ingot, bundles):
    inputs = ingot.inputs_file({"x": X})
    with Job(ingot, 3, "run", bundles[3], "--inputs", inputs, "-o", "y.npy", "--json") as job:
        yield job


@pytest.fixture
def endless(ingot, bundles):
    """Training that goes on until it is stopped."""
    data = ingot.inputs_file(training.samples(64))
    flags = ("--data", data, "--steps", 10**9, "--log", "log.jsonl")
    with Job(ingot, 2, "train", bundles[2], *flags) as job:
        yield job


def check_answer(job, stdout):
    """Only one JSON object is printed, however many ranks there are."""
    assert json.loads(stdout)["outputs"][0]["name"] == "y"
    np.testing.assert_allclose(np.load(job.ingot.folder / "y.npy"), Y, atol=1e-5)


def check_ranks(job):
    processes = job.finish()
    assert not any(process.errors for process in processes)
    check_answer(job, "".join(process.stdout for process in processes))


def refusal(process):
    (error,) = process.finish(2).errors
    return error


def test_waits_for_late_ranks_and_says_who_is_missing(inference):
    inference.launch(2, "--timeout", "2s").await_words("rank 2 is waiting for rank 0")
    inference.launch(0, "--timeout", "2s").await_words("rank 0 is waiting for rank 1")
    inference.launch(1, "--timeout", "2s")
    check_ranks(inference)


def test_gives_up_on_a_rank_that_never_comes(inference):
    for rank in (0, 2):
        inference.launch(rank, INGOT_CONNECT_TIMEOUT="2s")
    for process in inference.finish(3):
        assert process.errors[0].endswith("within 2s (--connect-timeout); missing: rank 1")


def test_mpirun(inference):
    mpirun = ("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 3)
    check_answer(inference, inference.spawn(*mpirun, *inference.command).finish(0).stdout)


def test_torchrun(inference):
    cache = Path(os.environ["CONDA_PREFIX"]).parent
    program = shutil.which("torchrun") or next(cache.glob("bench-*/bin/torchrun"), None)
    if not program:
        pytest.skip("no torchrun; `./dev bench --help` installs it")
    master = ("--master-addr", "127.0.0.1", "--master-port", inference.port)
    torchrun = (program, *master, "--nproc-per-node", 3, "--no-python")
    check_answer(inference, inference.spawn(*torchrun, *inference.command).finish(0).stdout)


def test_rank_table(inference):
    devices = [{"device_id": str(rank), "rank_id": str(rank)} for rank in range(3)]
    server = {"server_id": "127.0.0.1", "device": devices}
    table = inference.ingot.new_path(".json")
    variables = {"RANK_TABLE_FILE": table, "MASTER_PORT": inference.port}

    table.write_text(json.dumps({"server_list": [server, server]}))
    assert "rank 0 twice" in refusal(inference.spawn(*inference.command, RANK_ID=0, **variables))

    table.write_text(json.dumps({"status": "completed", "server_list": [server]}))
    for rank in range(3):
        inference.ranks[rank] = inference.spawn(*inference.command, RANK_ID=rank, **variables)
    check_ranks(inference)


def test_one_device_under_a_launcher_runs_and_does_not_train(ingot, bundles):
    ingot.environment |= {"RANK": "1", "WORLD_SIZE": "2"}
    np.testing.assert_allclose(ingot.run(bundles[1], {"x": X})["y"], Y, atol=1e-5)
    data = ingot.inputs_file(training.samples(4))
    result = ingot.call("train", bundles[1], "--data", data, status=2)
    assert "compiled for 1 device, and WORLD_SIZE gives 2 ranks" in result.stderr


@pytest.mark.parametrize(
    "flag", ["--coordinator=node", "--timeout=5", "--max-restarts=-1", "--token-file=absent"]
)
def test_refuses_a_bad_flag(inference, flag):
    assert flag.partition("=")[0] in refusal(inference.spawn(*inference.command, flag))


def test_the_supervisor_reports_bad_input_as_one_device_does(ingot, bundles):
    inputs = {"x": X.astype(np.float64)}
    assert ingot.run_refusal(bundles[3], inputs) == ingot.run_refusal(bundles[1], inputs)


def test_refuses_a_port_in_use(inference):
    with socket.create_server(("127.0.0.1", inference.port)):
        assert "the port is in use" in refusal(inference.launch(0))


def test_ranks_that_disagree_all_show_both_sides(ingot, endless):
    other = training.compile_for_training(ingot, training.linear(), "momentum", "--devices", 2)
    endless.launch(0, "--lr", "0.5")
    endless.launch(1, command=(COMMAND, "train", other, *endless.command[3:]))
    for process in endless.ranks.values():
        assert "--lr is 0.5 on rank 0 and not given on rank 1" in refusal(process)
        assert "the digest of the bundle and --weights is" in refusal(process)


def test_a_running_job_refuses_outsiders_and_is_unharmed(endless, bundles):
    token = {"INGOT_JOB_TOKEN": "open-sesame"}
    (endless.ingot.folder / "token").write_text("open-sesame\n")
    endless.launch(0, **token)
    endless.launch(1, "--token-file", "token")
    endless.await_step(1)

    larger = (COMMAND, "train", bundles[3], *endless.command[3:])
    outsiders = {
        "the port is in use": endless.outsider(0, **token),
        "is a duplicate": endless.outsider(1, **token),
        "refuses this job token": endless.outsider(1, INGOT_JOB_TOKEN="open-barley"),
        "world size is 2 on rank 0 and 3": endless.outsider(
            2, command=larger, WORLD_SIZE=3, **token
        ),
    }
    for words, process in outsiders.items():
        assert words in refusal(process)
    for stray in (
        b"GET / HTTP/1.1\r\n\r\n",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\xff" * 999,
        b"",
    ):
        with socket.create_connection(("127.0.0.1", endless.port)) as connection:
            connection.sendall(stray)

    endless.await_step(endless.step() + 100)
    os.kill(endless.pid(1), signal.SIGTERM)
    for process in endless.finish(3):
        (line,) = process.stderr.splitlines()
        assert "stopped by" in line
    assert not any("open-" in process.stderr for process in outsiders.values())


def test_a_job_on_one_host_listens_on_loopback_only(endless):
    endless.ingot.environment["UCX_TLS"] = "tcp"
    endless.supervise()
    endless.await_step(1)
    hosts = [host for rank in (0, 1) for host, _ in listening_addresses(endless.pid(rank))]
    assert hosts
    assert set(hosts) <= {"0100007F", "0" * 16 + "FFFF00000100007F", "0" * 24 + "01000000"}


def test_ranks_on_one_host_open_nothing_to_other_users(endless):
    endless.launch_all()
    endless.await_step(1)
    ports = [port for rank in (0, 1) for _, port in listening_addresses(endless.pid(rank))]
    assert ports == [endless.port]
    # UCX would give a System V segment mode 0660.
    assert "/SYSV" not in Path(f"/proc/{endless.pid(1)}/maps").read_text()


def test_no_rank_outlives_the_supervisor(endless):
    supervisor = endless.supervise()
    endless.await_step(1)
    os.kill(endless.pid(1), signal.SIGSTOP)
    supervisor.popen.kill()
    supervisor.finish(-signal.SIGKILL)


def test_a_signal_ends_the_wait_for_peers(endless):
    process = endless.launch(0)
    wait_for(lambda: listening_addresses(process.pid))
    process.popen.terminate()
    assert process.finish(3).errors == ["ingot: error: stopped by SIGTERM"]


def make_certificate(folder, name):
    """A self-signed one is its own authority."""
    words = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=job "
        f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
    )
    subprocess.run(words.split(), cwd=folder, check=True, capture_output=True)


def test_tls(inference):
    for name in ("job", "other"):
        make_certificate(inference.ingot.folder, name)
    assert "needs --tls-cert" in refusal(inference.outsider(0, "--tls-ca", "job.pem"))
    inference.launch(0, "--tls-ca", "job.pem", "--tls-cert", "job.pem", "--tls-key", "job.key")

    assert "did not sign it" in refusal(inference.outsider(1, "--tls-ca", "other.pem"))
    misnamed = inference.outsider(1, "--tls-ca", "job.pem", MASTER_ADDR="localhost")
    assert "is not for 'localhost'" in refusal(misnamed)
    assert "needs --tls-ca" in refusal(inference.outsider(1))
    stranger = inference.outsider(1, "--tls-ca", "job.pem", INGOT_JOB_TOKEN="wrong")
    assert "refuses this job token" in refusal(stranger)

    for rank in (1, 2):
        inference.launch(rank, INGOT_TLS_CA="job.pem")
    check_ranks(inference)


def test_tls_is_for_all_or_none(inference):
    make_certificate(inference.ingot.folder, "job")
    inference.launch(0)
    assert "to all of a job's processes or to none" in refusal(
        inference.launch(1, "--tls-ca", "job.pem")
    )
