"""What holds for any request: who may call, limits, clients that stall or leave, and the drain."""

import contextlib
import gzip
import os
import signal
import socket
import ssl
import subprocess
import sys
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.graph import Graph
from tests.support.processes import listening_addresses, wait_until
from tests.support.served_models import count_to, counter
from tests.support.server import Server, read_reply, request_bytes

COUNT = "/v2/models/counter/infer"
FOR_EVER = request_bytes(COUNT, count_to(2**60))
KEY = "correct-horse"
MAX_BODY = 1 << 20


@pytest.fixture(scope="module")
def bundles(compile_as):
    g = Graph()
    filled = g.model(y=g.Expand([1.0], g.Reshape(g.input("count", [], "int64"), [1])))
    return [compile_as("counter", counter()), compile_as("filled", filled)]


@pytest.fixture(scope="module")
def server(bundles):
    with Server(*bundles, "--max-body=1M", "--max-queue=3", "--max-connections=40") as server:
        yield server


def is_closed(connection):
    with connection, contextlib.suppress(ConnectionResetError):
        while connection.recv(1 << 20):
            pass
    return True


def refusal(*arguments, **variables):
    command = [sys.executable, "-m", "ingot", "serve", *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


def test_it_listens_on_loopback_alone(server):
    assert listening_addresses(server.process.pid) == [("0100007F", server.port)]


def test_what_stops_it_from_starting(server, bundles, tmp_path):
    (tmp_path / "empty").write_text("\n")
    assert "needs a key" in refusal(bundles[0], "--host", "0.0.0.0", INGOT_API_KEY="")
    assert "must hold a key" in refusal(bundles[0], "--api-key-file", tmp_path / "empty")
    assert "already in use" in refusal(bundles[0], "--port", server.port)
    assert "absent.ingot" in refusal(tmp_path / "absent.ingot", "--port=0")
    assert "two bundles have the name 'counter'" in refusal(bundles[0], bundles[0])
    assert "expected a size" in refusal(bundles[0], "--max-body=much")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.com"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "example.com:8000"},
        {"Host": "localhost.example.com"},
        {"Host": "127.0.0.1.example.com"},
    ],
    ids=str,
)
def test_a_web_page_cannot_call(server, headers):
    assert server.request(COUNT, count_to(1), headers).status == 403
    assert server.request("/v1/models", None, headers).status == 403


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "127.0.0.1:8000", "[::1]:8000"])
def test_a_local_program_can(server, host):
    assert server.request(COUNT, count_to(1), {"Host": host}).status == 200


@pytest.mark.parametrize("source", ["variable", "file"])
def test_a_key_guards_all_but_health(bundles, tmp_path, source):
    (tmp_path / "key").write_text(f"{KEY}\n")
    flags = ["--api-key-file", tmp_path / "key"] if source == "file" else []
    environment = os.environ | {"INGOT_API_KEY": "overruled" if flags else KEY}
    with Server(bundles[0], *flags, "--log-requests", environment=environment) as server:
        for wrong in ("", KEY, f"Basic {KEY}", f"Bearer {KEY}x", "Bearer overruled", "Bearer é"):
            assert server.request(COUNT, count_to(1), {"Authorization": wrong}).status == 401
        assert server.request("/v1/models").json()["error"]["code"] == "invalid_api_key"
        assert server.request("/metrics").status == 401
        assert server.request("/health").status == 200
        right = {"Authorization": f"Bearer {KEY}", "Host": "behind.a.proxy"}
        assert server.request(COUNT, count_to(1), right).status == 200
        wait_until(lambda: f"POST '{COUNT}' 200" in server.log())
        assert KEY not in server.log()


def test_tls(bundles, tmp_path):
    words = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=server "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(words.split(), cwd=tmp_path, check=True, capture_output=True)
    flags = ("--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem")
    trusting = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=flags[1]))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting)
    with Server(bundles[0], *flags) as server, opener.open(f"{server.url}/health") as response:
        assert response.status == 200


def test_unknown_paths_and_methods_get_the_protocol_s_form(server):
    reply = server.request("/v1/images")
    assert (reply.status, reply.json()["error"]["type"]) == (404, "invalid_request_error")
    reply = server.request(COUNT)
    assert (reply.status, "GET" in reply.json()["error"]) == (405, True)


def test_the_limit_on_a_body(server):
    def padded(size):
        return request_bytes(COUNT, count_to(1)).partition(b"\r\n\r\n")[2].ljust(size)

    packed = {"Content-Encoding": "gzip"}
    assert server.request(COUNT, padded(MAX_BODY)).status == 200
    assert server.request(COUNT, gzip.compress(padded(MAX_BODY)), packed).status == 200
    for body, headers in (
        (padded(MAX_BODY + 1), {}),
        (padded(20 * MAX_BODY), {}),
        (iter([padded(MAX_BODY), b" "]), {}),
        (gzip.compress(padded(MAX_BODY + 1)), packed),
        (gzip.compress(padded(50 * MAX_BODY), 1), packed),
    ):
        reply = server.request(COUNT, body, headers)
        assert (reply.status, str(MAX_BODY) in reply.json()["error"]) == (413, True)
    whole = gzip.compress(padded(100))
    for broken in (b"plain", whole[:-9], whole + b"more"):
        assert server.request(COUNT, broken, packed).status == 400
    assert server.request(COUNT, padded(100), {"Content-Encoding": "br"}).status == 415


def test_a_full_queue_refuses_and_clients_that_leave_free_it(server):
    with contextlib.ExitStack() as clients:
        for _ in range(3):
            clients.enter_context(server.connect(FOR_EVER))
        server.wait_for(3, "ingot_unfinished_requests")
        reply = server.request(COUNT, count_to(1))
        assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
        assert server.request("/health").status == 200
        assert server.request("/v2/models/filled/infer", count_to(1)).status == 200
    server.wait_for(0, "ingot_unfinished_requests")
    assert server.request(COUNT, count_to(5)).json()["outputs"][0]["data"] == [5]
    assert server.metric("ingot_requests_total", status=499, model="counter") == 3


def test_stalled_bodies_cannot_take_all_memory_or_stop_small_requests(server):
    most_of_one = request_bytes(COUNT, bytes(MAX_BODY))[:-1]
    with contextlib.ExitStack() as clients:
        for _ in range(8):
            clients.enter_context(server.connect(most_of_one))
        server.wait_for(8 * (MAX_BODY - 1), "ingot_buffered_bytes")
        assert server.request(COUNT, bytes(MAX_BODY)).status == 429
        assert server.request(COUNT, count_to(1)).status == 200
    server.wait_for(0, "ingot_buffered_bytes")


def test_stalled_connections_give_way_to_new_ones(server):
    with server.connect(FOR_EVER) as working, contextlib.ExitStack() as clients:
        server.wait_for(1, "ingot_unfinished_requests")
        stalled = [clients.enter_context(server.connect(FOR_EVER[: 2 * i])) for i in range(60)]
        assert is_closed(stalled[0])
        assert server.metric("ingot_connections") <= 41
        assert server.metric("ingot_unfinished_requests") == 1
        working.setblocking(False)
        with pytest.raises(BlockingIOError):
            working.recv(1)


def test_clients_that_stall_are_dropped(bundles):
    large = count_to(8 << 20) | {"parameters": {"binary_data_output": True}}
    with Server(*bundles, "--client-timeout=500ms") as server:
        working = server.connect(FOR_EVER)
        silent, in_head = server.connect(), server.connect(FOR_EVER[:20])
        in_body = server.connect(FOR_EVER[:-5])
        not_reading = server.connect(request_bytes("/v2/models/filled/infer", large))
        assert read_reply(in_body).status == 408
        assert is_closed(silent) and is_closed(in_head) and is_closed(in_body)
        server.wait_for(1, "ingot_requests_total", model="filled")
        assert server.metric("ingot_buffered_bytes") == 0
        assert is_closed(not_reading)
        with working:  # It waits for the server, and not the other way round.
            assert server.metric("ingot_unfinished_requests") == 1


def test_large_json_survives_the_death_of_its_helper(server):
    body = count_to(2) | {"parameters": {"content_type": "x" * 100_000}}
    assert server.request(COUNT, body).status == 200
    os.kill(max(server.descendants()), signal.SIGKILL)
    assert [server.request(COUNT, body).status for _ in range(2)] == [503, 200]


def test_metrics_are_in_prometheus_s_format(server):
    server.request("/v2/models/a-name-of-the-client/infer", count_to(1))
    text = server.request("/metrics").body.decode()
    names = {family.name for family in text_string_to_metric_families(text)}
    assert {"ingot_requests", "ingot_request_seconds", "process_resident_memory_bytes"} <= names
    assert "a-name-of-the-client" not in text


def is_refused(server):
    with contextlib.suppress(ConnectionError), server.connect():
        return False
    return True


def test_sigterm_lets_requests_finish(bundles):
    request = request_bytes(COUNT, count_to(3), "Expect: 100-continue")
    with (
        Server(bundles[0]) as server,
        server.connect() as idle,
        server.connect(request[:-5]) as busy,
    ):
        busy.recv(1, socket.MSG_PEEK)
        server.process.terminate()
        wait_until(lambda: is_refused(server))
        assert is_closed(idle)
        busy.sendall(request[-5:])
        assert read_reply(busy).json()["outputs"][0]["data"] == [3]
        assert (server.process.wait(), server.log()) == (0, "")


def test_the_drain_has_a_deadline(bundles):
    with Server(bundles[0], "--drain-timeout=100ms") as server, server.connect(FOR_EVER) as busy:
        server.wait_for(1, "ingot_unfinished_requests")
        server.process.terminate()
        reply = read_reply(busy)
        assert (reply.status, reply.json()) == (503, {"error": "the server is shutting down"})
        assert server.process.wait() == 0
