"""`spool pool`: settings, policies and the life cycle."""

import base64
import os
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE


def fill(spool, policy):
    """Makes a full pool `p`, and returns the ids of its running task and its queued one."""
    spool("pool", "create", "p", "--core", 1, "--queue", 1, "--on-full", policy)
    return spool.occupy("p"), spool.submit("p", "echo", "queued")


def test_settings_reach_the_daemon_and_update_changes_only_what_is_given(spool):
    options = (
        "--core 1 --max 3 --keep-alive 1.5s --core-timeout --queue 0 --on-full caller-runs "
        "--storage memory --retain 2h --input-budget 1.5MiB --waiting-capacity 7"
    )
    expected = {
        "kind": "POOL_KIND_THREADS",
        "core_threads": 1,
        "max_threads": 3,
        "keep_alive": "1.500s",
        "core_timeout": True,
        "queue_capacity": "0",
        "on_full": "ON_FULL_CALLER_RUNS",
        "storage": "STORAGE_MEMORY",
        "retention": "7200s",
        "input_budget": str(3 << 19),
        "waiting_capacity": "7",
    }
    created = spool.json("pool", "create", "p", *options.split())
    assert expected.items() <= created["settings"].items()

    spool("pool", "update", "p", "--no-core-timeout", "--queue", "unbounded", "--grow-after", "1s")
    del expected["queue_capacity"]
    expected |= {"core_timeout": False, "unbounded_queue": True, "grow_after": "1s"}
    assert expected.items() <= spool.json("pool", "get", "p")["settings"].items()


@pytest.mark.parametrize(
    "options",
    [
        "--kind scheduled --core 2",
        "--kind fork-join --parallelism 2 --async",
        *(f"--preset {name}" for name in ("fixed", "cached", "single", "work-stealing")),
    ],
)
def test_every_kind_and_preset_runs_tasks_and_terminates(spool, options):
    spool("pool", "create", "p", *options.split())
    assert spool("run", "p", "echo", "now").stdout == b"now"
    delayed = spool.submit("p", "echo", "--delay", "100ms")
    spool("pool", "shutdown", "p")
    spool("pool", "await", "p")
    assert spool.state(delayed) == "succeeded"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("p --core 9 --max 3", "max"),
        ("p --max 0", "max"),
        ("p --queue 0 --on-full discard-oldest", "discard"),
        ("p --kind fork-join --core 2", "core"),
        ("p --parallelism 2", "parallelism"),
        ("a/b", "name"),
        ("default --core 77", "default"),
    ],
)
def test_an_impossible_pool_is_refused_with_the_cause(spool, options, cause):
    assert cause in spool.error("pool", "create", *options.split())
    assert [pool["name"] for pool in spool.json_lines("pool", "list")] == ["default"]


def test_a_refused_update_changes_nothing(spool):
    before = spool.json("pool", "create", "p", "--core", 2, "--max", 4)
    spool.error("pool", "update", "p", "--core", 9, "--max", 3, "--queue", 5)
    assert "storage" in spool.error("pool", "update", "p", "--storage", "memory")
    assert spool.json("pool", "create", "p", "--core", 2, "--max", 4) == before


def test_abort_refuses(spool):
    fill(spool, "abort")
    assert "full" in spool.error("submit", "p", "echo")
    assert {"accepted": 2, "rejected": 1}.items() <= spool.stats("p").items()


def test_discard_drops_the_new_task(spool):
    _, queued = fill(spool, "discard")
    assert "discarded" in spool.error("run", "p", "echo")
    assert spool.state(queued) == "queued"


def test_discard_oldest_drops_the_queued_task(spool):
    _, queued = fill(spool, "discard-oldest")
    assert spool.state(spool.submit("p", "echo")) == "queued"
    assert "discarded" in spool.error("task", "wait", queued)


def test_caller_runs_holds_the_submitter_until_the_task_has_run(spool):
    fill(spool, "caller-runs")
    task = spool.json("task", "get", spool.submit("p", "sleep", "200ms"))
    assert (task["state"], task["caller_ran"]) == ("TASK_STATE_SUCCEEDED", True)


@pytest.mark.parametrize(("policy", "flags"), [("block", []), ("abort", ["--wait-for-room"])])
def test_block_holds_the_submitter_until_there_is_room(spool, policy, flags):
    running, _ = fill(spool, policy)
    held = spool.start("submit", "p", "echo", *flags)
    with pytest.raises(subprocess.TimeoutExpired):
        held.wait(0.2)
    spool("task", "cancel", running)
    assert held.wait(PATIENCE) == 0
    spool("task", "wait", int(held.stdout.read()))


def test_the_input_budget_and_the_waiting_list_push_back(spool):
    spool("pool", "create", "p", "--input-budget", 10, "--waiting-capacity", 1)
    spool.submit("p", "echo", "123456", "--delay", "1h")
    assert "budget" in spool.error("submit", "p", "echo", "123456")
    assert "waiting" in spool.error("submit", "p", "echo", "--delay", "1h")


def test_a_paused_pool_accepts_tasks_and_starts_none(spool):
    assert b"paused" in spool("pool", "pause", "default").stdout
    task_id = spool.submit("default", "echo")
    assert "still queued" in spool.error("task", "wait", task_id, "--timeout", "50ms")
    spool("pool", "resume", "default")
    spool("task", "wait", task_id)


def test_shutdown_refuses_new_tasks_and_finishes_the_rest(spool):
    running, queued = fill(spool, "discard")
    assert spool.json("pool", "shutdown", "p")["stats"]["state"] == "POOL_STATE_SHUTDOWN"
    assert "shut down" in spool.error("submit", "p", "echo")
    assert "timed out" in spool.error("pool", "await", "p", "--timeout", "10ms")
    spool("task", "cancel", running)
    spool("pool", "await", "p")
    assert (spool.state(queued), spool.stats("p")["state"]) == ("succeeded", "terminated")


def test_shutdown_now_stops_running_tasks_and_hands_back_the_rest(spool):
    running, queued = fill(spool, "abort")
    assert b"--state returned" in spool("pool", "shutdown", "p", "--now").stderr
    spool("pool", "await", "p")
    assert spool.state(running) == "cancelled"
    [returned] = spool.json_lines("task", "list", "p", "--state", "returned")
    assert (returned["id"], base64.b64decode(returned["input"])) == (str(queued), b"queued")


def test_delete_needs_a_terminated_pool_or_force(spool):
    _, queued = fill(spool, "abort")
    assert "force" in spool.error("pool", "delete", "p")
    spool("pool", "delete", "p", "--force")
    spool.error("pool", "stats", "p")
    spool.error("task", "get", queued)


def test_sort_on_a_fork_join_pool_equals_sort_and_steals(spool):
    text = b"".join(path.read_bytes() for path in sorted(Path("/usr/include/linux").glob("*.h")))
    expected = subprocess.run(
        ["sort"], input=text, capture_output=True, check=True, env=os.environ | {"LC_ALL": "C"}
    ).stdout
    spool("pool", "create", "p", "--kind", "fork-join", "--parallelism", 4)
    assert spool("run", "p", "sort", "-", stdin=text).stdout == expected
    assert spool.stats("p")["steals"] > 0
