"""Pools and schedules declared in the config file."""

import re
import signal

import pytest
from harness import output_of, wait_until

MAIL = """
[pools.mail]
core = 3
on_full = "block"
rate = "120/m"
"""

BEAT = """
[schedules.beat]
pool = "default"
type = "echo"
fixed-rate = "1h"
"""


class Configured:
    """A daemon and its config file."""

    def __init__(self, new_daemon, path):
        self.path = path
        self.daemon = new_daemon("--config", path)
        self.spool = self.daemon.spool

    def start(self, text):
        """Starts it on `text`, after a crash if it is running."""
        self.write_and_kill(text)
        self.daemon.start()

    def write_and_kill(self, text):
        self.path.write_text(text)
        if self.daemon.process:
            self.daemon.kill()

    def reload(self, text):
        """Sends SIGHUP, and returns what the log says of it."""
        self.path.write_text(text)
        before = len(self.daemon.log)
        self.daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: re.search(r"reloaded\n|cannot reload.*\n", self.daemon.log[before:]))
        return self.daemon.log[before:]

    def settings(self, pool):
        return self.spool.json("pool", "get", pool)["settings"]

    def names(self, what):
        return [item["name"] for item in self.spool.json_lines(what, "list")]


@pytest.fixture
def config(new_daemon, tmp_path):
    return Configured(new_daemon, tmp_path / "spool.toml")


@pytest.fixture(params=["start", "reload"])
def apply(request, config):
    """Each of the two ways to apply a file, to a daemon that is running."""
    config.start("")
    return getattr(config, request.param)


def test_keys_mean_what_the_options_mean(config, apply):
    options = {
        "core": 2,
        "max": 5,
        "queue": "unbounded",
        "input-budget": "64MiB",
        "isolation": "process",
        "memory-limit": 1 << 30,
        "retain": "90m",
        "timeout": "1.5s",
        "rate": "30/m",
    }
    apply(
        "[pools.a]\ncore-timeout = true\n" + "".join(f"{k} = {v!r}\n" for k, v in options.items())
    )
    flags = (f"--{key}={value}" for key, value in options.items())
    config.spool("pool", "create", "b", "--core-timeout", *flags)
    assert config.settings("a") == config.settings("b")


def test_a_declared_pool_wins_and_keeps_its_tasks(config, apply):
    config.spool("pool", "create", "mail", "--core", 1, "--retries", 7)
    config.spool("pool", "pause", "mail")
    task_id = config.spool.submit("mail", "echo", "kept")
    apply(MAIL)
    settings = config.settings("mail")
    assert (settings["core_threads"], settings["rate"], settings["retries"]) == (3, 2, 0)
    assert config.spool.stats("mail")["paused"]
    apply("")
    assert config.settings("mail") == settings
    config.spool("pool", "resume", "mail")
    assert output_of(config.spool.json("task", "wait", task_id)) == b"kept"


def test_a_fixed_setting_changes_only_at_a_start_and_loses_no_task(config):
    config.start(MAIL)
    config.spool("pool", "pause", "mail")
    task_id = config.spool.submit("mail", "echo", "kept")
    fork_join = '[pools.mail]\nretries = 1\nkind = "fork-join"\n'
    assert re.search(r"spool.toml:3: pools.mail.kind: .*restart", config.reload(fork_join))
    assert config.settings("mail")["retries"] == 0

    config.write_and_kill('[pools.mail]\nstorage = "memory"\n')
    assert re.search(r"spool.toml:2: pools.mail.storage: .*unfinished", config.daemon.failure())
    config.start(fork_join)
    assert config.settings("mail")["kind"] == "POOL_KIND_FORK_JOIN"
    config.spool("pool", "resume", "mail")
    assert output_of(config.spool.json("task", "wait", task_id)) == b"kept"

    config.start('[pools.mail]\nstorage = "memory"\n')
    assert config.settings("mail")["storage"] == "STORAGE_MEMORY"
    assert output_of(config.spool.json("task", "get", task_id)) == b"kept"


def test_a_pool_that_was_shut_down_starts_again_once_it_has_terminated(config, apply):
    text = "[pools.default]\n" + BEAT
    apply(text)
    delayed = config.spool.submit("default", "echo", "--delay", "1h")
    config.spool("pool", "shutdown", "default")
    apply(text)
    assert "pool default: shut down" in config.daemon.log
    assert config.spool.stats()["state"] == "shutdown"
    assert config.spool.json("schedule", "get", "beat")["stopped"]

    config.spool("task", "cancel", delayed)
    config.spool("pool", "await", "default")
    apply(text)
    assert config.spool.stats()["state"] == "running"
    assert not config.spool.json("schedule", "get", "beat")["stopped"]


def test_a_schedule_follows_its_declaration_and_goes_with_it(config, apply):
    def beat():
        return config.spool.json("schedule", "get", "beat")

    config.spool("schedule", "create", "mine", "default", "echo", "--cron", "@yearly")
    apply(BEAT + 'input = ["a", "b c"]')
    first = wait_until(lambda: (schedule := beat())["runs"] == "1" and schedule)
    assert output_of(config.spool.json("task", "get", first["last_task_id"])) == b"a\0b c"
    config.spool("run", "default", "echo")  # The schedule's counts are synced with it.

    apply(BEAT + "retries = 2")
    assert beat()["settings"]["retries"] == 2
    assert (beat()["runs"], beat()["next_run_time"]) == ("1", first["next_run_time"])
    apply(BEAT.replace("1h", "5ms"))
    wait_until(lambda: int(beat()["runs"]) > 3, "the new period")
    apply("")
    assert config.names("schedule") == ["mine"]


def test_a_changed_schedule_does_not_overlap_the_run_under_way(config, apply):
    text = "[pools.default]\ncore = 2\n" + BEAT.replace("echo", "sleep") + 'input = "2h"'
    apply(text)
    config.spool.await_stats(active=1)
    apply(text.replace("1h", "1ms"))
    config.spool("run", "default", "sleep", "50ms")
    assert config.spool.stats()["accepted"] == 2


MISTAKES = [
    ("[pools.x]\ncores = 2", "2: pools.x.cores: unknown key; the keys are kind, "),
    ("[pools.x]\n\ntimeout = 30", '3: pools.x.timeout: "30" is not a duration'),
    ("[pools.x]\ncore = -1", '2: pools.x.core: "-1" is not a whole number'),
    ("[pools.x]\ncore = 1.5", "2: pools.x.core: expected text in quotes"),
    ('[pools.x]\nrate = ["1/s"]', "2: pools.x.rate: expected one value"),
    ("[pools.x]\nmax = 3\ncore = 9\nretries = 1", "2: pools.x.max: "),
    ('[pools.x]\ncore = 2\nkind = "fork-join"', "2: pools.x.core: core_threads has no meaning"),
    ("[pools.x]\nkeep-alive = '1s'\nkeep_alive = '2s'", "3: pools.x.keep_alive: given twice"),
    ('[pools."a b"]', "1: pools.a b: "),
    ("[pools]\ncore = 2", "2: pools.core: expected a table, as in [pools.NAME]"),
    ("[pools.a.b]\ncore = 2", "1: pools.a.b: expected a value; write a name"),
    ("[pool.x]\ncore = 2", "1: pool: unknown key"),
    ("[schedules.x]\ntype = 'echo'", "1: schedules.x: a schedule needs the key pool"),
    ("[schedules.x]\npool = 'nowhere'", "2: schedules.x.pool: there is no pool"),
    ("[schedules.x]\npool = 'mail'\ntype = 'eco'\ncron = '@daily'", "3: schedules.x.type: "),
    (BEAT + "cron = '@daily'", "6: schedules.beat.cron: another key gives the period"),
    (BEAT + "retries = 1000\nkey = 'k'", "6: schedules.beat.retries: "),
    (BEAT.replace("fixed-rate", "tz = 'UTC'\ncron"), "6: schedules.beat.cron: cron expression"),
    (BEAT.replace('fixed-rate = "1h"', "tz = 'Mars'\ncron = '@daily'"), "5: schedules.beat.tz: "),
]


def test_a_mistake_names_its_line_and_key_and_changes_nothing(config):
    config.start("")
    for text, message in MISTAKES:
        assert f"spool.toml:{message}" in config.reload(f"{text}\n{MAIL}")
    assert (config.names("pool"), config.names("schedule")) == (["default"], [])


def test_a_mistake_stops_the_start_before_anything_runs_or_changes(config):
    config.start(BEAT)
    config.write_and_kill(MAIL + "[schedules.x]\npool = 'nowhere'")
    assert "spool.toml:7: schedules.x.pool: " in config.daemon.failure()
    assert "deleted" not in config.daemon.log
    config.start(BEAT)
    assert config.names("pool") == ["default"]
