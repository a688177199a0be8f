"""Time-outs, retries, priorities, keys, dependencies and rates, through the CLI."""

import itertools
import json
import os
import pty
from datetime import datetime, timedelta

import pytest
from harness import BIN_DIR, PATIENCE, lines, output_of, short, wait_until

KINDS = {
    "threads": ("--core", 1),
    "scheduled": ("--kind", "scheduled", "--core", 1),
    "fork-join": ("--kind", "fork-join", "--parallelism", 1),
}


@pytest.fixture
def daemon(new_daemon):
    return new_daemon("--plugin-dir", BIN_DIR.parent / "obstacles").start()


@pytest.fixture(params=KINDS)
def pool(request, spool):
    """A pool of each kind, with one thread."""
    spool("pool", "create", "p", *KINDS[request.param])
    return "p"


def get(spool, task_id):
    return spool.json("task", "get", task_id)


def finish(spool, task_id, state="succeeded"):
    task = spool.json("task", "wait", task_id, status=None)
    assert short(task["state"]) == state, task
    return task


def at(task, event):
    return datetime.fromisoformat(task[f"{event}_time"])


def assert_one_after_another(spool, ids):
    for earlier, later in itertools.pairwise(finish(spool, task_id) for task_id in ids):
        assert at(earlier, "finish") <= at(later, "start"), (earlier, later)


def restart(daemon):
    daemon.kill()
    daemon.start()


def test_each_attempt_has_its_own_time_out(spool, pool):
    args = ("--timeout", "30ms", "--retries", 1, "--backoff", "1ms")
    task = finish(spool, spool.submit(pool, "sleep", "1h", *args), "timed_out")
    assert task["attempts"] == 2
    assert [short(attempt["state"]) for attempt in task["retried_attempts"]] == ["timed_out"]
    assert at(task, "finish") - at(task, "start") >= timedelta(milliseconds=29)
    assert spool.stats(pool)["timed_out"] == 1


def test_a_time_out_ends_in_a_kill_under_process_isolation(spool, tmp_path):
    spool("pool", "create", "p", "--isolation", "process", "--kill-grace", "20ms")
    assert "timed out" in spool.error("run", "p", "stubborn", tmp_path / "no", "--timeout", "50ms")
    assert spool("run", "p", "echo", "next").stdout == b"next"


def test_a_task_that_has_not_started_in_time_times_out(spool, pool):
    spool.occupy(pool)
    late = spool.submit(pool, "echo", "--start-within", "20ms")
    assert finish(spool, late, "timed_out")["attempts"] == 0
    assert spool.stats(pool)["queued"] == 0
    assert "never" in spool.error("submit", pool, "echo", "--delay", "2h", "--start-within", "1h")


def test_retries_back_off_and_keep_every_attempt(spool, pool):
    task = finish(spool, spool.submit(pool, "third-time", "--retries", 5, "--backoff", "20ms"))
    first, second = task["retried_attempts"]
    assert (first["error"], second["error"], task["attempts"]) == ("attempt 1", "attempt 2", 3)
    assert at(second, "start") - at(first, "finish") >= timedelta(milliseconds=20)
    assert at(task, "start") - at(second, "finish") >= timedelta(milliseconds=40)
    shown = spool("task", "get", task["id"]).stdout
    assert b"attempt 2" in shown
    assert b"7.1.0" in shown


def test_map_reports_the_attempts_of_a_retried_success(spool):
    args = ("map", "default", "third-time", "--retries", 2, "--backoff", "1ms")
    tasks = spool.json_lines(*args, stdin=lines("ab"))
    assert [(task["attempts"], output_of(task)) for task in tasks] == [(3, b"lucky")] * 2


def test_a_task_overrides_its_pools_defaults(spool):
    spool("pool", "create", "p", "--retries", 2, "--backoff", "1ms")
    assert spool.json("run", "p", "fail", status=1)["attempts"] == 3
    assert spool.json("run", "p", "fail", "--retries", 0, status=1)["attempts"] == 1
    assert spool.json("run", "p", "gunzip", "permanently bad", status=1)["attempts"] == 1
    spool("pool", "update", "p", "--timeout", "1ms")
    assert "timed out" in spool.error("run", "p", "sleep", "1h")
    spool("run", "p", "sleep", "30ms", "--timeout", "none")
    spool("pool", "update", "p", "--timeout", "none")
    spool("run", "p", "sleep", "30ms")


def test_a_back_off_and_the_attempts_spent_survive_a_crash(daemon, spool):
    task_id = spool.submit("default", "fail", "no", "--retries", 1, "--backoff", "1h")
    before = wait_until(lambda: "back-off" in (t := get(spool, task_id))["waiting_for"] and t)
    spool("run", "default", "echo")  # Whatever came before is synced with it.
    restart(daemon)
    after = get(spool, task_id)
    for field in ("state", "attempts", "due_time", "waiting_for", "retried_attempts"):
        assert after[field] == before[field]
    assert b"back-off" in spool("task", "list", "default").stdout


def test_time_outs_and_deadlines_survive_a_crash(daemon, spool):
    spool("pool", "pause", "default")
    slow = spool.submit("default", "sleep", "1h", "--timeout", "20ms")
    stale = spool.submit("default", "echo", "--start-within", "500ms")
    restart(daemon)
    finish(spool, stale, "timed_out")
    spool("pool", "resume", "default")
    finish(spool, slow, "timed_out")


def test_a_failed_task_is_replayed_once(daemon, spool, tmp_path):
    original = spool.submit("default", "needs-file", tmp_path / "file")
    finish(spool, original, "failed")
    (tmp_path / "file").touch()
    replay = int(spool("task", "retry", original).stdout)
    assert output_of(finish(spool, replay)) == b"found"
    restart(daemon)
    assert spool.json("task", "retry", original)["id"] == str(replay)
    assert "succeed" in spool.error("task", "retry", replay)


def test_a_filter_replays_all_that_match_across_pages(spool):
    spool("map", "default", "fail", stdin=lines(["refused"] * 1200 + ["other"]), status=1)
    spool("run", "default", "gunzip", "x", status=1)
    spool("task", "cancel", spool.submit("default", "echo", "--delay", "1h"))
    spool("pool", "pause", "default")
    retry = ("task", "retry", "--pool", "default")
    assert len(set(spool(*retry, "--error", "refused").stdout.split())) == 1200
    assert spool(*retry, "--error", "refused").stdout == b""
    assert b"replayed 1 task\n" in spool(*retry, "--type", "gunzip").stderr
    assert len(spool.json_lines(*retry, "--state", "cancelled", "--state", "failed")) == 2


def test_priorities_order_the_queue_across_a_crash(daemon, spool, pool):
    spool("pool", "pause", pool)
    low, plain, high, plain2, high2 = (
        spool.submit(pool, "echo", "--priority", priority) for priority in (-3, 0, 7, 0, 7)
    )
    restart(daemon)
    spool("pool", "resume", pool)
    assert_one_after_another(spool, [high, high2, plain, plain2, low])


def test_discard_oldest_drops_the_oldest_of_the_lowest_priority(spool):
    spool("pool", "create", "p", "--core", 1, "--queue", 3, "--on-full", "discard-oldest")
    spool.occupy("p")
    ids = [spool.submit("p", "echo", "--priority", priority) for priority in (5, 1, 1, 3)]
    finish(spool, ids[1], "discarded")
    assert [spool.state(task_id) for task_id in ids] == ["queued", "discarded", "queued", "queued"]


def test_a_key_keeps_its_order_through_retries_and_a_crash(daemon, spool):
    spool("pool", "create", "p", "--core", 4)
    spool("pool", "pause", "p")
    ids = [spool.submit("p", "third-time", "--key", "k", "--retries", 2, "--backoff", "10ms")]
    ids += spool("map", "p", "sleep", "--key", "k", "--detach", stdin=b"2ms\n" * 8).stdout.split()
    ids.append(spool.submit("p", "echo", "--key", "k", "--priority", 9))
    restart(daemon)
    spool("pool", "resume", "p")
    assert_one_after_another(spool, ids)


def test_a_waiting_key_holds_no_thread(spool, pool):
    spool.submit(pool, "echo", "--key", "k", "--delay", "1h")
    behind = spool.submit(pool, "echo", "--key", "k")
    assert spool("run", pool, "echo", "free", "--key", "other").stdout == b"free"
    assert "key" in get(spool, behind)["waiting_for"]
    assert "256" in spool.error("submit", pool, "echo", "--key", "k" * 257)


def test_a_task_that_ignores_its_time_out_keeps_its_key(spool, tmp_path):
    spool("pool", "create", "p", "--core", 2)
    first = spool.submit("p", "stubborn", tmp_path / "go", "--key", "k", "--timeout", "10ms")
    wait_until(lambda: get(spool, first)["overdue"], "the time-out")
    second = spool.submit("p", "echo", "--key", "k")
    spool("run", "p", "sleep", "50ms")
    assert (spool.state(first), spool.state(second)) == ("running", "waiting")
    (tmp_path / "go").touch()
    assert at(finish(spool, second), "start") >= at(get(spool, first), "finish")


@pytest.mark.parametrize("end", ["cancelled", "discarded", "failed"])
def test_a_key_moves_on_however_its_first_task_ends(spool, end):
    options = ("--core", 1, "--queue", 1, "--on-full", "discard-oldest", "--isolation", "process")
    spool("pool", "create", "p", *options)
    blocker = spool.occupy("p")
    first = spool.submit("p", "die", "--key", "k")
    second = spool.submit("p", "echo", "--key", "k")
    if end == "cancelled":
        spool("task", "cancel", first)
    if end == "discarded":
        spool.submit("p", "echo")
    spool("task", "cancel", blocker)
    finish(spool, first, end)
    finish(spool, second)


def test_a_dependant_takes_results_in_the_order_given_across_a_crash(daemon, spool, pool):
    done = spool.submit("default", "echo", "one ")
    finish(spool, done)
    spool("pool", "pause", "default")
    later = spool("map", "default", "echo", "--detach", stdin=lines(["two ", "three "])).stdout
    join = spool.submit(pool, "echo", "> ", "--after", later, "--after", done, "--append-results")
    assert "2 of the 3" in get(spool, join)["waiting_for"]
    restart(daemon)
    spool("pool", "resume", "default")
    assert output_of(finish(spool, join)) == b"> two three one "


def test_a_killed_predecessor_ends_its_dependants_at_once_and_is_named(spool):
    spool("pool", "create", "p", "--isolation", "process")
    spool("pool", "pause", "p")
    a, b = spool.occupy(), spool.submit("p", "die")
    c = spool.submit("default", "echo", "--after", f"{a},{b}")
    d = spool.submit("default", "echo", "--after", c)
    regardless = spool.submit("p", "echo", "--after", d, "--any-outcome")
    spool("pool", "resume", "p")
    for dependant in (c, d):
        error = finish(spool, dependant, "cancelled")["error"]
        assert f"task {b} " in error
        assert "SIGKILL" in error
    finish(spool, regardless)
    assert spool.state(a) == "running"


def test_a_dependency_that_cannot_be_met_is_reported(spool):
    submit = ("submit", "default", "echo")
    assert "987654321" in spool.error(*submit, "--after", 987654321)
    assert "--after" in spool.error(*submit, "--after", "", status=2)
    assert "--after" in spool.error(*submit, "--append-results", status=2)
    released = spool.json("run", "default", "echo", "printed")["id"]
    spool.await_release(released)
    args = ("run", "default", "echo", "--after", released, "--append-results")
    assert f"result of task {released}" in spool.error(*args)


def test_a_rate_spaces_the_starts(spool, pool):
    spool("pool", "update", pool, "--rate", "50/s")
    ids = spool("map", pool, "echo", "--detach", stdin=lines(range(11))).stdout.split()
    first, last = finish(spool, ids[0]), finish(spool, ids[-1])
    assert at(last, "start") - at(first, "submit") >= timedelta(milliseconds=195)


def test_a_rate_survives_a_crash_and_can_be_lifted(daemon, spool):
    spool("pool", "create", "p", "--rate", "1/h")
    ids = spool("map", "p", "echo", "--detach", stdin=lines(range(5))).stdout.split()
    finish(spool, ids[0])
    restart(daemon)
    assert b" 1/h\n" in spool("pool", "get", "p").stdout
    wait_until(lambda: "rate" in get(spool, ids[-1])["waiting_for"], "the rate limit")
    spool("pool", "update", "p", "--rate", "none")
    spool.await_stats("p", succeeded=5, waiting=0)
    for rate in ("5", "0/s", "-1/s", "nan/s", "1/d"):
        assert "50/s" in spool.error("pool", "update", "p", "--rate", rate, status=2)


def test_shutdown_now_hands_back_every_kind_of_waiting_task(spool):
    first = spool.submit("default", "echo", "--delay", "1h", "--key", "k")
    spool.submit("default", "echo", "--key", "k")
    spool.submit("default", "echo", "--after", first)
    spool("pool", "shutdown", "default", "--now")
    spool("pool", "await", "default")
    spool.await_stats(returned=3, waiting=0)


def test_watch_prints_each_change(spool):
    watch = spool.start("--json", "task", "watch", "default")
    assert b"watching" in watch.stderr.readline()
    # Changes before a task's id is synced are shown as one.
    spool("pool", "pause", "default")
    task_id = spool.submit("default", "fail", "no", "--retries", 1, "--backoff", "5ms")
    spool("pool", "resume", "default")
    changes = []
    while not changes or short(changes[-1]["state"]) != "failed":
        changes.append(json.loads(watch.stdout.readline()))
    states = [short(change["state"]) for change in changes]
    assert states == ["queued", "running", "waiting", "queued", "running", "failed"]
    assert {change["id"] for change in changes} == {str(task_id)}
    assert changes[-1]["error"] == "no"
    assert "nowhere" in spool.error("task", "watch", "nowhere")


def test_a_watcher_that_stops_reading_is_told_of_the_gap(spool):
    watch = spool.start("task", "watch", "default")
    assert b"watching" in watch.stderr.readline()
    spool("map", "default", "echo", stdin=b"\n" * 150_000)
    os.set_blocking(watch.stdout.fileno(), False)
    os.set_blocking(watch.stderr.fileno(), False)

    def told():
        while watch.stdout.read(1 << 20):
            pass
        return watch.stderr.read(4096)

    assert b"missed" in wait_until(told, "word of the gap")


def test_watch_ends_well_with_its_pool_and_badly_with_the_daemon(daemon, spool):
    spool("pool", "create", "p")
    brief, lasting = (spool.start("task", "watch", pool) for pool in ("p", "default"))
    assert all(b"watching" in watch.stderr.readline() for watch in (brief, lasting))
    spool("pool", "shutdown", "p")
    assert brief.wait(PATIENCE) == 0
    assert b"terminated" in brief.stderr.read()
    assert daemon.stop() == 0
    assert lasting.wait(PATIENCE) == 3


@pytest.mark.parametrize("command", ["run", "wait"])
def test_a_terminal_shows_a_tasks_progress(spool, tmp_path, command):
    task = ("default", "stubborn", tmp_path / "go")
    args = ("run", *task) if command == "run" else ("task", "wait", spool.submit(*task))
    screen, terminal = pty.openpty()
    waiting = spool.start(*args, stderr=terminal)
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        wait_until(lambda: rb"#...............] 1/2 holding\x1b[2J" in shown.read(4096), "the line")
        assert b"1/2 holding" in spool("task", "list", "default").stdout
        (tmp_path / "go").touch()
        assert waiting.wait(PATIENCE) == 0
    assert b"let go" in waiting.stdout.read()
