"""The `command` task."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, lines, output_of, wait_until
from processes import alive, descendants, parent, state

PROGRAMS = ("sh", "bash", "printf", "env", "cat", "head", "yes")
ALLOW = [word for name in PROGRAMS for word in ("--allow-command", shutil.which(name))]


class Pool:
    """A pool of one thread, on a daemon that allows PROGRAMS and runs them in `directory`."""

    def __init__(self, new_daemon, directory, isolation):
        directory.mkdir()
        self.directory = directory
        options = ["--command-dir", directory, "--pass-env", "REGION"]
        self.daemon = new_daemon(*ALLOW, *options, env={"REGION": "north", "API_KEY": "secret"})
        self.spool = self.daemon.spool
        self.isolation = isolation

    def start(self):
        self.daemon.start()
        self.spool("pool", "create", "p", "--core", 1, "--isolation", self.isolation)
        return self

    def run(self, *words):
        return self.spool("run", "p", "command", "--", *words).stdout

    def error(self, *words):
        return self.spool.error("run", "p", "command", "--", *words)

    def submit(self, script, *options):
        return self.spool.submit("p", "command", *options, "--", "sh", "-c", script)

    def pid(self, name):
        """The number that a script writes to that file."""
        file = self.directory / name
        return int(wait_until(lambda: file.exists() and file.read_text(), name))


@pytest.fixture(params=["thread", "process"])
def unstarted(request, new_daemon, tmp_path):
    return Pool(new_daemon, tmp_path / "work", request.param)


@pytest.fixture
def pool(unstarted):
    return unstarted.start()


def test_nothing_is_allowed_by_default(spool):
    assert "--allow-command" in spool.error("run", "default", "command", "--", "/bin/true")


def test_a_path_that_is_no_program_stops_the_start(new_daemon, tmp_path):
    assert "not an executable file" in new_daemon("--allow-command", "true").failure()
    assert "not a directory" in new_daemon("--command-dir", tmp_path / "missing").failure()


def test_only_allowed_programs_run(pool):
    printf = Path(shutil.which("printf"))
    (pool.directory / "alias").symlink_to(printf)
    shutil.copy(printf, pool.directory)
    assert pool.run(printf, "a") == pool.run("printf", "a") == b"a"
    assert pool.run(printf.resolve(), "a") == b"a"
    for name in ("true", "./printf", pool.directory / "printf", pool.directory / "alias"):
        assert "not an allowed program" in pool.error(name, "a")
    assert "no program is named" in pool.spool.error("run", "p", "command")


def test_arguments_arrive_exactly(pool):
    words = ["a b", "", "$HOME;*", "--", "--json", "[a,b]", "{}", "-", "'\"\n", b"\xff", ""]
    printed = pool.run("printf", r"%s\0", *words).split(b"\0")
    assert printed[:-1] == [os.fsencode(word) for word in words]


@pytest.mark.parametrize("arguments", [b"x" * 200_000, b"x\0" * 900_000, bytes(32 << 20)], ids=len)
def test_arguments_past_the_system_limit_fail_for_good(pool, arguments):
    run = ("run", "p", "command", "-", "--retries", 2)
    task = pool.spool.json(*run, stdin=b"printf\0" + arguments, status=1)
    assert task["attempts"] == 1
    assert "argument" in task["error"].lower()


def test_the_surroundings_are_as_stated(pool):
    variables = pool.run("env").decode().splitlines()
    assert "REGION=north" in variables
    assert f"PATH={os.environ['PATH']}" in variables
    assert not [v for v in variables if v.startswith(("API_KEY", "SPOOL_"))]
    assert pool.run("sh", "-c", "pwd").decode() == f"{pool.directory}\n"
    assert pool.run("cat") == b""
    assert pool.run("sh", "-c", "ls /proc/$$/fd; true").split() == [b"0", b"1", b"2"]
    status = pool.run("cat", "/proc/self/status")
    assert b"SigBlk:\t0000000000000000" in status
    assert b"SigIgn:\t0000000000000000" in status
    stat = pool.run("cat", "/proc/self/stat").split()
    assert stat[4] == stat[0], "it leads a process group"
    assert stat[6] == b"0", "it has no terminal"
    own_limit = subprocess.check_output(["sh", "-c", "ulimit -n"])
    assert pool.run("sh", "-c", "ulimit -n") == own_limit


def test_a_failure_has_the_status_and_the_end_of_stderr(pool):
    assert "sh exited with status 3: oops" in pool.error("sh", "-c", "echo oops >&2; exit 3")
    assert "was killed by SIGTERM" in pool.error("sh", "-c", "kill 0")
    for noise in ("seq 300000", "head -c 1000000 /dev/urandom", "yes é | head -n 9999"):
        error = pool.error("sh", "-c", f"({noise}; echo the end) >&2; exit 1")
        assert "status 1: ..." in error
        assert error.endswith("the end\n")


def test_a_program_that_cannot_start_says_why(unstarted, tmp_path):
    script = tmp_path / "script"
    script.write_text("echo hello\n")
    script.chmod(0o755)
    unstarted.daemon.args += ["--allow-command", script]
    pool = unstarted.start()
    assert "needs a #! line" in pool.error("script")
    script.unlink()
    assert "could not start: No such file" in pool.error("script")
    pool.directory.rmdir()
    assert "working directory" in pool.error("cat")


def test_output_is_whole_or_a_failure(pool):
    limit = 64 << 20
    assert pool.run("head", "-c", limit, "/dev/zero") == bytes(limit)
    assert "larger than the limit" in pool.error("head", "-c", limit + 1, "/dev/zero")
    assert "larger than the limit" in pool.error("yes")


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("head -c 5000000 /dev/zero >&2; echo out", b"out\n"),
        ("echo a > /dev/stdout; echo b > /dev/stderr; echo c", b"a\nc\n"),
        ("echo a; exec >&- 2>&-; sleep 0.1", b"a\n"),
        ("exec > >(tr a b); echo a", b"b\n"),
        ("read line || echo nothing", b"nothing\n"),
    ],
)
def test_however_a_program_uses_its_streams(pool, script, printed):
    assert pool.run("bash", "-c", script) == printed


@pytest.mark.parametrize(
    "leftover",
    [
        "sleep 120",
        "sleep 120 >/dev/null",
        "setsid sleep 120 >/dev/null",
        "trap '' TERM; sleep 120 >/dev/null",
        "yes >&2",
    ],
)
def test_what_a_program_leaves_running_is_ended(pool, leftover):
    pool.spool("pool", "update", "p", "--kill-grace", "50ms")
    assert not alive(int(pool.run("sh", "-c", f"{leftover} & echo $!")))


def test_output_that_a_leftover_is_still_writing_is_no_success(pool):
    assert "still writing" in pool.error("sh", "-c", "while :; do echo; done &")


def test_a_command_is_not_blamed_for_kills_of_the_daemon(pool):
    task = pool.submit("echo $$ > pid; exec sleep 120")
    for _ in range(9):
        pool.pid("pid")
        (pool.directory / "pid").unlink()
        pool.daemon.kill()
        pool.daemon.start()
    pool.spool.await_state(task, "running")


@pytest.mark.parametrize("how", ["cancelled", "timed_out"])
def test_a_stop_ends_the_whole_tree_with_sigterm_then_sigkill(pool, how):
    (pool.directory / "inner").write_text(
        'trap "echo $$ > $1.termed" TERM; echo $$ > $1\n'
        "for i in $(seq 120); do sleep 1 & wait; done"
    )
    script = "sh inner near & setsid sh inner far & wait"
    task = pool.submit(script, *(["--timeout", "3s"] if how == "timed_out" else []))
    pids = [pool.pid("near"), pool.pid("far")]
    if how == "cancelled":
        pool.spool("task", "cancel", task)
    pool.spool.await_state(task, how)
    assert [pool.pid("near.termed"), pool.pid("far.termed")] == pids
    assert not any(map(alive, pids))


def test_a_program_that_obeys_a_stop_does_not_succeed(pool):
    pool.spool("pool", "update", "p", "--kill-grace", "1h")
    task = pool.submit("trap 'exit 0' TERM; echo half; echo $$ > pid; kill -STOP $$")
    pid = pool.pid("pid")
    wait_until(lambda: state(pid) == "T")
    pool.spool("task", "cancel", task)
    pool.spool.await_state(task, "cancelled")


def test_a_killed_supervisor_fails_one_task_and_leaves_nothing(pool):
    task = pool.submit("sleep 120 & echo $! > pid; wait")
    sleeper = pool.pid("pid")
    os.kill(parent(parent(sleeper)), signal.SIGKILL)
    assert "supervisor" in pool.spool.error("task", "wait", task)
    assert not alive(sleeper)
    assert pool.run("printf", "next") == b"next"


def test_the_memory_limit_covers_an_isolated_command(new_daemon, tmp_path):
    pool = Pool(new_daemon, tmp_path / "work", "process").start()
    pool.spool("pool", "update", "p", "--memory-limit", "64MiB")
    hog = "dd if=/dev/zero bs=100M count=1 | sleep 120"
    assert "memory limit" in pool.error("sh", "-c", hog)


def test_a_rerun_after_kill_9_waits_for_the_first_run_to_end(pool):
    task = pool.submit("if [ -e pid ]; then echo again; else echo $$ > pid; sleep 120; fi")
    first = pool.pid("pid")
    started = descendants(pool.daemon.process.pid)
    # A supervisor that is slow to act, and the one inside a worker as well.
    frozen = started[: started.index(first)]
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(state(pid) == "T" for pid in frozen))
    try:
        pool.daemon.kill()
        pool.daemon.launch().await_log("waiting for the processes")
        assert alive(first)
        assert "ready" not in pool.daemon.log
    finally:
        os.kill(frozen[0], signal.SIGCONT)
    pool.daemon.await_log(r"\bready$")
    assert not any(map(alive, started[1:]))
    assert output_of(pool.spool.json("task", "wait", task)) == b"again\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_a_signal_to_the_daemons_group_fails_no_task(unstarted, how):
    unstarted.daemon.wrapper = ["setsid"]
    unstarted.daemon.args += ["--drain-timeout", "1h"]
    pool = unstarted.start()
    task = pool.submit("echo $$ > pid; until [ -e go ]; do sleep 0.01; done; echo done")
    pool.pid("pid")
    os.killpg(pool.daemon.process.pid, how)
    pool.daemon.await_log("draining")
    (pool.directory / "go").touch()
    assert pool.daemon.process.wait(PATIENCE) == 0
    pool.daemon.start()
    assert output_of(pool.spool.json("task", "get", task)) == b"done\n"


def test_a_daemon_that_stops_leaves_nothing_and_runs_the_task_again(unstarted):
    unstarted.daemon.args += ["--drain-timeout", "0s"]
    pool = unstarted.start()
    pool.spool("pool", "update", "p", "--kill-grace", "1h")
    task = pool.submit("[ -e pid ] && exit; trap '' TERM; setsid sleep 120 & echo $! > pid; wait")
    sleeper = pool.pid("pid")
    assert pool.daemon.stop() == 0
    assert not alive(sleeper)
    pool.daemon.start()
    pool.spool.await_state(task, "succeeded")


def test_as_process_1_no_zombie_stays_and_each_task_has_its_own_status(unstarted):
    namespace = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*namespace, "true"], capture_output=True).returncode != 0:
        pytest.skip("this machine allows no PID namespace")
    unstarted.daemon.wrapper = namespace
    pool = unstarted.start()
    script = "(sleep 0.001 >/dev/null &); exit $(($0 % 100))"
    tasks = pool.spool.json_lines(
        "map", "p", "command", "--", "sh", "-c", script, stdin=lines(range(1000)), status=1
    )
    assert [task["error"].partition(" status ")[2] or "0" for task in tasks] == [
        str(number % 100) for number in range(1000)
    ]
    init = descendants(pool.daemon.process.pid)[0]
    # A supervisor's death is the one way for a command's processes to reach process 1.
    pool.error("sh", "-c", "sleep 120 & kill -9 $PPID; wait")
    wait_until(lambda: all(map(alive, descendants(init))), "the zombies to be reaped")
    os.kill(init, signal.SIGTERM)
    assert pool.daemon.process.wait(PATIENCE) == 0
    assert "stopped" in pool.daemon.log


def test_map_puts_each_line_into_the_command(new_daemon):
    spool = new_daemon(*ALLOW).start().spool

    def mapped(*words, stdin=b"a b\n{}\n\n", **options):
        return spool("map", "default", "command", "--", *words, stdin=stdin, **options).stdout

    assert mapped("printf", "%s|%s", "{}.in", "{}") == b"a b.in|a b\n{}.in|{}\n.in|\n"
    assert mapped("printf", "<%s>") == b"<a b>\n<{}>\n<>\n"
    assert mapped("printf", "%s", stdin=b"a\0b\nc\n", status=1) == b"\nc\n"
    assert "stdin" in spool.error("map", "default", "echo", "stray", status=2)


def test_a_schedule_runs_a_command(new_daemon, tmp_path):
    spool = new_daemon(*ALLOW).start().spool
    spool("pool", "create", "timers", "--kind", "scheduled")
    create = ("schedule", "create", "s", "timers", "command", "--fixed-delay", "10ms")
    spool(*create, "--", "sh", "-c", ': > "$0"', tmp_path / "ran")
    wait_until((tmp_path / "ran").exists)
