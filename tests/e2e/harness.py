"""Runs the real `spoold` and `spool` for the tests."""

import base64
import http.client
import json
import os
import re
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path

BIN_DIR = Path(os.environ.get("SPOOL_BIN_DIR", Path(__file__).parents[2] / "build/dev/bin"))
SPOOL = BIN_DIR / "spool"
SPOOLD = BIN_DIR / "spoold"
PLUGIN_FIXTURES = BIN_DIR.parent / "tests/server/plugins/fixtures"

# Only a failing test waits this long.
PATIENCE = 60


def wait_until(probe, what="the condition"):
    """Polls until `probe()` is truthy, and returns that value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return value


def environment(extra=None):
    """The tests' environment without the user's own Spool settings, plus `extra`."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("SPOOL_")}
    return inherited | {k: str(v) for k, v in (extra or {}).items()}


def command(program, args):
    return [program, *(arg if isinstance(arg, bytes) else str(arg) for arg in args)]


def lines(items):
    """What `spool map` reads or prints for `items`."""
    return "".join(f"{item}\n" for item in items).encode()


def output_of(task):
    """The result in a task's JSON."""
    return base64.b64decode(task["output"])


def short(enum_name):
    """`TASK_STATE_TIMED_OUT` as `timed_out`."""
    return enum_name.partition("_STATE_")[2].lower()


class Cli:
    """`spool`, with `env` added to its environment."""

    def __init__(self, env):
        self.env = env
        self._started = []

    def __call__(self, *args, stdin=b"", status=0, env=None):
        """Runs it to its end, and checks the exit status unless that is None."""
        done = subprocess.run(
            command(SPOOL, args),
            input=stdin,
            capture_output=True,
            env=environment(self.env | (env or {})),
            timeout=PATIENCE,
        )
        assert status in (None, done.returncode), f"{args}: {done.returncode}, {done.stderr}"
        return done

    def start(self, *args, **streams):
        """Starts it, with unbuffered pipes for the streams that are not given."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            command(SPOOL, args), env=environment(self.env), bufsize=0, **(pipes | streams)
        )
        self._started.append(process)
        return process

    def close(self):
        for process in self._started:
            with process:
                process.kill()

    def error(self, *args, status=1, **options):
        """The message of a command that must fail."""
        return self(*args, status=status, **options).stderr.decode()

    def json(self, *args, **options):
        return json.loads(self("--json", *args, **options).stdout)

    def json_lines(self, *args, **options):
        return [json.loads(line) for line in self("--json", *args, **options).stdout.splitlines()]

    def submit(self, *args, **options):
        return int(self("submit", *args, **options).stdout)

    def state(self, task_id):
        return short(self.json("task", "get", task_id)["state"])

    def await_state(self, task_id, state):
        wait_until(lambda: self.state(task_id) == state, f"task {task_id} to be {state}")

    def await_release(self, task_id):
        def released():
            return self.json("task", "get", task_id)["output_state"] == "OUTPUT_STATE_RELEASED"

        wait_until(released, f"the release of task {task_id}")

    def stats(self, pool="default"):
        """A pool's statistics, with numbers as numbers and a short `state`."""
        stats = self.json("pool", "stats", pool)
        state = short(stats.pop("state"))
        return {name: int(value) for name, value in stats.items()} | {"state": state}

    def await_stats(self, pool="default", **expected):
        wait_until(lambda: expected.items() <= self.stats(pool).items(), f"{pool}: {expected}")

    def occupy(self, pool="default"):
        """Starts a task that holds a thread until it is cancelled, and returns its id."""
        task_id = self.submit(pool, "sleep", "1h")
        self.await_state(task_id, "running")
        return task_id


class Daemon:
    """One data directory, and the `spoold` that runs on it. `spool` is a client of its socket."""

    def __init__(self, data_dir, log_path, args=(), env=None):
        self.data_dir = data_dir
        self.socket = data_dir / "spool.sock"
        self.args = list(args)
        self.env = env or {}
        self.wrapper = []  # A program that starts it, such as `setsid`.
        self.process = None
        self.spool = Cli({"SPOOL_DATA_DIR": data_dir})
        self._log_path = log_path

    def launch(self):
        """Starts the process, and does not wait for it."""
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*self.wrapper, *command(SPOOLD, ["--data-dir", self.data_dir, *self.args])],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment(self.env),
            )
        return self

    def start(self):
        """Starts it, or starts it again, and waits until it serves."""
        self.launch()
        self.await_log(r"\bready$")
        return self

    def failure(self, status=1):
        """The log of a start that must fail."""
        assert self.launch().process.wait(PATIENCE) == status, self.log
        return self.log

    @property
    def log(self):
        """What it has written since it was last started."""
        return self._log_path.read_text(errors="replace")

    def await_log(self, pattern):
        def found():
            exited = self.process.poll() is not None
            match = re.search(pattern, self.log, re.MULTILINE)
            assert match or not exited, f"spoold exited:\n{self.log}"
            return match

        return wait_until(found, f"{pattern!r} in the log")

    @property
    def address(self):
        """The HOST:PORT that `--listen` resolved to."""
        return self.await_log(r"listening on (\S+:\d+) \(")[1]

    @property
    def metrics_address(self):
        return self.await_log(r"metrics on (\S+)")[1]

    def http(self, path):
        """The status and the text of a page on the metrics port."""
        with closing(http.client.HTTPConnection(self.metrics_address, timeout=PATIENCE)) as port:
            port.request("GET", path)
            response = port.getresponse()
            return response.status, response.read().decode()

    def stop(self, how=signal.SIGTERM):
        """Signals it, and returns its exit status."""
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def kill(self):
        self.stop(signal.SIGKILL)
