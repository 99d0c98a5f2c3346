"""Ranks that are killed, suspended, slow or cut off. The cluster soak times their detection."""

import os
import re
import signal
import socket
import time
from dataclasses import dataclass

import pytest

from tests.support import training
from tests.support.cluster import Job, wait_for
from tests.support.command import Ingot
from tests.support.network import Network, Unavailable
from tests.support.processes import listening_addresses

RANKS = 4
TIMEOUT_SECONDS = 2
TIMEOUT = ("--timeout", f"{TIMEOUT_SECONDS}s")
STEPS = 1500
ENDLESS = ("--steps", 10**9)


@dataclass
class Workload:
    arguments: tuple
    unbroken: training.Run


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    ingot = Ingot(tmp_path_factory.mktemp("workload"))
    bundle = training.compile_for_training(ingot, training.noisy(256), "adamw", "--devices", RANKS)
    data = ingot.inputs_file(training.samples(200))
    unbroken = training.train(ingot, bundle, data, "--steps", STEPS)
    outputs = ("--log", "log.jsonl", "--save", "w.safetensors", "--checkpoint-dir", "checkpoints")
    return Workload(("train", bundle, "--data", data, *outputs), unbroken)


@pytest.fixture
def make_job(ingot, workload, request):
    def make(*flags):
        job = Job(ingot, RANKS, *workload.arguments, *flags)
        request.addfinalizer(job.close)
        return job

    return make


@pytest.fixture
def network():
    try:
        with Network(hosts=2) as network:
            yield network
    except Unavailable as reason:
        pytest.skip(f"no network namespaces: {reason}")


def recoverable(make_job, *flags):
    return make_job("--steps", STEPS, "--checkpoint-every", 20, *flags)


def check_unbroken(job, workload):
    job.finish()
    assert (job.ingot.folder / "w.safetensors").read_bytes() == workload.unbroken.saved
    assert training.read_log(job.ingot.folder / "log.jsonl") == workload.unbroken.log


def start(job, supervised):
    job.supervise() if supervised else job.launch_all()


@pytest.mark.parametrize("supervised", [True, False], ids=["supervised", "launched"])
@pytest.mark.parametrize(
    ("moment", "fault", "victim"),
    [
        ("start-up", signal.SIGKILL, 1),
        ("start-up", signal.SIGSTOP, 0),
        ("collective", signal.SIGKILL, 0),
        ("collective", signal.SIGSTOP, 2),
        ("save", signal.SIGKILL, 3),
        ("save", signal.SIGSTOP, 0),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_every_survivor_names_the_lost_rank(make_job, supervised, moment, fault, victim):
    job = make_job(*ENDLESS, *TIMEOUT, "--checkpoint-every", 1 if moment == "save" else "1h")
    if moment == "start-up" and not supervised:
        for process in [job.launch(rank) for rank in range(RANKS - 1)]:
            process.await_words("is waiting for rank 3")
    else:
        start(job, supervised)
    pid = job.pid(victim)
    if moment != "start-up":
        job.await_step(5)
        time.sleep(0.3)  # For a heartbeat to tell of the step.
    if moment == "save":
        wait_for(job.is_saving)
    os.kill(pid, fault)

    job.ranks.pop(victim, None)
    for process in job.finish(3):
        (error,) = process.errors
        assert error.startswith(f"ingot: error: rank {victim} (")
        assert f"pid {pid}) was lost" in error
        if moment != "start-up":
            assert f"({os.uname().nodename}, pid {pid})" in error
            assert re.search(r"last heard in step \d+, .*; rank \d is in step \d+, ", error)
        if supervised and fault == signal.SIGKILL:
            assert "was killed by SIGKILL" in error


def test_a_rank_that_wakes_too_late_blames_itself(make_job):
    job = make_job(*ENDLESS, *TIMEOUT)
    job.launch_all()
    job.await_step(1)
    job.ranks[0].popen.send_signal(signal.SIGSTOP)
    job.ranks[1].finish(3)
    time.sleep(0.3)
    job.ranks[0].popen.send_signal(signal.SIGCONT)
    for process in job.finish(3):
        assert process.errors[0].startswith("ingot: error: rank 0 (")


def test_a_slow_rank_is_reported_and_awaited(ingot, workload):
    os.mkfifo(pipe := ingot.folder / "slow.npy")
    inputs = ingot.inputs_file({"x": training.samples(5)["x"]})
    command = ("run", workload.arguments[1], "--inputs", inputs, "-o", pipe, *TIMEOUT)
    with Job(ingot, RANKS, *command) as job:
        job.supervise().await_words("is slow")
        assert pipe.read_bytes().startswith(b"\x93NUMPY")
        assert job.supervisor.finish(0).stderr.startswith("ingot: note: rank 0 (")

        impatient = job.spawn(*job.command, "--collective-timeout", "1s")
        assert "has not come within --collective-timeout" in impatient.finish(3).errors[0]


def test_a_failure_is_not_retried(ingot, workload):
    inputs = ingot.inputs_file({"x": training.samples(5)["x"]})
    (ingot.folder / "full.npy").symlink_to("/dev/full")
    flags = ("--inputs", inputs, "-o", "full.npy", "--max-restarts", 1)
    with Job(ingot, RANKS, "run", workload.arguments[1], *flags) as job:
        (line,) = job.supervise().finish(1).stderr.splitlines()
        assert line.startswith("ingot: error: rank 0: cannot write 'full.npy'")


def test_bad_input_on_one_rank_is_laid_at_its_door(make_job):
    job = make_job(*ENDLESS)
    for rank in range(RANKS):
        job.launch(rank, "--threads", "none" if rank == 2 else 1)
    for process in job.finish(2):
        assert re.match(r"ingot: error: rank 2\b.*--threads", process.errors[0])


def test_the_supervisor_passes_on_a_stop_and_the_job_resumes(make_job, workload):
    job = recoverable(make_job, "--max-restarts", 1)
    job.supervise()
    job.await_step(30)
    job.supervisor.popen.terminate()
    (error,) = job.supervisor.finish(3).errors
    assert f"stopped by SIGTERM after step {job.step()}" in error
    job.supervise()
    check_unbroken(job, workload)


def test_the_supervisor_restarts_as_often_as_it_may(make_job, workload):
    job = recoverable(make_job, "--max-restarts", 1)
    for faults in (2, 1):
        job.supervise()
        for victim in range(faults):
            job.await_step(job.step() + 40)
            os.kill(job.pid(victim), signal.SIGKILL)
            job.supervisor.await_words("restart 1 of 1")
        if faults == 2:
            assert job.supervisor.finish(3).errors[0].startswith("ingot: error: rank 1 (")
    check_unbroken(job, workload)


def test_launched_ranks_await_a_replacement(make_job, workload):
    job = recoverable(make_job, "--max-restarts", 2)
    job.launch_all()
    for victim in (2, 0):
        job.await_step(job.step() + 40)
        job.ranks[victim].destroy()
        job.launch(victim)
    check_unbroken(job, workload)
    assert "restart 2 of 2" in job.ranks[1].stderr


def launch_on_two_hosts(job, network, **variables):
    for rank in range(RANKS):
        place = {"within": network.within(rank // 2), "MASTER_ADDR": network.address(0)}
        job.launch(rank, UCX_TLS="tcp", **place, **variables)
    job.await_step(30)


def test_tcp_between_loopback_addresses(make_job, workload):
    job = recoverable(make_job)
    job.launch_all(MASTER_ADDR="127.0.0.2", UCX_TLS="tcp")
    check_unbroken(job, workload)


def test_a_link_that_drops_and_returns(make_job, workload, network):
    job = recoverable(make_job, *TIMEOUT, "--max-restarts", 3)
    launch_on_two_hosts(job, network, INGOT_JOB_TOKEN="secret")
    network.unplug(1)
    for process in job.ranks.values():
        process.await_words("restart 1 of 3")
    network.plug(1)
    check_unbroken(job, workload)


def test_a_short_drop_costs_nothing(make_job, workload, network):
    job = recoverable(make_job)
    launch_on_two_hosts(job, network)
    network.unplug(1)
    time.sleep(1)
    assert job.step() < STEPS
    network.plug(1)
    check_unbroken(job, workload)


def test_ranks_listen_only_on_the_interface_between_their_hosts(make_job, network):
    job = make_job(*ENDLESS)
    for rank in range(RANKS):
        host = rank // 2
        if rank % 2 == 0:
            network.add_interface(host, f"10.78.0.{host + 1}")
        # Many hosts reach their own name over loopback, which is where this address leads.
        coordinator = network.address(0) if host else "0.0.0.0"
        job.launch(rank, within=network.within(host), MASTER_ADDR=coordinator, UCX_TLS="tcp")
    job.await_step(1)
    for rank in range(RANKS):
        hosts = {host for host, port in listening_addresses(job.pid(rank)) if port != job.port}
        assert hosts == {socket.inet_aton(network.address(rank // 2))[::-1].hex().upper()}


def test_no_variable_makes_the_ranks_add_in_different_orders(make_job, workload):
    job = make_job("--steps", 30)
    job.launch_all(UCC_TL_UCP_KN_RADIX=4, UCC_TL_UCP_ALLREDUCE_KN_RADIX=4)
    job.finish()
    assert training.read_log(job.ingot.folder / "log.jsonl") == workload.unbroken.log[:30]


@pytest.mark.parametrize("moment", ["collective", "save"])
def test_each_side_of_a_cut_names_the_other(make_job, network, moment):
    job = make_job(*ENDLESS, *TIMEOUT, "--checkpoint-every", 1 if moment == "save" else "1h")
    launch_on_two_hosts(job, network)
    if moment == "save":
        wait_for(job.is_saving)
    network.unplug(1)
    for rank, process in job.ranks.items():
        (error,) = process.finish(3).errors
        assert int(error.split()[3]) in ((2, 3) if rank < 2 else (0,))
        assert "it was silent for 2s" in error


def test_a_cut_during_start_up(make_job, network):
    job = make_job(*ENDLESS, *TIMEOUT)
    for rank in range(RANKS - 1):
        place = {"within": network.within(rank // 2), "MASTER_ADDR": network.address(0)}
        job.launch(rank, UCX_TLS="tcp", **place)
    for process in job.ranks.values():
        process.await_words("is waiting for rank 3")
    network.unplug(1)
    for rank, process in job.ranks.items():
        (error,) = process.finish(3).errors
        assert int(error.split()[3]) == (2 if rank < 2 else 0)


def test_a_link_that_carries_heartbeats_and_no_tensors(make_job, network):
    job = make_job(*ENDLESS, *TIMEOUT)
    launch_on_two_hosts(job, network)
    network.block_all_but(1, job.port)
    for process in job.finish(3):
        assert "a link between them is down" in process.errors[0]
