"""`spool schedule`."""

import itertools
import signal
import time
from datetime import datetime, timedelta

import pytest
from harness import lines, output_of, wait_until


def await_runs(spool, count):
    wait_until(lambda: int(spool.json("schedule", "get", "s")["runs"]) >= count, f"{count} runs")


def finished_runs(spool):
    return spool.json_lines("task", "list", "default", "--state", "succeeded")


@pytest.mark.parametrize(("period", "gap_ms"), [("--fixed-rate", 0), ("--fixed-delay", 9)])
def test_runs_repeat_and_never_overlap(spool, period, gap_ms):
    spool("schedule", "create", "s", "default", "sleep", "30ms", period, "10ms")
    await_runs(spool, 3)
    spool("schedule", "delete", "s")
    runs = finished_runs(spool)
    assert len(runs) >= 3
    for earlier, later in itertools.pairwise(runs):
        ended = datetime.fromisoformat(earlier["finish_time"])
        assert datetime.fromisoformat(later["start_time"]) >= ended + timedelta(milliseconds=gap_ms)
    assert spool.json_lines("schedule", "list") == []


def test_a_run_that_fails_does_not_end_the_schedule(spool):
    spool("schedule", "create", "s", "default", "fail", "no", "--fixed-delay", "5ms")
    await_runs(spool, 2)
    assert b"failed" in spool("schedule", "list").stdout


def test_an_initial_delay_puts_off_the_first_run(spool):
    args = ("s", "default", "echo", "--fixed-rate", "1ms", "--delay", "2h")
    due = datetime.fromisoformat(spool.json("schedule", "create", *args)["next_run_time"])
    assert due > datetime.now(due.tzinfo) + timedelta(hours=1)
    assert spool.stats()["accepted"] == 0


def test_a_schedule_survives_a_crash_and_stops_with_its_pool(daemon, spool):
    spool("schedule", "create", "s", "default", "echo", "-", "--fixed-rate", "20ms", stdin=b"tick")
    await_runs(spool, 1)
    daemon.kill()
    daemon.start()
    await_runs(spool, int(spool.json("schedule", "get", "s")["runs"]) + 2)
    spool("pool", "shutdown", "default")
    spool("pool", "await", "default")
    assert spool.json("schedule", "get", "s")["stopped"]
    assert {output_of(task) for task in finished_runs(spool)} == {b"tick"}


def test_bad_schedules_are_refused_with_the_cause(spool):
    create = ("schedule", "create", "s")
    assert "nowhere" in spool.error(*create, "nowhere", "echo", "--fixed-rate", "1s")
    assert "sha256" in spool.error(*create, "default", "nothing", "--fixed-rate", "1s")
    assert "ms" in spool.error(*create, "default", "echo", "--fixed-rate", "0s")
    assert "missing" in spool.error("schedule", "get", "missing")


def test_a_suspended_daemon_makes_one_run_and_counts_the_rest_as_missed(daemon, spool):
    period = timedelta(milliseconds=200)
    spool("schedule", "create", "s", "default", "echo", "--fixed-rate", "200ms")
    await_runs(spool, 1)
    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(10.5 * period.total_seconds())
    daemon.process.send_signal(signal.SIGCONT)
    await_runs(spool, int(spool.json("schedule", "get", "s")["runs"]) + 3)
    schedule = spool.json("schedule", "get", "s")
    assert int(schedule["missed"]) >= 8
    # However late each run was, any four in a row span more than a period.
    starts = [datetime.fromisoformat(run["submit_time"]) for run in finished_runs(spool)]
    assert all(last - first > period for first, last in zip(starts, starts[3:], strict=False))


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("@hourly", "2026-11-01T07:00:00Z", ["2026-11-01T08:00:00Z", "2026-11-01T09:00:00Z"]),
        ("30 1 * * *", "2026-11-01T00:00:00Z", ["2026-11-01T08:30:00Z", "2026-11-02T09:30:00Z"]),
        ("30 2 * * *", "2026-03-08T00:00:00Z", ["2026-03-08T10:00:00Z", "2026-03-09T09:30:00Z"]),
    ],
)
def test_preview_crosses_clock_changes_without_a_daemon(new_daemon, cron, start, expected):
    args = ("--cron", cron, "--tz", "America/Los_Angeles", "--from", start, "--count", 2)
    assert new_daemon().spool("schedule", "preview", *args).stdout == lines(expected)


def test_a_cron_schedule_is_due_when_its_preview_says_also_after_a_crash(daemon, spool):
    cron = ("--cron", "15 3 29 feb *", "--tz", "Asia/Kathmandu")
    created = spool.json("schedule", "create", "s", "default", "echo", *cron)
    assert created["next_run_time"] == spool.json("schedule", "preview", *cron, "--count", 1)
    daemon.kill()
    daemon.start()
    assert spool.json("schedule", "get", "s") == created


def test_each_run_takes_the_schedules_options(spool):
    options = ("--timeout", "5ms", "--retries", 1, "--backoff", "1ms", "--priority", -4)
    task = ("default", "sleep", "1h", "--key", "k")
    spool("schedule", "create", "s", *task, "--fixed-rate", "1h", *options)
    await_runs(spool, 1)
    run = spool.json("task", "get", spool.json("schedule", "get", "s")["last_task_id"])
    assert run["state"] == "TASK_STATE_TIMED_OUT"
    assert (run["attempts"], run["priority"], run["key"]) == (2, -4, "k")


@pytest.mark.parametrize("command", [("create", "s", "default", "echo"), ("preview",)])
def test_a_bad_cron_is_refused_with_the_cause(spool, command):
    assert "never fire" in spool.error("schedule", *command, "--cron", "0 0 30 2 *")
    assert "hour field" in spool.error("schedule", *command, "--cron", "0 24 * * *")
    assert "IANA" in spool.error("schedule", *command, "--cron", "@daily", "--tz", "../UTC")
    assert "--cron" in spool.error("schedule", *command, "--tz", "UTC", status=2)
