"""Pools with `--isolation process`."""

import gzip
import os
import random
import shutil
import signal
from pathlib import Path

import pytest
from harness import BIN_DIR, lines, output_of, wait_until
from processes import alive, descendants, open_files, parent

MISHAPS = BIN_DIR.parent / "tests/e2e/mishaps"


def isolated(daemon, *options, name="p"):
    daemon.spool("pool", "create", name, "--isolation", "process", "--core", 1, *options)
    return daemon.spool


@pytest.fixture
def daemon(new_daemon):
    return new_daemon("--plugin-dir", MISHAPS).start()


@pytest.fixture
def spool(daemon):
    return isolated(daemon)


def worker(spool, pool="p"):
    return int(spool("run", pool, "pid").stdout)


def start_stubborn(daemon, *options):
    """The task's id, and the worker that runs it."""
    task = daemon.spool.submit("p", "stubborn", *options)
    return task, int(daemon.await_log(rf"task {task} \(stubborn\): stubborn in (\d+)")[1])


def test_a_worker_is_reused(daemon, spool):
    pids = set(spool("map", "p", "pid", stdin=lines(range(200))).stdout.split())
    assert len(pids) == 1
    assert int(pids.pop()) in descendants(daemon.process.pid)


def test_bundled_plugins_run_unchanged(spool):
    assert spool("run", "p", "sort", "b\na\n").stdout == b"a\nb\n"
    assert gzip.decompress(spool("run", "p", "gzip", "text").stdout) == b"text"
    assert spool("run", "p", "echo").stdout == b""
    assert "on purpose" in spool.error("run", "p", "fail", "on purpose")
    assert spool.json("run", "p", "pid")["plugin_version"] == "1"


def test_a_scheduled_pool_may_be_isolated_and_a_fork_join_pool_not(daemon):
    spool = isolated(daemon, "--kind", "scheduled")
    assert int(spool("run", "p", "pid", "--delay", "1ms").stdout) != daemon.process.pid
    error = spool.error("pool", "create", "f", "--kind", "fork-join", "--isolation", "process")
    assert "isolation" in error


def test_inputs_and_results_of_every_size(spool):
    generator = random.Random(1)
    for size in (65_535, 65_536, 300_000, 64 << 20, 1):
        data = generator.randbytes(size)
        assert spool("run", "p", "echo", "-", stdin=data).stdout == data


def test_one_task_segfaults_among_a_hundred_healthy_ones(daemon):
    spool = isolated(daemon, "--core", 2)
    before = spool("map", "p", "echo", "--detach", stdin=lines(range(50))).stdout.split()
    guilty = spool.submit("p", "segfault", "--retries", 2, "--backoff", "1ms")
    assert spool("map", "p", "echo", stdin=lines(range(50))).stdout == lines(range(50))
    spool.await_stats("p", succeeded=len(before) + 50, failed=1)
    task = spool.json("task", "get", guilty)
    assert "SIGSEGV" in task["error"]
    assert task["attempts"] == 3


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (("abort", "out of range"), "killed by SIGABRT (Aborted): out of range"),
        (("exit", "3"), "exited with status 3"),
        (("exit", "0"), "exited with status 0"),
        (("scribble", "a line that was meant for a file"), "descriptor that is not its own"),
        (("scribble", "x"), "descriptor that is not its own"),
        (("close-all",), "the worker process"),
        (("fork", "crash"), "SIGABRT"),
    ],
)
def test_a_mishap_fails_one_task_and_is_named(daemon, spool, task, cause):
    first = worker(spool)
    assert cause in spool.error("run", "p", *task)
    second = worker(spool)
    assert second != first
    assert descendants(daemon.process.pid) == [parent(second), second]


def test_a_forked_child_does_not_answer(spool):
    assert b"0" not in spool("map", "p", "fork", stdin=lines(["return"] * 50)).stdout.split()


@pytest.mark.parametrize("victim", [int, parent], ids=["worker", "supervisor"])
def test_a_process_that_dies_while_idle_fails_no_task(spool, victim):
    first = worker(spool)
    os.kill(victim(first), signal.SIGKILL)
    wait_until(lambda: not alive(first))
    assert worker(spool) != first


@pytest.mark.parametrize(("victim", "cause"), [(int, "SIGKILL"), (parent, "supervisor")])
def test_a_process_that_is_killed_fails_its_task(daemon, spool, victim, cause):
    task, pid = start_stubborn(daemon)
    os.kill(victim(pid), signal.SIGKILL)
    assert cause in spool.error("task", "wait", task)
    assert not alive(pid)
    assert worker(spool) != pid


@pytest.mark.parametrize("task", ["hog", "spike"])
def test_a_breach_of_the_memory_limit_fails_one_task(daemon, task):
    spool = isolated(daemon, "--memory-limit", "128MiB")
    assert "memory limit of 134217728 bytes" in spool.error("run", "p", task, 130)
    spool("run", "p", "spike", 32)
    assert spool("run", "p", "reserve", 4096).stdout == b"reserved"


def test_leaks_do_not_add_up_to_fail_a_later_task(daemon):
    spool = isolated(daemon, "--memory-limit", "128MiB")
    spool("map", "p", "leak", stdin=lines([10] * 40))


def test_a_leak_of_a_workers_first_task_counts_as_one(daemon):
    spool = isolated(daemon, "--memory-limit", "128MiB")
    spool("map", "p", "leak", stdin=lines([70] * 3))


def test_the_memory_limit_changes_live(daemon):
    spool = isolated(daemon)
    spool("run", "p", "spike", 130)
    spool("pool", "update", "p", "--memory-limit", "128MiB")
    spool("run", "p", "spike", 1)
    assert "memory limit" in spool.error("run", "p", "spike", 130)


def stop_by(spool, how, task):
    if how == "cancel":
        spool("task", "cancel", task)
    elif how == "shutdown":
        spool("pool", "shutdown", "p", "--now")


STOPS = [("cancel", "cancelled", 1), ("timeout", "timed_out", 2), ("shutdown", "cancelled", 3)]


@pytest.mark.parametrize(("how", "state", "reason"), STOPS)
def test_a_stop_reaches_the_plugin_with_its_reason(daemon, how, state, reason):
    spool = isolated(daemon, "--kill-grace", "1h")
    first = worker(spool)
    task = spool.submit("p", "patient", *(["--timeout", "50ms"] if how == "timeout" else []))
    wait_until(lambda: spool.state(task) != "queued")
    stop_by(spool, how, task)
    spool.await_state(task, state)
    assert f"task {task} (patient): stopped for reason {reason}" in daemon.log
    if how != "shutdown":
        assert worker(spool) == first


@pytest.mark.parametrize(("how", "state"), [stop[:2] for stop in STOPS])
def test_a_stop_that_is_ignored_ends_in_a_kill(daemon, how, state):
    spool = isolated(daemon, "--kill-grace", "50ms")
    pid = worker(spool)
    task = spool.submit("p", "stubborn", *(["--timeout", "50ms"] if how == "timeout" else []))
    wait_until(lambda: spool.state(task) != "queued")
    stop_by(spool, how, task)
    spool.await_state(task, state)
    assert not alive(pid)


def test_a_frozen_worker_is_killed_even_while_its_input_is_being_sent(daemon):
    spool = isolated(daemon, "--kill-grace", "10ms")
    os.kill(worker(spool), signal.SIGSTOP)
    task = spool.submit("p", "echo", "-", "--timeout", "50ms", stdin=bytes(8 << 20))
    spool.await_state(task, "timed_out")
    assert spool("run", "p", "echo", "next").stdout == b"next"


def test_the_last_progress_arrives(spool):
    task = spool.submit("p", "patient")
    last = {"done": "1000000", "total": "1000000", "message": "counting"}
    wait_until(lambda: spool.json("task", "get", task).get("progress") == last)


def test_what_a_plugin_prints_is_logged_as_text(daemon, spool):
    spool("run", "p", "print", "-", stdin=b"x" * 200_000 + b"\n\x1b[2Jhello")
    daemon.await_log(r"a worker printed: \\x1b\[2Jhello$")


def test_a_worker_inherits_no_descriptor_and_no_secret(new_daemon):
    env = {"SPOOL_TOKEN": "t" * 32, "PGPASSWORD": "secret", "REGION": "north", "TZ": "UTC"}
    daemon = new_daemon("--plugin-dir", MISHAPS, "--pass-env", "REGION", env=env).start()
    pid = worker(isolated(daemon))
    # Its output is a pipe that the daemon reads, and its plugin a sealed copy.
    own = {str(Path(f"/proc/{pid}/fd/1").readlink()), "/dev/null"}
    shared = open_files(pid) & open_files(daemon.process.pid) - own
    assert all(file.startswith("/memfd:") for file in shared), shared
    for process in (pid, parent(pid)):
        variables = Path(f"/proc/{process}/environ").read_text().split("\0")
        assert {"REGION=north", "TZ=UTC"} <= set(variables)
        assert not [v for v in variables if v.startswith(("SPOOL_", "PGPASSWORD"))]


def test_a_worker_runs_what_the_daemon_loaded_and_is_replaced_on_reload(new_daemon, tmp_path):
    plugins = shutil.copytree(MISHAPS, tmp_path / "plugins")
    config = tmp_path / "spool.toml"
    config.write_text('[plugins.mishaps]\nword = "one"\n')
    daemon = new_daemon("--plugin-dir", plugins, "--config", config).start()
    spool = isolated(daemon)
    config.write_text('[plugins.mishaps]\nword = "two"\n')
    (plugins / "mishaps.so").write_bytes(b"broken")
    assert spool("run", "p", "setting").stdout == b"one"
    first = worker(spool)

    shutil.copy(MISHAPS / "mishaps.so", plugins)
    spool("plugin", "reload")
    assert spool("run", "p", "setting").stdout == b"two"
    assert not alive(first)
    second = worker(spool)
    spool("plugin", "reload")
    assert worker(spool) == second


def test_the_queued_tasks_of_a_removed_plugin_share_a_worker(new_daemon, tmp_path):
    plugins = shutil.copytree(MISHAPS, tmp_path / "plugins")
    spool = isolated(new_daemon("--plugin-dir", plugins).start())
    spool("pool", "pause", "p")
    tasks = [spool.submit("p", "pid") for _ in range(3)]
    (plugins / "mishaps.so").unlink()
    spool("plugin", "reload")
    spool("pool", "resume", "p")
    assert len({output_of(spool.json("task", "wait", task)) for task in tasks}) == 1


def test_a_worker_goes_with_its_thread(daemon):
    spool = isolated(daemon, "--core-timeout", "--keep-alive", "20ms")
    spool("run", "p", "fork", "stay")
    wait_until(lambda: not descendants(daemon.process.pid))


def test_nothing_outlives_a_killed_daemon(daemon, spool):
    spool("run", "p", "fork", "stay")
    start_stubborn(daemon)
    started = descendants(daemon.process.pid)
    assert len(started) == 3
    daemon.kill()
    wait_until(lambda: not any(map(alive, started)))


def test_a_daemon_that_stops_leaves_nothing_and_fails_nothing(new_daemon):
    daemon = new_daemon("--plugin-dir", MISHAPS, "--drain-timeout", "0s").start()
    spool = isolated(daemon, "--kill-grace", "1h")
    task, pid = start_stubborn(daemon)
    assert daemon.stop() == 0
    assert not alive(pid)
    daemon.start().await_log(rf"task {task} \(stubborn\)")
    assert spool.state(task) == "running"


def test_a_signal_to_every_process_fails_no_task(daemon, spool):
    worker(spool)
    task = spool.submit("p", "sleep", "500ms")
    wait_until(lambda: spool.state(task) != "queued")
    for pid in descendants(daemon.process.pid):
        os.kill(pid, signal.SIGTERM)
    assert daemon.stop() == 0
    daemon.start()
    assert spool.state(task) == "succeeded"
    assert output_of(spool.json("task", "get", task)) == b""
