"""The wire contract, as a client that is written from the .proto files alone meets it."""

import importlib
import queue
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from harness import PATIENCE

PROTO = Path(__file__).parents[2] / "proto"
MIB = 1 << 20


@pytest.fixture(scope="module")
def pb(tmp_path_factory):
    """Every generated message, enum value and stub."""
    out = tmp_path_factory.mktemp("stubs")
    files = sorted(PROTO.glob("spool/v1/*.proto"))
    plugin = "--plugin=protoc-gen-grpc=/usr/bin/grpc_python_plugin"
    subprocess.run(
        ["protoc", f"-I{PROTO}", plugin, f"--python_out={out}", f"--grpc_out={out}", *files],
        check=True,
    )
    sys.path.insert(0, str(out))
    names = {}
    for module in out.glob("spool/v1/*.py"):
        names |= vars(importlib.import_module(f"spool.v1.{module.stem}"))
    return SimpleNamespace(**names)


@pytest.fixture
def channel(daemon):
    with grpc.insecure_channel(f"unix:{daemon.socket}") as channel:
        yield channel


@pytest.fixture
def tasks(pb, channel):
    return pb.TaskServiceStub(channel)


@pytest.fixture
def pools(pb, channel):
    return pb.PoolServiceStub(channel)


def failure(call, *args, **options):
    """The code and the reason of a call that must fail."""
    with pytest.raises(grpc.RpcError) as raised:
        list(call(*args, **options))
    return raised.value.code().name, dict(raised.value.trailing_metadata()).get("spool-reason")


def echo(*inputs, **fields):
    return {"pool": "default", "type": "echo", "inputs": inputs} | fields


def converse(pb, tasks, *messages):
    """Sends `messages` on a stream and closes it; returns all the answers as one."""
    merged = pb.StreamResponse()
    for answer in tasks.Stream((pb.StreamRequest(**m) for m in messages), timeout=PATIENCE):
        merged.MergeFrom(answer)
    return merged


def test_a_refusal_carries_its_reason(pb, tasks, pools, spool):
    spool("pool", "create", "tiny", "--core", 1, "--queue", 0)
    spool.occupy("tiny")
    run = pb.RunRequest(pool="tiny", type="echo")
    assert failure(tasks.Run, run) == ("RESOURCE_EXHAUSTED", "REASON_POOL_FULL")
    pools.Shutdown(pb.ShutdownRequest(name="tiny"))
    assert failure(tasks.Run, run) == ("FAILED_PRECONDITION", "REASON_POOL_SHUT_DOWN")
    assert failure(tasks.Run, pb.RunRequest(pool="nope")) == ("NOT_FOUND", "REASON_UNKNOWN_POOL")
    assert failure(tasks.Submit, pb.SubmitRequest(**echo())) == (
        "INVALID_ARGUMENT",
        "REASON_INVALID",
    )


def test_submit_answers_for_each_input(pb, tasks, spool):
    spool("pool", "create", "tiny", "--core", 1, "--queue", 2)
    spool.occupy("tiny")
    answer = tasks.Submit(pb.SubmitRequest(**echo(b"a", b"b", b"c", b"d", pool="tiny")))
    first = answer.task_ids[0]
    assert list(answer.task_ids) == [first, first + 1, 0, 0]
    assert [(r.index, r.count, r.reason) for r in answer.refusals] == [(2, 2, pb.REASON_POOL_FULL)]


def test_a_stream_answers_everything_and_then_ends(pb, tasks):
    answers = converse(
        pb,
        tasks,
        {"submit": echo(b"a", b"b")},
        {"submit": echo(b"x", type="nope")},
        {"submit": echo(b"why", type="fail")},
        {"submit": echo(b"1h", type="sleep"), "detach": True},
    )
    first = answers.accepted[0].first_id
    assert [(a.submission, a.count) for a in answers.accepted] == [(0, 2), (2, 1), (3, 1)]
    assert [(r.submission, r.reason) for r in answers.refused] == [(1, pb.REASON_UNKNOWN_TYPE)]
    results = dict(zip(answers.succeeded_ids, answers.outputs, strict=True))
    assert results == {first: b"a", first + 1: b"b"}
    assert [(t.state, t.error) for t in answers.finished] == [(pb.TASK_STATE_FAILED, "why")]


def test_a_broken_stream_is_picked_up_by_request_id(pb, tasks, spool):
    spool("pool", "pause", "default")
    message = {"submit": echo(b"a", request_id="r")}
    outgoing = queue.SimpleQueue()
    outgoing.put(pb.StreamRequest(**message))
    stream = tasks.Stream(iter(outgoing.get, None))
    task_id = next(stream).accepted[0].first_id
    stream.cancel()
    outgoing.put(None)
    spool("pool", "resume", "default")
    answers = converse(pb, tasks, message)
    assert (list(answers.succeeded_ids), list(answers.outputs)) == ([task_id], [b"a"])
    assert spool.stats()["accepted"] == 1


def test_large_inputs_and_results_travel_in_chunks(pb, tasks):
    parts = [bytes([n]) * (2 * MIB) for n in range(5)]
    chunks = [{"input_chunk": part} for part in parts[1:]]
    answers = converse(
        pb,
        tasks,
        {"submit": echo(parts[0], pool="nope"), "input_size": 10 * MIB},
        *chunks,
        {"submit": echo(parts[0]), "input_size": 10 * MIB},
        *chunks,
    )
    assert [r.submission for r in answers.refused] == [0]
    (task,) = answers.finished
    assert (task.output_state, task.output_size) == (pb.OUTPUT_STATE_STORED, 10 * MIB)
    read = tasks.ReadOutput(pb.ReadOutputRequest(id=task.id))
    assert b"".join(answer.chunk for answer in read) == b"".join(parts)


@pytest.mark.parametrize(
    "messages",
    [
        [{"input_chunk": b"unannounced"}],
        [{"submit": echo(b"a"), "input_size": 5}],
        [{"submit": echo(b"a"), "input_size": 2}, {"input_chunk": b"bc"}],
        [{"submit": echo(b"a"), "input_size": 2}, {"submit": echo(b"b")}],
        [{"submit": echo(b"a", b"b"), "input_size": 9}],
        [{"submit": echo()}],
    ],
)
def test_a_malformed_stream_is_refused_and_holds_nothing(pb, tasks, spool, messages):
    assert failure(converse, pb, tasks, *messages) == ("INVALID_ARGUMENT", "REASON_INVALID")
    spool.await_stats(accepted=0, input_bytes=0)


def test_absurd_numbers_are_refused_or_match_nothing(pb, tasks, pools):
    huge = 2**63 - 1
    for options in ({"delay": {"seconds": huge}}, {"at": {"seconds": huge}}):
        request = pb.SubmitRequest(**echo(b"", options=options))
        assert failure(tasks.Submit, request)[0] == "INVALID_ARGUMENT"
    request = pb.CreatePoolRequest(name="p", settings={"on_full": 99})
    assert failure(pools.CreatePool, request)[0] == "INVALID_ARGUMENT"
    assert failure(tasks.WaitTask, pb.WaitTaskRequest(id=2**64 - 1))[0] == "NOT_FOUND"
    everything = [{"first": 2**64 - 1, "count": 2**64 - 1}]
    assert converse(pb, tasks, {"release": everything, "cancel": everything}).ByteSize() == 0


def test_an_abandoned_wait_leaves_the_task_alone(pb, tasks, spool):
    task_id = spool.occupy()
    wait = pb.WaitTaskRequest(id=task_id)
    assert failure(tasks.WaitTask, wait, timeout=0.05)[0] == "DEADLINE_EXCEEDED"
    waits = [tasks.WaitTask.future(wait) for _ in range(200)]
    assert not tasks.GetTask(pb.GetTaskRequest(id=task_id)).task.overdue
    tasks.CancelTask(pb.CancelTaskRequest(id=task_id))
    assert {w.result(PATIENCE).task.state for w in waits} == {pb.TASK_STATE_CANCELLED}


def test_pages_are_bounded_in_bytes_and_miss_nothing(pb, tasks):
    batches = [{"submit": echo(*[b"x" * 16_000] * 200)}] * 3
    ids = sorted(converse(pb, tasks, *batches).succeeded_ids)
    pages = [tasks.ListTasks(pb.ListTasksRequest(pool="default"))]
    while token := pages[-1].next_page_token:
        pages.append(tasks.ListTasks(pb.ListTasksRequest(pool="default", page_token=token)))
    assert len(pages) > 2
    assert [task.id for page in pages for task in page.tasks] == ids


def test_a_mask_resets_what_it_names_and_nothing_else(pb, pools):
    settings = {"core_threads": 0, "max_threads": 7, "unbounded_queue": True}
    pools.CreatePool(pb.CreatePoolRequest(name="p", settings=settings))

    def update(settings, *paths):
        request = pb.UpdatePoolRequest(name="p", settings=settings, update_mask={"paths": paths})
        now = pools.UpdatePool(request).pool.settings
        return now.max_threads, now.unbounded_queue, now.queue_capacity

    assert update({"max_threads": 9}) == (9, True, 0)
    assert update({"max_threads": 3}, "queue_capacity") == (9, False, 100_000)
    assert failure(update, {}, "colour")[0] == "INVALID_ARGUMENT"


def test_await_termination_tells_a_time_out_from_the_end(pb, pools):
    def terminated(**fields):
        return pools.AwaitTermination(
            pb.AwaitTerminationRequest(name="default", **fields)
        ).terminated

    assert not terminated(timeout={})
    assert not terminated(timeout={"nanos": 1_000_000})
    pools.Shutdown(pb.ShutdownRequest(name="default"))
    assert terminated()
    assert terminated(timeout={})
