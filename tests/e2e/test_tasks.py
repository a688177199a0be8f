"""`spool run`, `spool submit` and `spool task`."""

import gzip
import hashlib
import random
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from harness import PATIENCE, lines, output_of, wait_until

MIB = 1 << 20


def test_run_prints_the_results_bytes_unchanged(spool):
    every_byte = bytes(range(256)) + b"\r\n\n"
    assert spool("run", "default", "echo", "-", stdin=every_byte).stdout == every_byte
    assert spool("run", "default", "echo", stdin=b"not read").stdout == b""


@pytest.mark.parametrize("text", ["", "health", "[a,b]", "-5", "a=b", "two words"])
def test_an_input_is_never_taken_for_syntax(spool, text):
    assert spool("run", "default", "echo", text).stdout == text.encode()


def test_an_input_may_start_with_dashes_after_the_separator(spool):
    assert spool("run", "default", "echo", "--", "--json").stdout == b"--json"


def test_run_releases_the_result_and_submit_does_not(spool):
    kept = spool.submit("default", "echo", "kept")
    ran = spool.json("run", "default", "echo", "printed")
    assert (ran["state"], ran["attempts"], ran["error"]) == ("TASK_STATE_SUCCEEDED", 1, "")
    assert output_of(ran) == b"printed"
    spool.await_release(ran["id"])
    assert output_of(spool.json("task", "wait", kept)) == b"kept"
    assert spool("task", "output", kept).stdout == b"kept"


def test_a_result_that_could_not_be_written_is_kept(spool):
    with Path("/dev/full").open("wb") as full:
        run = spool.start("run", "default", "echo", "precious", stdout=full)
    assert run.wait(PATIENCE) == 1
    assert b"No space left" in run.stderr.read()
    assert [output_of(task) for task in spool.json_lines("task", "list", "default")] == [
        b"precious"
    ]


def test_no_result_keeps_only_the_outcome(spool):
    assert spool("run", "default", "echo", "x", "--no-result").stdout == b""
    task = spool.json("task", "wait", spool.submit("default", "echo", "x", "--no-result"))
    assert (task["state"], task["output"]) == ("TASK_STATE_SUCCEEDED", "")


@pytest.mark.parametrize("size", [MIB, MIB + 1, 5 * MIB + 3])
@pytest.mark.parametrize("storage", ["disk", "memory"])
def test_large_inputs_and_results(spool, size, storage):
    spool("pool", "create", "p", "--storage", storage)
    data = random.Random(size).randbytes(size)
    assert spool("run", "p", "echo", "-", stdin=data).stdout == data
    task_id = spool.submit("p", "echo", "-", stdin=data)
    assert output_of(spool.json("task", "wait", task_id)) == data


def test_the_input_limit_is_exact(spool):
    most = bytes(64 * MIB)
    digest = hashlib.sha256(most).hexdigest().encode()
    spool("pool", "create", "p", "--storage", "memory", "--input-budget", "64MiB")
    assert spool("run", "p", "sha256", "-", stdin=most).stdout == digest
    assert "64MiB" in spool.error("run", "p", "sha256", "-", stdin=most + b"!")


def test_a_task_that_fails_names_its_cause_and_the_daemon_goes_on(spool):
    assert "out of cheese" in spool.error("run", "default", "fail", "out of cheese")
    assert "gzip" in spool.error("run", "default", "gunzip", "-", stdin=gzip.compress(b"x")[:-3])
    failed = spool.json("run", "default", "fail", "again", status=1)
    assert (failed["state"], failed["error"]) == ("TASK_STATE_FAILED", "again")
    assert "again" in spool.error("task", "wait", failed["id"])
    assert spool("run", "default", "gunzip", "-", stdin=gzip.compress(b"fine")).stdout == b"fine"


@pytest.mark.parametrize("verb", ["run", "submit", "map"])
def test_unknown_pools_and_types_are_named(spool, verb):
    assert "nowhere" in spool.error(verb, "nowhere", "echo", stdin=b"a\n")
    message = spool.error(verb, "default", "sha257", stdin=b"a\nb\n")
    assert message.count("sha257") == 1
    assert all(known in message for known in ("echo", "sha256", "wordcount"))
    assert spool.stats()["accepted"] == 0


@pytest.mark.parametrize("verb", ["get", "wait", "cancel"])
def test_an_invented_id_is_not_found_at_once(spool, verb):
    next_id = spool.submit("default", "echo") + 1
    for invented in (0, next_id, 2**64 - 1):
        assert str(invented) in spool.error("task", verb, invented)


@pytest.mark.parametrize("storage", ["disk", "memory"])
def test_an_expired_id_is_not_found_at_once(spool, storage):
    spool("pool", "create", "p", "--retain", "50ms", "--storage", storage)
    task_id = spool.submit("p", "echo", "x")
    wait_until(lambda: spool("task", "get", task_id, status=None).returncode == 1, "expiry")
    assert str(task_id) in spool.error("task", "wait", task_id)


@pytest.mark.parametrize("storage", ["disk", "memory"])
def test_a_repeated_request_id_gives_the_first_task_and_its_result(spool, storage):
    spool("pool", "create", "p", "--storage", storage)
    request = ("p", "echo", "once", "--request-id", "r1")
    first = spool.json("run", *request)
    assert spool("run", *request).stdout == b"once"
    assert spool("run", *request).stdout == b"once"
    assert spool.submit(*request) == int(first["id"])
    assert "r1" in spool.error("run", "p", "echo", "other", "--request-id", "r1")
    assert {"accepted": 1, "succeeded": 1}.items() <= spool.stats("p").items()


def test_a_wait_that_times_out_leaves_the_task_alone(spool):
    task_id = spool.occupy()
    assert "still running" in spool.error("task", "wait", task_id, "--timeout", "20ms")
    spool("task", "cancel", task_id)
    assert "cancelled" in spool.error("task", "wait", task_id)
    assert spool.json("task", "wait", task_id, "--timeout", "0s", status=1)["id"] == str(task_id)


def test_ctrl_c_cancels_a_run(spool):
    run = spool.start("run", "default", "sleep", "1h")
    spool.await_stats(active=1)
    run.send_signal(signal.SIGINT)
    assert run.wait(PATIENCE) == -signal.SIGINT
    assert run.stderr.read() == b""
    spool.await_stats(active=0, cancelled=1)


def test_a_delayed_task_waits_and_then_runs(spool):
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    later = [
        spool.submit("default", "echo", *when) for when in (["--delay=1h"], ["--at", tomorrow])
    ]
    assert [spool.state(task_id) for task_id in later] == ["waiting"] * 2
    assert spool.json("task", "cancel", later[0])["state"] == "TASK_STATE_CANCELLED"

    task = spool.json("run", "default", "echo", "--delay", "100ms")
    submitted, started = (datetime.fromisoformat(task[f"{x}_time"]) for x in ("submit", "start"))
    assert started - submitted >= timedelta(milliseconds=99)
    assert spool("run", "default", "echo", "late", "--at", "2001-01-01T00:00:00Z").stdout == b"late"
    assert spool.stats()["waiting"] == 1


def test_list_follows_every_page_and_purge_takes_a_state(spool):
    ids = spool("map", "default", "echo", "--detach", stdin=lines(range(2100))).stdout.split()
    failed = spool.submit("default", "fail", "no")
    spool.await_stats(succeeded=2100, failed=1)
    listed = spool.json_lines("task", "list", "default", "--state", "succeeded")
    assert [task["id"].encode() for task in listed] == ids
    assert len(spool("task", "list", "default").stdout.splitlines()) == 1 + 2101

    assert spool.json("task", "purge", "default", "--state", "succeeded") == {"purged": "2100"}
    assert [task["id"] for task in spool.json_lines("task", "list", "default")] == [str(failed)]
    spool("task", "purge", "default")
    spool.error("task", "get", failed)


def test_users_bytes_are_shown_as_text(spool):
    hostile = "é\x1b[2J\n\u202e".encode() + b"\xff"
    echoed = spool.submit("default", "echo", hostile)
    shown = [
        spool("task", "wait", echoed).stdout,
        spool("run", "default", "fail", hostile, status=1).stderr,
        spool("task", "list", "default").stdout,
    ]
    for text in shown:
        assert r"é\x1b[2J\n\xe2\x80\xae" in text.decode()
        assert b"\x1b" not in text
