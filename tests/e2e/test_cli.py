"""What all commands share: usage, exit statuses, and finding the daemon."""

import signal

import pytest
from harness import Cli


@pytest.fixture
def alone(tmp_path):
    """The command line, with no daemon behind it."""
    return Cli({"SPOOL_DATA_DIR": tmp_path})


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("", "run, submit"),
        ("frobnicate", "frobnicate"),
        ("pool", "create, update"),
        ("run default", "TYPE"),
        ("run default echo a b", "not expected"),
        ("run default echo --delay 5", "250ms"),
        ("run default echo --delay=-1s", "250ms"),
        ("run default echo --at 2030-01-01T00:00:00", "zone"),
        ("run default echo --delay 1s --at 2030-01-01T00:00:00Z", "excludes"),
        ("map default echo --detach --out-dir x", "excludes"),
        ("pool create p --core -1", "whole number"),
        ("pool create p --core 4294967296", "whole number"),
        ("pool create p --queue many", "unbounded"),
        ("pool create p --on-full panic", "discard-oldest"),
        ("pool create p --input-budget 1XB", "64MiB"),
        ("task get first", "whole number"),
        ("schedule create s default echo", "--fixed-rate"),
        ("--addr nowhere health", "HOST:PORT"),
    ],
)
def test_wrong_usage_exits_2_and_names_the_cause(alone, args, cause):
    assert cause in alone.error(*args.split(), status=2)


@pytest.mark.parametrize("command", ["", "run", "map", "task", "pool create", "schedule"])
def test_help_has_examples(alone, command):
    assert b"Examples:\n" in alone(*command.split(), "--help").stdout


@pytest.mark.parametrize("args", ["health", "run p t", "submit p t", "map p t", "pool list"])
def test_no_daemon_exits_3_and_says_how_to_start_one(alone, tmp_path, args):
    message = alone.error(*args.split(), status=3)
    assert f"{tmp_path}/spool.sock" in message
    assert "`spoold`" in message


def test_health_gives_up_on_a_daemon_that_does_not_answer(daemon, spool):
    assert spool("health").stdout == b"SERVING\n"
    daemon.process.send_signal(signal.SIGSTOP)
    assert "does not answer" in spool.error("health", "--timeout", "50ms", status=3)


@pytest.mark.parametrize("name", ["odd %41?#name", "long" * 30])
def test_the_default_socket_is_found_wherever_it_is(new_daemon, tmp_path, name):
    new_daemon(data_dir=tmp_path / name / "spool").start()
    Cli({"XDG_STATE_HOME": tmp_path / name})("health")


def test_global_options_may_follow_the_command(daemon):
    stats = Cli({})("pool", "stats", "default", "--json", "--addr", f"unix:{daemon.socket}").stdout
    assert b'"timed_out":"0"' in stats


def test_credentials_are_enough_by_an_address_that_the_certificate_does_not_list(new_daemon):
    daemon = new_daemon("--listen", "127.0.0.2:0").start()
    credentials = daemon.spool("credentials").stdout.decode()
    remote = Cli({"SPOOL_ADDR": daemon.address, "SPOOL_CREDENTIALS": credentials})
    assert remote("run", "default", "echo", "hello").stdout == b"hello"
    assert "token" in remote.error("pool", "list", env={"SPOOL_TOKEN": "wrong"})
    assert "cut short" in remote.error(
        "health", env={"SPOOL_CREDENTIALS": credentials[:99]}, status=2
    )

    other = new_daemon("--listen", "127.0.0.1:0").start()
    remote.error("--addr", other.address, "health", status=3)


def test_tables_are_aligned(spool):
    spool("pool", "create", "a-long-name", "--kind", "fork-join")
    header, first, second = spool("pool", "list").stdout.decode().splitlines()
    assert header.index("KIND") == first.index("fork-join") == second.index("threads")
    assert b"sha256" in spool("plugin", "list").stdout
    assert b"\nrejected " in spool("pool", "stats", "default").stdout
