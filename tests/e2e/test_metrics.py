"""/metrics and the probes."""

import shutil
import subprocess

import pytest


@pytest.fixture
def daemon(new_daemon):
    return new_daemon("--metrics", "127.0.0.1:0").start()


def samples(daemon):
    status, text = daemon.http("/metrics")
    assert status == 200
    rows = (line.split() for line in text.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, value in rows}


def test_probes_answer(daemon):
    assert [daemon.http(path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]


def test_metrics_follow_a_pool_from_creation_to_deletion(daemon, spool):
    spool("pool", "create", "small", "--core", 1, "--max", 1, "--queue", 1)
    spool("run", "small", "echo", "a private input")
    spool.error("run", "small", "fail", "a private error")
    spool.await_stats("small", active=0)
    spool.occupy("small")
    spool.submit("small", "echo", "queued")
    spool.error("submit", "small", "echo", "rejected")
    spool.submit("small", "echo", "later", "--delay", "1h")

    expected = {
        'spool_tasks_accepted_total{pool="small"}': 5,
        'spool_tasks_rejected_total{pool="small"}': 1,
        'spool_tasks_finished_total{pool="small",state="succeeded"}': 1,
        'spool_tasks_finished_total{pool="small",state="failed"}': 1,
        'spool_tasks_finished_total{pool="small",state="cancelled"}': 0,
        'spool_pool_threads{pool="small"}': 1,
        'spool_pool_active_tasks{pool="small"}': 1,
        'spool_pool_queued_tasks{pool="small"}': 1,
        'spool_pool_waiting_tasks{pool="small"}': 1,
        'spool_pool_queue_capacity{pool="small"}': 1,
        'spool_pool_state{pool="small",state="running"}': 1,
        'spool_pool_state{pool="small",state="terminated"}': 0,
        'spool_tasks_accepted_total{pool="default"}': 0,
    }
    found = samples(daemon)
    assert {series: found[series] for series in expected} == expected
    assert all(series.startswith("spool_") for series in found)
    assert "private" not in daemon.http("/metrics")[1]

    spool("pool", "delete", "small", "--force")
    assert not [series for series in samples(daemon) if "small" in series]


def test_an_unbounded_queue_has_infinite_capacity(daemon, spool):
    spool("pool", "create", "open", "--queue", "unbounded")
    assert samples(daemon)['spool_pool_queue_capacity{pool="open"}'] == float("inf")


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_promtool_finds_no_fault(daemon, spool):
    for kind in "scheduled", "fork-join":
        spool("pool", "create", kind, "--kind", kind)
    subprocess.run(
        ["promtool", "check", "metrics"], input=daemon.http("/metrics")[1], text=True, check=True
    )
