"""The Open Inference Protocol, with Triton's own client."""

import json
import os
import signal

import ml_dtypes
import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.support import networks, reference
from tests.support.graph import Graph, f32, normal
from tests.support.processes import wait_until
from tests.support.server import Server

TYPES = [np.bool_, np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32]
TYPES += [np.uint64, np.float16, np.float32, np.float64, ml_dtypes.bfloat16]
TABLE = normal(10, 3)
PETS = ["cat", "dog", "émeu"]


def model_of(function):
    g = Graph()
    return g.model(**function(g))


def copies(g):
    names = [np.dtype(kind).name for kind in TYPES]
    return {f"{name}_copy": g.input(name, ["n", 2], name) for name in names}


def lookup(g):
    return {"rows": g.Gather(TABLE, g.input("ids", ["batch", "n"], np.int64))}


def centred(g):
    x = g.input("x", ["batch", 1])
    return {"y": g.Sub(x, g.ReduceMean(x, [0]))}


def running_total(g):
    total = g.Add(g.input("x", [1]), g.input("total", [1]))
    return {"y": total, "next_total": total}


def noisy(g):
    x = g.input("x", ["batch", 4])
    return {"y": g.Add(x, g.RandomNormalLike(x))}


def classifier(g):
    label, scores = g.LinearClassifier(
        g.input("x", ["batch", 3]),
        domain="ai.onnx.ml",
        results=2,
        classlabels_strings=PETS,
        coefficients=np.eye(3).ravel().tolist(),
        intercepts=[0.0] * 3,
    )
    return {
        "label": label,
        "scores": g.ZipMap(scores, domain="ai.onnx.ml", classlabels_strings=PETS),
    }


@pytest.fixture(scope="module")
def server(compile_as):
    bundles = [
        compile_as("mlp", networks.perceptron()),
        compile_as("trainable", networks.perceptron(), "--loss", "mse"),
        compile_as("lookup", model_of(lookup), "--dim", "batch=1..6"),
        compile_as("total", model_of(running_total), "--state", "total=next_total"),
        *(compile_as(f.__name__, model_of(f)) for f in (copies, centred, noisy, classifier)),
    ]
    with Server(*bundles, "--max-sequences", 2) as server:
        yield server


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        yield client


def infer(client, model, arrays, binary=True, **options):
    inputs = []
    for name, array in arrays.items():
        inputs.append(triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)))
        inputs[-1].set_data_from_numpy(array, binary or array.dtype == ml_dtypes.bfloat16)
    return client.infer(model, inputs, **options)


def body_for(name, array, **changes):
    tensor = {"name": name, "shape": array.shape, "datatype": np_to_triton_dtype(array.dtype)}
    return {"inputs": [tensor | {"data": array.ravel().tolist()} | changes]}


def only_output(reply):
    assert reply.status == 200, reply.body
    (output,) = reply.json()["outputs"]
    return f32(output["data"]).reshape(output["shape"])


def test_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("mlp") and client.is_model_ready("mlp", "1")
    assert not client.is_model_ready("absent") and not client.is_model_ready("mlp", "2")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    metadata = client.get_model_metadata("mlp")
    assert metadata["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 5]}]
    assert metadata["outputs"] == [{"name": "y", "datatype": "FP32", "shape": [-1, 3]}]
    assert client.get_model_config("mlp")["input"][0]["dims"] == [-1, 5]
    assert {"name": "mlp", "version": "1", "state": "READY"} in client.get_model_repository_index()


@pytest.mark.parametrize("binary", [True, False], ids=["binary", "json"])
@pytest.mark.parametrize("rows", [0, 3, 30_000])
@pytest.mark.parametrize("model", ["mlp", "trainable"])
def test_results_are_the_reference_s(client, model, rows, binary):
    inputs = {"x": normal(rows, 5)}
    wanted = [triton.InferRequestedOutput("y", binary_data=binary)]
    result = infer(client, model, inputs, binary, outputs=wanted, request_id="first")
    assert result.get_response()["id"] == "first"
    assert ("data" in result.get_output("y")) != binary
    expected = reference.evaluate(networks.perceptron(), inputs)
    reference.assert_close({"y": result.as_numpy("y")}, expected)


@pytest.mark.parametrize("binary", [True, False], ids=["binary", "json"])
def test_every_type_keeps_its_extremes(client, binary):
    def extremes(kind):
        if kind is np.bool_:
            return np.array([[False, True]])
        limits = np.iinfo(kind) if np.issubdtype(kind, np.integer) else ml_dtypes.finfo(kind)
        return np.array([[limits.min, limits.max]], kind)

    arrays = {np.dtype(kind).name: extremes(kind) for kind in TYPES}
    wanted = [triton.InferRequestedOutput(f"{name}_copy", binary) for name in arrays]
    result = infer(client, "copies", arrays, binary, outputs=wanted)
    for name, array in arrays.items():
        copy = result.as_numpy(f"{name}_copy")
        assert (copy.dtype, copy.tobytes()) == (array.dtype, array.tobytes())


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compressed_requests(client, algorithm):
    inputs = {"x": np.tile(normal(50, 5), (4000, 1))}
    packed = infer(client, "mlp", inputs, request_compression_algorithm=algorithm)
    np.testing.assert_array_equal(packed.as_numpy("y"), infer(client, "mlp", inputs).as_numpy("y"))


def test_data_may_be_nested(server):
    ids = np.array([[1, 2], [3, 4]])
    reply = server.request("/v2/models/lookup/infer", body_for("ids", ids, data=ids.tolist()))
    np.testing.assert_array_equal(only_output(reply), TABLE[ids])


IDS = np.array([[1, 2]])
BAD_BODIES = {
    "not valid JSON": b'{"inputs": [',
    "must be an object": b"[]",
    "recursion": b"[" * 100_000,
    "'inputs' is missing": {},
    "input 'ids' is missing": {"inputs": []},
    "has no input 'x'": body_for("x", IDS),
    "named twice": {"inputs": body_for("ids", IDS)["inputs"] * 2},
    "expected INT64, given 'INT32'": body_for("ids", IDS.astype(np.int32)),
    "expected shape [batch, n], given [2]": body_for("ids", IDS[0]),
    "given [-1, 2]": body_for("ids", IDS, shape=[-1, 2]),
    "too large": body_for("ids", IDS, shape=[0, 2**63], data=[]),
    "has 2 elements, and the data has 3": body_for("ids", IDS, data=[1, 2, 3]),
    "not nested as": body_for("ids", IDS, data=[[1], [2]]),
    "is not INT64": body_for("ids", IDS, data=[1, 2.5]),
    "an element that is not": body_for("ids", IDS, data=[1, True]),
    "outside the range": body_for("ids", IDS, data=[1, 2**63]),
    "batch": body_for("ids", IDS.repeat(7, 0)),
    "16 bytes of binary data, and 0 came": body_for(
        "ids", IDS, data=None, parameters={"binary_data_size": 16}
    ),
    "shared_memory_region' is not supported": body_for(
        "ids", IDS, parameters={"shared_memory_region": "r"}
    ),
    "has no output 'z'": body_for("ids", IDS) | {"outputs": [{"name": "z"}]},
    "classification' is not supported": body_for("ids", IDS)
    | {"outputs": [{"name": "rows", "parameters": {"classification": 2}}]},
    "for models that have states": body_for("ids", IDS) | {"parameters": {"sequence_id": 1}},
}


@pytest.mark.parametrize("complaint", BAD_BODIES)
def test_bad_requests_get_the_protocol_s_error(server, complaint):
    reply = server.request("/v2/models/lookup/infer", BAD_BODIES[complaint])
    assert reply.status == 400
    assert complaint in reply.json()["error"]


@pytest.mark.parametrize("length", ["-1", "x", "99999", "5"])
def test_a_wrong_length_of_the_header(server, length):
    headers = {"Inference-Header-Content-Length": length}
    assert server.request("/v2/models/lookup/infer", body_for("ids", IDS), headers).status == 400


def test_binary_data_must_fill_the_shape(server):
    header = json.dumps(body_for("ids", IDS, data=None, parameters={"binary_data_size": 8}))
    headers = {"Inference-Header-Content-Length": len(header)}
    reply = server.request("/v2/models/lookup/infer", header.encode() + bytes(8), headers)
    assert (reply.status, "has 16 bytes" in reply.json()["error"]) == (400, True)


def test_the_client_shows_the_errors(client):
    with pytest.raises(InferenceServerException, match=r"404.*no model 'absent'"):
        infer(client, "absent", {"x": normal(1, 5)})
    with pytest.raises(InferenceServerException, match=r"400.*\[batch, 5\], given \[1, 4\]"):
        infer(client, "mlp", {"x": normal(1, 4)})


def test_waiting_requests_are_joined_within_the_bound(server):
    requests = [np.full((1 + i % 2, 1 + i % 3), i % 10) for i in range(60)]
    before = server.metric("ingot_batch_samples_count", model="lookup")
    replies = server.send_together(
        "/v2/models/lookup/infer", [body_for("ids", r) for r in requests]
    )
    for ids, reply in zip(requests, replies, strict=True):
        np.testing.assert_array_equal(only_output(reply), TABLE[ids])
    assert 90 / 6 <= server.metric("ingot_batch_samples_count", model="lookup") - before < 60


def test_a_bad_request_fails_alone(server):
    requests = [np.array([[99 if i % 7 == 3 else i % 10]]) for i in range(40)]
    replies = server.send_together(
        "/v2/models/lookup/infer", [body_for("ids", r) for r in requests]
    )
    for ids, reply in zip(requests, replies, strict=True):
        if ids == 99:
            assert reply.status == 400
        else:
            np.testing.assert_array_equal(only_output(reply), TABLE[ids])


def test_dependent_samples_are_never_joined(server):
    bodies = [body_for("x", f32([[i], [i + 2]])) for i in range(40)]
    for reply in server.send_together("/v2/models/centred/infer", bodies):
        assert only_output(reply).tolist() == [[-1], [1]]


def test_each_call_draws_its_own_numbers(server):
    replies = server.send_together("/v2/models/noisy/infer", [body_for("x", normal(1, 4))] * 10)
    assert len({only_output(reply).tobytes() for reply in replies}) == 10


def test_states_belong_to_a_sequence(client):
    def add(value, **sequence):
        return infer(client, "total", {"x": f32([value])}, **sequence).as_numpy("y")[0]

    assert [add(1), add(1)] == [1, 1]
    assert add(2, sequence_id=7, sequence_start=True) == 2
    assert add(10, sequence_id="other", sequence_start=True) == 10
    assert [add(3, sequence_id=7), add(1), add(20, sequence_id="other")] == [5, 1, 30]
    with pytest.raises(InferenceServerException, match=r"429.*--max-sequences"):
        add(1, sequence_id=8, sequence_start=True)
    assert add(1, sequence_id=7, sequence_end=True) == 6
    with pytest.raises(InferenceServerException, match="sequence 7 is not open"):
        add(1, sequence_id=7)
    assert add(4, sequence_id=8, sequence_start=True) == 4


@pytest.mark.parametrize("binary", [True, False], ids=["binary", "json"])
def test_labels_come_back_as_strings(client, binary):
    wanted = [triton.InferRequestedOutput("label", binary)]
    labels = infer(client, "classifier", {"x": f32([[0, 0, 1], [1, 0, 0]])}, outputs=wanted)
    expected = [pet.encode() if binary else pet for pet in ("émeu", "cat")]
    assert labels.as_numpy("label").tolist() == expected
    label, scores = client.get_model_metadata("classifier")["outputs"]
    assert (label["datatype"], scores["datatype"], scores["labels"]) == ("BYTES", "FP32", PETS)


def test_a_lost_rank_is_named_and_the_model_is_loaded_again(compile_as):
    sharded = compile_as("sharded", networks.perceptron(), "--devices", 2)
    inputs = {"x": normal(4, 5)}
    body = body_for("x", inputs["x"])
    expected = reference.evaluate(networks.perceptron(), inputs)
    with Server(sharded, compile_as("whole", networks.perceptron())) as server:
        assert server.request("/v2/models/sharded/infer", body).status == 200
        first_ranks = server.ranks()
        os.kill(max(first_ranks), signal.SIGKILL)
        for reply in server.send_together("/v2/models/sharded/infer", [body] * 3):
            assert (reply.status, "rank 1" in reply.json()["error"]) == (503, True)
        assert server.request("/v2/models/whole/infer", body).status == 200
        assert server.request("/v2/health/live").status == 200
        wait_until(lambda: server.request("/v2/health/ready").status == 200)
        output = only_output(server.request("/v2/models/sharded/infer", body))
        reference.assert_close({"y": output}, expected)
        assert len(set(server.ranks()) - set(first_ranks)) == len(server.ranks()) == 2
        assert server.metric("ingot_model_reloads_total") == 1
