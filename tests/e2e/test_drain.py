"""Stopping the daemon with a signal."""

import contextlib
import signal
import socket

import pytest
from harness import BIN_DIR, PATIENCE, output_of, wait_until
from raw_grpc import local


def drain(daemon):
    daemon.process.terminate()
    daemon.await_log("draining")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_an_idle_daemon_does_not_wait_for_the_time_out(new_daemon, how):
    daemon = new_daemon("--drain-timeout", "1h").start()
    daemon.spool.submit("default", "echo", "tomorrow", "--delay", "24h")
    assert daemon.stop(how) == 0
    assert not daemon.socket.exists()


def test_while_draining_tasks_can_be_queried_and_cancelled_but_not_submitted(new_daemon):
    daemon = new_daemon("--drain-timeout", "1h", "--metrics", "127.0.0.1:0").start()
    spool = daemon.spool
    spool("pool", "create", "other")
    first, last = spool.occupy(), spool.occupy("other")
    drain(daemon)

    assert local(daemon).health() == "NOT_SERVING"
    assert [daemon.http(path)[0] for path in ("/readyz", "/healthz", "/metrics")] == [503, 200, 200]
    refused = spool("submit", "default", "echo", "late", status=None)
    assert refused.returncode != 0
    assert b"the daemon is stopping" in refused.stderr
    assert spool.state(first) == "running"
    spool("task", "cancel", first)
    spool.await_state(first, "cancelled")

    spool("task", "cancel", last)
    assert daemon.process.wait(PATIENCE) == 0
    daemon.start()
    assert spool.state(first) == spool.state(last) == "cancelled"


def test_a_task_that_ends_in_time_keeps_its_result(new_daemon):
    daemon = new_daemon("--drain-timeout", "1h").start()
    task_id = daemon.spool.submit("default", "sleep", "1s")
    wait_until(lambda: daemon.spool.state(task_id) != "queued")
    assert daemon.stop() == 0
    assert daemon.start().spool.state(task_id) == "succeeded"


@pytest.mark.parametrize("timeout", ["50ms", "1h"], ids=["time-out", "second signal"])
def test_interrupted_and_queued_tasks_run_after_a_restart(new_daemon, timeout):
    daemon = new_daemon("--drain-timeout", timeout).start()
    spool = daemon.spool
    spool("pool", "create", "one", "--preset", "single")
    running = spool.occupy("one")
    queued = spool.submit("one", "echo", "kept")
    drain(daemon)
    if timeout == "1h":
        daemon.process.terminate()
    assert daemon.process.wait(PATIENCE) == 0

    daemon.start()
    spool.await_state(running, "running")
    spool("task", "cancel", running)
    assert output_of(spool.json("task", "wait", queued)) == b"kept"


def test_a_task_that_ignores_its_stop_request_does_not_hold_it_up(new_daemon, tmp_path):
    plugins = BIN_DIR.parent / "obstacles"
    daemon = new_daemon("--plugin-dir", plugins, "--drain-timeout", "0s").start()
    release = tmp_path / "release"
    task_id = daemon.spool.submit("default", "stubborn", release)
    daemon.spool.await_state(task_id, "running")
    assert daemon.stop() == 0
    assert "a task ignored its stop request" in daemon.log

    release.touch()
    assert output_of(daemon.start().spool.json("task", "wait", task_id)) == b"let go"


def test_clients_that_hang_on_do_not_hold_it_up(new_daemon):
    daemon = new_daemon("--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0").start()
    watch = local(daemon).call("/grpc.health.v1.Health/Watch")
    next(watch)
    with (
        socket.create_connection(daemon.address.split(":")),
        socket.create_connection(daemon.metrics_address.split(":")) as slow,
    ):
        slow.sendall(b"GET /metrics HTTP/1.1\r\nX-Slow: ")
        daemon.process.terminate()

        def exited():
            with contextlib.suppress(ConnectionError):
                slow.sendall(b"x")
            return daemon.process.poll() is not None

        wait_until(exited, "spoold to exit")
    assert daemon.process.returncode == 0
