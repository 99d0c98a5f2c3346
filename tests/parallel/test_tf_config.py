"""The tasks that TF_CONFIG names form one job."""

import json

import pytest

from tests.parallel.test_parameter_servers import DATA, check_same, one_device
from tests.support.cluster import Job, reserve_port
from tests.support.training import Run, compile_for_training, linear, read_log

FLAGS = ("--epochs", 2)


def run_tasks(ingot, bundle, **counts):
    """Every task gets the same command. The first is the one that reports."""
    results = ("--log", "log.jsonl", "--save", "weights.safetensors", "--json", "--threads", 1)
    with Job(ingot, 0, "train", bundle, "--data", ingot.inputs_file(DATA), *FLAGS, *results) as job:

        def address():
            return f"127.0.0.1:{job.enter_context(reserve_port()).getsockname()[1]}"

        cluster = {kind: [address() for _ in range(count)] for kind, count in counts.items()}
        tasks = [{"type": kind, "index": i} for kind in counts for i in range(counts[kind])]
        processes = [
            job.spawn(*job.command, TF_CONFIG=json.dumps({"cluster": cluster, "task": task}))
            for task in tasks
        ]
        first, *_ = [process.finish(0) for process in processes]
    saved = (ingot.folder / "weights.safetensors").read_bytes()
    run = Run(json.loads(first.stdout), read_log(ingot.folder / "log.jsonl"), saved, first.stderr)
    return run, processes


@pytest.mark.parametrize(
    "others", [{"chief": 1, "ps": 1}, {"master": 1, "ps": 2, "evaluator": 1}, {"ps": 2}]
)
def test_parameter_servers(ingot, others):
    bundle = compile_for_training(ingot, linear(), "momentum")
    run, processes = run_tasks(ingot, bundle, **others, worker=2)
    check_same(run, one_device(ingot, bundle, *FLAGS))
    shares = [json.loads(worker.stdout)["samples"] for worker in processes[-2:]]
    assert sum(shares) == 2 * len(DATA["x"])
    assert min(shares) > 0


def test_without_servers_the_tasks_are_ranks(ingot):
    ranks, one = (compile_for_training(ingot, linear(), "sgd", "--devices", n) for n in (2, 1))
    check_same(run_tasks(ingot, ranks, chief=1, worker=1)[0], one_device(ingot, one, *FLAGS))


def config(kind="worker", index=0, **cluster):
    tasks = {name: [f"127.0.0.1:{port}" for port in ports] for name, ports in cluster.items()}
    return json.dumps({"cluster": tasks, "task": {"type": kind, "index": index}})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (config(worker=[1, 2]), "compiled for 1 device, and TF_CONFIG gives 2 ranks"),
        (config(index=2, ps=[1], worker=[2]), "its task is worker 2"),
        (config("ps", ps=[1], chief=[2]), "has no worker"),
        (config(worker=[1], gpu=[2]), "tasks of type 'gpu'"),
        ("{'cluster': {}}", "TF_CONFIG: it is not JSON: at line 1"),
    ],
)
def test_refusal(ingot, text, words):
    bundle = compile_for_training(ingot, linear(), "sgd")
    ingot.environment["TF_CONFIG"] = text
    assert words in ingot.call("train", bundle, "--data", ingot.inputs_file(DATA), status=2).stderr
