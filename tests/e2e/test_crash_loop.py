"""Tasks that bring the daemon down, under thread isolation."""

import shutil
import signal
from pathlib import Path

import pytest
from harness import PATIENCE, PLUGIN_FIXTURES, lines, wait_until

DEATHS_TO_FAIL = 8


@pytest.fixture
def daemon(new_daemon, tmp_path):
    (tmp_path / "plugins").mkdir()
    shutil.copy(PLUGIN_FIXTURES / "deadly.so", tmp_path / "plugins")
    return new_daemon("--plugin-dir", tmp_path / "plugins").start()


def await_start(gate):
    """Waits for the `stand-by` task with this input to start, or to start again."""
    started = Path(f"{gate}.started")
    wait_until(started.exists, "the task to start")
    started.unlink()


def submit_killer(spool, pool, way):
    """The task is stored before it runs. Its pool may die before it can answer the resume."""
    spool("pool", "pause", pool)
    task_id = spool.submit(pool, "die", way)
    spool("pool", "resume", pool, status=None)
    return task_id


def supervise(daemon, task_id):
    """Restarts the daemon until the task has ended, and returns how often that took."""
    for restarts in range(4 * DEATHS_TO_FAIL):
        if daemon.spool("--json", "task", "wait", task_id, status=None).stdout:
            return restarts
        daemon.process.wait(PATIENCE)
        daemon.launch()
        wait_until(lambda: "ready" in daemon.log or daemon.process.poll() is not None)
    pytest.fail("the daemon is in a crash loop")


@pytest.mark.parametrize(
    ("way", "kind", "named"),
    [
        ("segfault", "threads", "SIGSEGV"),
        ("overflow", "threads", "SIGSEGV"),
        ("abort", "threads", "SIGABRT"),
        ("exit", "threads", "exit()"),
        ("stolen", "fork-join", "SIGSEGV"),
    ],
)
def test_the_guilty_task_fails_and_a_bystander_runs_again(
    daemon, spool, tmp_path, way, kind, named
):
    gate = tmp_path / "gate"
    bystander = spool.submit("default", "stand-by", gate)
    await_start(gate)
    size = "--parallelism" if kind == "fork-join" else "--core"
    spool("pool", "create", "risky", "--kind", kind, size, 2)
    guilty = submit_killer(spool, "risky", way)
    assert daemon.process.wait(PATIENCE) != 0

    daemon.start()
    assert named in spool.json("task", "wait", guilty, status=1)["error"]
    assert spool.state(guilty) == "failed"
    gate.touch()
    spool("task", "wait", bystander)


def test_one_segfault_among_a_hundred_healthy_tasks(daemon, spool):
    items = ["live"] * 50 + ["segfault"] + ["live"] * 50
    spool("pool", "pause", "default")
    ids = spool("map", "default", "die", "--detach", stdin=lines(items)).stdout.split()
    spool("pool", "resume", "default", status=None)
    assert supervise(daemon, ids[50]) == 1
    spool.await_stats(succeeded=100, failed=1)
    assert "SIGSEGV" in spool.json("task", "get", ids[50])["error"]


def test_a_client_that_repeats_its_request_does_not_repeat_the_crash(daemon, spool):
    # Nothing of a memory pool's task is ever stored, so it always comes back under a new id.
    spool("pool", "create", "quick", "--storage", "memory")
    request = ("run", "quick", "die", "segfault", "--request-id", "r")
    first = spool.start(*request)
    assert daemon.process.wait(PATIENCE) == -signal.SIGSEGV
    first.kill()
    daemon.start()
    assert "SIGSEGV" in spool.error(*request)


def test_a_schedule_crashes_the_daemon_once_for_each_version_of_its_plugin(daemon, spool, tmp_path):
    spool("pool", "pause", "default")
    spool("schedule", "create", "s", "default", "die", "segfault", "--fixed-delay", "10ms")
    spool("pool", "resume", "default", status=None)
    assert daemon.process.wait(PATIENCE) == -signal.SIGSEGV
    daemon.start()
    wait_until(lambda: int(spool.json("schedule", "get", "s")["runs"]) >= 3, "three runs")
    runs = spool.json_lines("task", "list", "default", "--state", "failed")
    assert "schedule crashed the daemon with SIGSEGV" in runs[-1]["error"]

    with (tmp_path / "plugins/deadly.so").open("ab") as plugin:
        plugin.write(b"changed")
    daemon.process.send_signal(signal.SIGHUP)
    assert daemon.process.wait(PATIENCE) == -signal.SIGSEGV


@pytest.mark.parametrize("way", ["kill", "thread"])
def test_a_death_with_no_culprit_ends_too_and_fails_no_innocent(daemon, spool, way):
    spool("pool", "create", "wide", "--core", 4)
    spool("pool", "pause", "wide")
    innocents = [spool.submit("wide", "sleep", "300ms") for _ in range(3)]
    guilty = submit_killer(spool, "wide", way)
    assert supervise(daemon, guilty) >= DEATHS_TO_FAIL
    assert "only suspect" in spool.json("task", "get", guilty)["error"]
    for task_id in innocents:
        spool("task", "wait", task_id)


def test_killing_the_daemon_again_and_again_fails_no_sleeper(daemon, spool):
    task_id = spool.occupy()
    for _ in range(2 * DEATHS_TO_FAIL):
        daemon.kill()
        daemon.start()
        spool.await_state(task_id, "running")


def test_a_task_is_not_blamed_for_its_child_or_for_a_signal_from_outside(daemon, spool, tmp_path):
    gate = tmp_path / "gate"
    task_id = spool.submit("default", "bereave", gate)
    await_start(gate)
    assert daemon.stop(signal.SIGABRT) == -signal.SIGABRT
    gate.touch()
    daemon.start()
    spool("task", "wait", task_id)
