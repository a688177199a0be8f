"""What outlasts kill -9."""

import hashlib
import subprocess

from harness import PATIENCE, output_of


def test_every_id_that_a_detached_map_printed_ends_with_the_right_result(daemon, spool):
    spool("pool", "create", "p", "--core", 1, "--queue", 500)
    with subprocess.Popen(["seq", "1000000"], stdout=subprocess.PIPE) as source:
        mapping = spool.start("map", "p", "sha256", "--detach", stdin=source.stdout)
        printed = b""
        while printed.count(b"\n") < 3000:
            printed += mapping.stdout.readline() or b"ended early\n"
        daemon.kill()
        ids = [int(line) for line in (printed + mapping.stdout.read()).splitlines()]
        assert mapping.wait(PATIENCE) == 3

    daemon.start()
    spool("pool", "shutdown", "p")
    spool("pool", "await", "p")
    results = {int(task["id"]): output_of(task) for task in spool.json_lines("task", "list", "p")}
    for number, task_id in enumerate(ids, start=1):
        assert results[task_id] == hashlib.sha256(str(number).encode()).hexdigest().encode()


def test_tasks_in_every_state_and_their_counts_come_back(daemon, spool):
    spool("pool", "create", "p", "--core", 1)
    once = ("p", "echo", "done", "--request-id", "r")
    done = spool.submit(*once)
    running = spool.occupy("p")
    queued = spool.submit("p", "echo", "queued")
    waiting = spool.submit("p", "echo", "--delay", "1h")
    cancelled = spool.submit("p", "echo")
    spool("task", "cancel", cancelled)
    daemon.kill()
    daemon.start()

    spool.await_stats("p", accepted=5, succeeded=1, cancelled=1, active=1, queued=1, waiting=1)
    states = [spool.state(task_id) for task_id in (running, queued, waiting, cancelled)]
    assert states == ["running", "queued", "waiting", "cancelled"]
    assert spool.submit(*once) == done
    assert spool("run", *once).stdout == b"done"
    spool("task", "cancel", running)
    assert output_of(spool.json("task", "wait", queued)) == b"queued"


def test_pools_come_back_as_they_were_left(daemon, spool):
    spool("pool", "create", "memory", "--storage", "memory", "--core", 1)
    spool("pool", "update", "memory", "--max", 5)
    spool("pool", "pause", "memory")
    spool("pool", "create", "ended")
    spool("pool", "shutdown", "ended")
    spool("pool", "delete", "default", "--force")
    lost = spool.submit("memory", "echo")
    daemon.kill()
    daemon.start()

    ended, memory = spool.json_lines("pool", "list")
    assert ended["stats"]["state"] == "POOL_STATE_TERMINATED"
    assert (memory["settings"]["max_threads"], memory["stats"]["paused"]) == (5, True)
    spool.error("task", "get", lost)
    assert spool.submit("memory", "echo") > lost
