"""`spool schedule`."""

import itertools
from datetime import datetime, timedelta

import pytest
from harness import output_of, wait_until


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
