"""Starting the daemon: its settings, its data directory and its ports."""

import re
import resource
import signal
import socket
import stat
import subprocess

import pytest
from harness import SPOOLD, environment
from raw_grpc import Connection


def serves(daemon):
    return daemon.spool("run", "default", "echo", "here").stdout == b"here"


def test_help_and_version():
    assert re.fullmatch(rb"spoold \d+\.\d+\.\d+\n", subprocess.check_output([SPOOLD, "--version"]))
    assert b"--drain-timeout" in subprocess.check_output([SPOOLD, "--help"], env=environment())


def test_wrong_usage_exits_2_and_creates_nothing(new_daemon):
    daemon = new_daemon("--listen", "7070")
    assert '--listen: "7070": expected HOST:PORT' in daemon.failure(status=2)
    assert not daemon.data_dir.exists()


def test_settings_come_from_file_environment_and_flags(new_daemon, tmp_path):
    config = tmp_path / "spool.toml"
    config.write_text('listen = "127.0.0.1:0"\nplaintext = true\nmetrics = "127.0.0.1:0"\n')
    assert "(plaintext)" in new_daemon("--config", config).start().log

    variables = {"SPOOL_CONFIG": config, "SPOOL_PLAINTEXT": "false"}
    log = new_daemon("--metrics", "", env=variables).start().log
    assert "(TLS)" in log
    assert "metrics on" not in log

    config.write_text('# Spool\nlisen = "127.0.0.1:0"\n')
    assert f"{config}:2: lisen: unknown key" in new_daemon(env=variables).failure(status=2)


def test_a_clients_variables_do_no_harm(new_daemon):
    names = "SPOOL_ADDR", "SPOOL_CA", "SPOOL_CREDENTIALS", "SPOOL_TOKEN", "SPOOL_TOKEN_FILE"
    daemon = new_daemon(env=dict.fromkeys(names, "meant for a client")).start()
    assert serves(daemon)
    assert re.findall("listening on (.*)", daemon.log) == [f"unix:{daemon.socket}"]


def test_data_directory_may_have_any_name_and_length(new_daemon, tmp_path):
    daemon = new_daemon(data_dir=tmp_path / "50% of a ?name #é" / ("long" * 40)).start()
    assert stat.S_IMODE(daemon.data_dir.stat().st_mode) == 0o700
    assert serves(daemon)
    assert daemon.stop() == 0
    assert not daemon.socket.exists()


def test_data_directory_that_is_a_file_is_named(new_daemon, tmp_path):
    file = tmp_path / "file"
    file.touch()
    assert f"{file}: Not a directory" in new_daemon(data_dir=file).failure()


def test_second_daemon_on_a_data_directory_exits(new_daemon, daemon):
    log = new_daemon(data_dir=daemon.data_dir).failure()
    assert f"in use by another spoold (process {daemon.process.pid})" in log
    assert serves(daemon)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("flag", ["--listen", "--metrics"])
def test_second_daemon_on_a_port_exits(new_daemon, flag, host):
    first = new_daemon(flag, "127.0.0.1:0").start()
    address = host + first.await_log(r" on 127\.0\.0\.1(:\d+)")[1]
    assert f"{address}: the address is already in use" in new_daemon(flag, address).failure()
    assert serves(first)


def test_it_listens_again_after_running_out_of_descriptors(new_daemon):
    daemon = new_daemon("--listen", "127.0.0.1:0", "--plaintext").start()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (64, 64))
    crowd = [socket.create_connection(daemon.address.split(":")) for _ in range(64)]
    daemon.await_log("new connections have to wait: Too many open files")
    for connection in crowd:
        connection.close()
    assert Connection(daemon.address).health() == "SERVING"
    assert serves(daemon)


def test_it_gets_its_ports_back_at_once_after_a_kill(new_daemon):
    daemon = new_daemon(
        "--listen", "localhost:0", "--plaintext", "--metrics", "127.0.0.1:0"
    ).start()
    connection = Connection(daemon.address)
    assert (connection.health(), daemon.http("/healthz")[0]) == ("SERVING", 200)
    daemon.args = ["--listen", daemon.address, "--plaintext", "--metrics", daemon.metrics_address]
    daemon.kill()
    daemon.start()
    assert (Connection(daemon.address).health(), daemon.http("/healthz")[0]) == ("SERVING", 200)


def test_hangup_and_broken_pipe_do_not_stop_it(daemon):
    daemon.process.send_signal(signal.SIGHUP)
    daemon.process.send_signal(signal.SIGPIPE)
    assert serves(daemon)
    assert daemon.stop() == 0
