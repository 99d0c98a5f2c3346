"""Only who holds a job's secret may join it, whether or not the user names one."""

import contextlib
import socket
import ssl
import stat
from pathlib import Path

import pytest

from tests.parallel.test_cluster_start import make_certificate
from tests.parallel.test_parameter_servers import ENDLESS, Servers
from tests.support import training
from tests.support.cluster import PATIENCE_SECONDS, Job, wait_for
from tests.support.command import Ingot
from tests.support.processes import listening_addresses


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """By their number of devices."""
    ingot = Ingot(tmp_path_factory.mktemp("bundles"))
    return {
        size: training.compile_for_training(ingot, training.linear(), "sgd", "--devices", size)
        for size in (1, 2)
    }


@pytest.fixture
def job(ingot, bundles):
    inputs = ingot.inputs_file({"x": training.samples(4)["x"]})
    with Job(ingot, 2, "run", bundles[2], "--inputs", inputs) as job:
        yield job


@pytest.fixture
def token_file(ingot):
    return Path(ingot.environment["XDG_CONFIG_HOME"]) / "ingot" / "job-token"


def start_coordinator(job):
    coordinator = job.launch(0)
    wait_for(lambda: listening_addresses(coordinator.pid))


def test_ranks_that_start_at_once_make_one_private_token(job, token_file):
    job.launch_all()
    job.finish()
    assert list(token_file.parent.iterdir()) == [token_file]
    assert stat.S_IMODE(token_file.stat().st_mode) == 0o600
    assert stat.S_IMODE(token_file.parent.stat().st_mode) == 0o700


def test_a_supervised_job_needs_no_file(job, token_file):
    job.supervise().finish(0)
    assert not token_file.exists()


def test_another_user_is_refused_until_the_token_is_shared(job, token_file):
    start_coordinator(job)
    other_home = job.ingot.folder / "other"
    (error,) = job.outsider(1, XDG_CONFIG_HOME="", HOME=other_home).finish(2).errors
    assert "refuses this job token" in error
    assert f"copy '{other_home}/.config/ingot/job-token' to each host" in error

    job.launch(1, XDG_CONFIG_HOME=other_home, INGOT_JOB_TOKEN=token_file.read_text())
    job.finish()


def test_parameter_servers_refuse_another_user(ingot, bundles):
    with Servers(ingot, bundles[1], *ENDLESS) as job:
        job.start(workers=1)
        job.await_step(1)
        for ports in (job.ports, job.ports[::-1]):
            stranger = job.stranger(ports=ports, XDG_CONFIG_HOME=ingot.folder / "other")
            assert "refuses this job token" in stranger.finish(2).stderr
        job.check_going_on()


def test_a_token_that_others_can_read_is_refused(job, token_file):
    token_file.parent.mkdir(parents=True)
    token_file.write_text("secret")
    token_file.chmod(0o644)
    assert "is open to other users" in job.launch(0).finish(2).stderr


def test_a_user_with_nowhere_to_keep_a_token_is_told_the_way_out(job):
    assert "INGOT_JOB_TOKEN" in job.launch(0, XDG_CONFIG_HOME="/dev/null").finish(2).stderr


@pytest.mark.parametrize("has_certificate", [False, True])
def test_a_client_without_the_token_hears_nothing(job, has_certificate):
    start_coordinator(job)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    if has_certificate:
        make_certificate(job.ingot.folder, "own")
        context.load_cert_chain(job.ingot.folder / "own.pem", job.ingot.folder / "own.key")
    with (
        context.wrap_socket(socket.create_connection(("127.0.0.1", job.port))) as connection,
        contextlib.suppress(ssl.SSLError, ConnectionResetError),
    ):
        # A server that has admitted a client speaks first.
        assert connection.recv(100) == b""
    job.launch(1)
    job.finish()


def test_a_rank_tells_nothing_to_a_server_without_the_token(job):
    make_certificate(job.ingot.folder, "own")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(job.ingot.folder / "own.pem", job.ingot.folder / "own.key")
    context.set_alpn_protocols(["h2"])
    with socket.create_server(("127.0.0.1", job.port)) as server:
        server.settimeout(PATIENCE_SECONDS)
        rank = job.launch(1)
        with server.accept()[0] as connection, pytest.raises((ssl.SSLError, ConnectionResetError)):
            context.wrap_socket(connection, server_side=True)
        assert "refuses this job token" in rank.finish(2).stderr
