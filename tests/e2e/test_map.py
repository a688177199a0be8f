"""`spool map`."""

import gzip
import hashlib
import os
import pty
import random
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, lines, output_of, wait_until

ECHO = ("map", "default", "echo")


def test_many_lines_come_back_in_order_and_are_released(spool):
    text = lines(range(30_000))
    assert spool(*ECHO, stdin=text).stdout == text
    assert spool.stats()["succeeded"] == 30_000
    spool.await_release(spool.submit("default", "echo") - 1)


def test_order_holds_when_a_later_task_finishes_first(spool):
    spool("pool", "create", "p", "--core", 3)
    done = spool("map", "p", "sleep", "--with-input", stdin=lines(["200ms", "0s", "50ms"]))
    assert [line.split(b"\t")[0] for line in done.stdout.splitlines()] == [b"200ms", b"0s", b"50ms"]


@pytest.mark.parametrize(
    ("flags", "text", "items"),
    [
        ([], b"", []),
        ([], b"a\r\n\r\nb\rc\n\n d ", [b"a", b"", b"b\rc", b"", b" d "]),
        ([], b"\xef\xbb\xbfa\n\xff\0\n", [b"a", b"\xff\0"]),
        ([], b"x" * 200_000 + b"\r\ny\n", [b"x" * 200_000, b"y"]),
        (["-0"], b"\xef\xbb\xbfa\r\n\0\0b", [b"\xef\xbb\xbfa\r\n", b"", b"b"]),
    ],
    ids=["empty", "line ends", "byte order mark", "long line", "nul"],
)
def test_how_stdin_is_split(spool, flags, text, items):
    assert [output_of(task) for task in spool.json_lines(*ECHO, *flags, stdin=text)] == items


def test_utf16_is_refused_and_not_misread(spool):
    assert "iconv" in spool.error(*ECHO, stdin="a\nb\n".encode("utf-16"))


def test_a_line_over_the_limit_fails_alone(spool):
    done = spool(*ECHO, stdin=b"a\n" + b"x" * (65 << 20) + b"\nb\n", status=1)
    assert done.stdout == b"a\n\nb\n"
    assert b"line 2" in done.stderr
    assert b"64 MiB" in done.stderr


def test_a_failed_item_prints_an_empty_line_and_the_rest_go_on(spool):
    done = spool("map", "default", "sleep", "--with-input", stdin=b"0s\nsoon\n1ms\n", status=1)
    assert [line.split(b"\t")[0] for line in done.stdout.splitlines()] == [b"0s", b"", b"1ms"]
    assert b"line 2 (soon)" in done.stderr


def test_a_result_of_several_lines_is_an_error_and_is_kept(spool):
    done = spool(*ECHO, "-0", stdin=b"one\n\0two\nlines\0", status=1)
    assert done.stdout == b"one\n\n"
    assert b"--json" in done.stderr
    assert b"--out-dir" in done.stderr
    printed, kept = (task["id"] for task in spool.json_lines("task", "list", "default"))
    spool.await_release(printed)
    assert spool("task", "output", kept).stdout == b"two\nlines"


def test_files_give_the_digests_of_sha256sum(spool):
    paths = sorted(path for path in Path("/usr/include/linux").rglob("*") if path.is_file())
    assert paths
    sums = subprocess.run(["sha256sum", *paths], capture_output=True, check=True).stdout
    ours = spool("map", "default", "sha256", "--files", stdin=lines(paths)).stdout
    assert ours.splitlines() == [line[:64] for line in sums.splitlines()]


def test_files_that_cannot_be_read_fail_alone(spool, tmp_path):
    good, fifo, huge = tmp_path / "a b", tmp_path / "fifo", tmp_path / "huge"
    good.write_bytes(b"contents")
    os.mkfifo(fifo)
    huge.touch()
    os.truncate(huge, 1 << 30)
    names = [tmp_path / "missing", fifo, "", tmp_path, huge, good]
    done = spool(*ECHO, "--files", stdin=lines(names), status=1)
    assert done.stdout == b"\n" * 5 + b"contents\n"
    causes = ["No such file", "not a regular file", "not a regular file", "64MiB", "4 of 6"]
    for cause, message in zip(causes, done.stderr.decode().splitlines(), strict=True):
        assert cause in message


def test_out_dir_takes_results_of_any_kind_and_size(spool, tmp_path):
    contents = [b"", b"two\nlines\n", random.Random(1).randbytes(3 << 20)]
    paths = [tmp_path / f"in\n{n}" for n in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    names = b"\0".join(map(bytes, paths))
    flags = ("-0", "--files", "--with-input", "--out-dir", tmp_path / "out")
    printed = spool("map", "default", "gzip", *flags, stdin=names).stdout.decode().splitlines()
    assert [gzip.decompress(Path(line.split("\t")[1]).read_bytes()) for line in printed] == contents


def test_a_slow_stdin_holds_nothing_back(spool):
    mapping = spool.start("map", "default", "sha256")
    for word in (b"one", b"two"):
        mapping.stdin.write(word + b"\nincomplete ")
        assert mapping.stdout.readline().strip() == hashlib.sha256(word).hexdigest().encode()
        mapping.stdin.write(b"line\n")
        mapping.stdout.readline()
    mapping.stdin.close()
    assert mapping.wait(PATIENCE) == 0


@pytest.mark.parametrize("policy", ["abort", "discard", "caller-runs"])
def test_it_waits_for_room_whatever_the_policy(spool, policy):
    spool("pool", "create", "p", "--core", 1, "--queue", 2, "--on-full", policy)
    text = lines(range(500))
    assert spool("map", "p", "echo", stdin=text).stdout == text
    assert spool.stats("p")["rejected"] == 0


def test_detach_prints_ids_and_waits_for_no_result(spool):
    ids = spool("map", "default", "sleep", "--detach", stdin=lines(["1h"] * 3)).stdout.split()
    assert [task["id"].encode() for task in spool.json_lines("task", "list", "default")] == ids
    assert len(ids) == 3


def test_a_request_id_makes_the_whole_run_repeatable(spool):
    text = lines(["same", "same", "other"])
    for _ in range(2):
        assert spool(*ECHO, "--request-id", "job", stdin=text).stdout == text
    assert spool.stats()["accepted"] == 3


@pytest.mark.parametrize("queue", [5, 1000])
def test_ctrl_c_cancels_what_is_outstanding(spool, queue):
    spool("pool", "create", "p", "--core", 1, "--queue", queue)
    mapping = spool.start("map", "p", "sleep")
    mapping.stdin.write(lines(["1h"] * 100))
    spool.await_stats("p", active=1, queued=min(queue, 99))
    mapping.send_signal(signal.SIGINT)
    assert mapping.wait(PATIENCE) == -signal.SIGINT
    assert (mapping.stdout.read(), mapping.stderr.read()) == (b"", b"")
    spool.await_stats("p", active=0, queued=0, cancelled=spool.stats("p")["accepted"])


def test_a_signal_leaves_detached_tasks_alone(spool):
    spool("pool", "create", "p", "--core", 1, "--queue", 2)
    mapping = spool.start("map", "p", "sleep", "--detach")
    mapping.stdin.write(lines(["1h"] * 10))
    ids = [int(mapping.stdout.readline()) for _ in range(3)]
    mapping.send_signal(signal.SIGTERM)
    assert mapping.wait(PATIENCE) == -signal.SIGTERM
    assert mapping.stderr.read() == b""
    assert {spool.state(task_id) for task_id in ids} <= {"running", "queued"}


def test_a_closed_stdout_ends_it_quietly_and_cancels_the_rest(spool):
    mapping = spool.start("map", "default", "sleep")
    mapping.stdout.close()
    mapping.stdin.write(lines(["0s"] + ["1h"] * 9))
    assert mapping.wait(PATIENCE) == 128 + signal.SIGPIPE
    assert mapping.stderr.read() == b""
    spool.await_stats(active=0, queued=0, succeeded=1)


def test_it_stops_reading_while_its_output_is_not_read(spool):
    spool("pool", "create", "p", "--storage", "memory")
    with subprocess.Popen(["seq", "2000000"], stdout=subprocess.PIPE) as source:
        mapping = spool.start("map", "p", "echo", stdin=source.stdout)

        def settled():
            before, after = spool.stats("p"), spool.stats("p")
            return before == after and after["succeeded"] > 65_000 and after

        assert wait_until(settled)["accepted"] < 200_000
        mapping.kill()


def test_a_terminal_gets_a_progress_bar(spool):
    screen, terminal = pty.openpty()
    mapping = spool.start("map", "default", "sleep", stderr=terminal)
    os.close(terminal)
    mapping.stdin.write(lines(["0s", "1h"]))
    mapping.stdin.close()
    with os.fdopen(screen, "rb", buffering=0) as shown:
        wait_until(lambda: b"###...............] 1/2 " in shown.read(4096), "the bar")


def test_a_daemon_that_dies_is_reported_once(daemon, spool):
    mapping = spool.start("map", "default", "sleep")
    mapping.stdin.write(lines(["1h"] * 50))
    spool.await_stats(accepted=50)
    daemon.kill()
    assert mapping.wait(PATIENCE) == 3
    assert mapping.stderr.read().count(b"cannot reach") == 1
