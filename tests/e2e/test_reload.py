"""Plugins that change under a running daemon, and `spool plugin check`."""

import os
import shutil
import signal
import subprocess
import threading

import pytest
from harness import BIN_DIR, PATIENCE, PLUGIN_FIXTURES, output_of, wait_until


@pytest.fixture
def plugin(tmp_path):
    """The one file in a plugin directory, at version 1."""
    (tmp_path / "plugins").mkdir()
    return shutil.copy(PLUGIN_FIXTURES / "versioned_1.so", tmp_path / "plugins/versioned.so")


@pytest.fixture
def config(tmp_path):
    (tmp_path / "spool.toml").touch()
    return tmp_path / "spool.toml"


@pytest.fixture
def daemon(new_daemon, plugin, config):
    return new_daemon("--plugin-dir", plugin.parent, "--config", config).start()


def test_running_tasks_end_on_the_old_version_and_queued_ones_use_the_new(spool, plugin, tmp_path):
    gate = tmp_path / "gate"
    spool("pool", "create", "one", "--preset", "single")
    running, queued = (spool.submit("one", "hold", gate) for _ in range(2))
    progress = wait_until(lambda: spool.json("task", "get", running).get("progress"))
    assert progress == {"done": "1", "total": "2", "message": "holding"}

    shutil.copy(PLUGIN_FIXTURES / "versioned_2.so", plugin)
    assert spool("plugin", "reload").stdout == b"loaded versioned 2 in place of 1\n"
    gate.touch()
    for task_id, version in ((running, "1"), (queued, "2")):
        task = spool.json("task", "wait", task_id)
        assert (output_of(task).decode(), task["plugin_version"]) == (version, version)


def test_sighup_and_the_call_both_read_the_settings_again(daemon, spool, config):
    config.write_text("[plugins.versioned]\nsuffix = '-beta'")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.await_log("reloaded$")
    assert spool("run", "default", "version").stdout == b"1-beta"
    for written, given in (("0x10", b"16"), ("true", b"true"), ("2.5", b"2.5"), ("''", b"")):
        config.write_text(f"[plugins.versioned]\nsuffix = {written}")
        assert spool.json("plugin", "reload")["kind"] == "PLUGIN_CHANGE_KIND_LOADED"
        assert spool("run", "default", "version").stdout == b"1" + given
    assert b"no plugin has changed" in spool("plugin", "reload").stderr


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        ("[plugins", "spool.toml:1: not valid TOML"),
        ("plugins = 1", "write [plugins.NAME]"),
        ("[plugins]\nsuffix = 'x'", "spool.toml:2: a plugin's settings go in a table"),
        ("[plugins.a.b]\nkey = 1", 'write [plugins."NAME"]'),
    ],
)
def test_a_mistake_in_the_config_file_changes_nothing(daemon, spool, plugin, config, text, mistake):
    shutil.copy(PLUGIN_FIXTURES / "versioned_2.so", plugin)
    config.write_text(text)
    assert mistake in spool.error("plugin", "reload")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.await_log("cannot reload")
    assert spool("run", "default", "version").stdout == b"1"


def test_a_file_that_crashes_does_not_stop_the_daemon_from_starting(new_daemon, plugin):
    shutil.copy(PLUGIN_FIXTURES / "faulty.so", plugin.parent)
    spool = new_daemon("--plugin-dir", plugin.parent, env={"PLUGIN_FAULT": "abort"}).start().spool
    listed = spool("plugin", "list")
    assert b"versioned" in listed.stdout
    assert b"faulty.so: loading it ends in SIGABRT" in listed.stderr


def test_a_set_up_that_hangs_holds_up_neither_tasks_nor_a_stop(new_daemon, plugin):
    args = ("--plugin-dir", plugin.parent, "--plugin-timeout", "1h")
    daemon = new_daemon(*args, env={"PLUGIN_FAULT": "hang"}).start()
    shutil.copy(PLUGIN_FIXTURES / "faulty.so", plugin)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.await_log("hanging")
    assert daemon.spool("run", "default", "version").stdout == b"1"
    assert daemon.stop() == 0


def test_a_set_up_that_hung_is_tried_again_only_once_it_is_touched(new_daemon, plugin):
    shutil.copy(PLUGIN_FIXTURES / "faulty.so", plugin)
    args = ("--plugin-dir", plugin.parent, "--plugin-timeout", "2s")
    daemon = new_daemon(*args, env={"PLUGIN_FAULT": "hang"}).start()
    for trials in (1, 2):
        assert b"touch the file" in daemon.spool("plugin", "reload", status=None).stderr
        assert daemon.log.count("hanging") == trials
        plugin.touch()


def test_a_stored_task_waits_for_its_plugin(daemon, spool, plugin):
    spool("pool", "pause", "default")
    task_id = spool.submit("default", "version")
    daemon.stop()
    plugin.unlink()
    daemon.start()
    spool("pool", "resume", "default")
    task = spool.json("task", "get", task_id)
    assert task["state"] == "TASK_STATE_WAITING"
    assert "plugin" in task["waiting_for"]

    shutil.copy(PLUGIN_FIXTURES / "versioned_2.so", plugin)
    spool("plugin", "reload")
    assert output_of(spool.json("task", "wait", task_id)) == b"2"


def test_a_removed_plugin_finishes_what_was_accepted_and_takes_no_more(spool, plugin):
    spool("pool", "pause", "default")
    task_id = spool.submit("default", "version")
    plugin.unlink()
    assert spool("plugin", "reload").stdout == b"removed versioned 1\n"
    assert "version" in spool.error("submit", "default", "version")
    spool("pool", "resume", "default")
    assert output_of(spool.json("task", "wait", task_id)) == b"1"


def test_check_needs_no_daemon(new_daemon, plugin, config):
    spool = new_daemon().spool
    assert spool("plugin", "check", plugin).stdout.startswith(b"versioned 1 would load\n")
    assert "No such file" in spool.error("plugin", "check", plugin.with_name("absent.so"))
    for fault, reason in (("abort", "SIGABRT"), ("taken type", "'echo' is taken by")):
        faulty = PLUGIN_FIXTURES / "faulty.so"
        assert reason in spool.error("plugin", "check", faulty, env={"PLUGIN_FAULT": fault})

    configured = PLUGIN_FIXTURES / "configured_a.so"
    assert "plugins.a.type is missing" in spool.error("plugin", "check", configured)
    config.write_text("plugin-dir = 'plugins'\n[plugins.a]\ntype = 'hold'")
    assert "'hold' is taken by" in spool.error("plugin", "check", configured, "--config", config)
    # A file of the same name is taken for the upgrade that it is.
    upgrade = shutil.copy(PLUGIN_FIXTURES / "versioned_2.so", config.with_name(plugin.name))
    spool("plugin", "check", upgrade, "--config", config)
    # But nothing replaces a bundled plugin.
    bundled = BIN_DIR.parent / "lib/spool/plugins/basic.so"
    spool("plugin", "check", bundled)
    assert "is taken by" in spool.error("plugin", "check", shutil.copy(bundled, config.parent))


SOURCE = """
#include <spool/plugin.h>
#include <unistd.h>
#include <cstdlib>
extern "C" void Missing();
%s
SPOOL_PLUGIN("outside", "%s", plugin) {
  plugin.Add("tag", "", [](spool::TaskContext&, std::string_view input) {
    return std::string(input) + " %s";
  });
  %s
}
"""

# For each build: code outside the set-up, code inside it, and why it is refused.
BUILDS = {
    "1": ("", "", None),
    "2": ("", "", None),
    "throws": ("", 'throw std::runtime_error("no licence");', "no licence"),
    "segfaults": ("int x = *static_cast<volatile int*>(nullptr);", "", "SIGSEGV"),
    "exits": ("", "std::exit(0);", "an exit with status 0"),
    "unlinked": ("", "Missing();", "undefined symbol: Missing"),
    "clashes": ("", 'plugin.Add("echo", "", [](auto&, auto) {});', "'echo' is taken"),
}


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Each of BUILDS, from a project outside the tree that uses an installed Spool."""
    top = tmp_path_factory.mktemp("outside")
    project = ["cmake_minimum_required(VERSION 3.25)", "project(outside CXX)"]
    project.append("find_package(spool REQUIRED COMPONENTS plugin)")
    for name, (outside, inside, _) in BUILDS.items():
        (top / f"{name}.cc").write_text(SOURCE % (outside, name, name, inside))
        project.append(f"spool_add_plugin({name} {name}.cc)")
    (top / "CMakeLists.txt").write_text("\n".join(project))
    for args in (
        ("--install", BIN_DIR.parent, "--prefix", top / "prefix"),
        ("-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={top}/prefix"),
        ("--build", "build"),
    ):
        subprocess.run(["cmake", *args], cwd=top, check=True)
    return {name: (top / f"build/{name}.so").read_bytes() for name in BUILDS}


class Load:
    """Keeps tasks in flight through `spool map`, and notes each change of the version."""

    WINDOW = 2000
    LIMIT = 20_000_000

    def __init__(self, process):
        self.process = process
        self.sent = 0
        self.received = 0
        self.version = None
        self.wrong = []
        self.stopping = False
        self.room = threading.Semaphore(self.WINDOW // 100)
        self.threads = [threading.Thread(target=f, daemon=True) for f in (self.send, self.receive)]
        for thread in self.threads:
            thread.start()

    def send(self):
        while not self.stopping and self.sent < self.LIMIT and self.room.acquire(timeout=PATIENCE):
            self.process.stdin.write(b"".join(b"%d\n" % (self.sent + i) for i in range(100)))
            self.sent += 100
        self.process.stdin.close()

    def receive(self):
        for line in os.fdopen(os.dup(self.process.stdout.fileno())):
            number, _, self.version = line.strip().partition(" ")
            if number != str(self.received) or self.version not in ("1", "2"):
                self.wrong.append(line)
            self.received += 1
            if self.received % 100 == 0:
                self.room.release()

    def expect(self, version):
        """Waits for a task that is sent from now on, which must have run on `version`."""
        later = self.sent + 200
        wait_until(lambda: self.received > later, "more results")
        assert self.version == version

    def finish(self):
        self.stopping = True
        for thread in self.threads:
            thread.join(PATIENCE)
        assert self.process.wait(PATIENCE) == 0
        assert (self.received, self.wrong) == (self.sent, [])


@pytest.mark.parametrize("isolation", ["thread", "process"])
def test_upgrade_break_and_roll_back_under_load(builds, daemon, spool, plugin, isolation):
    file = plugin.with_name("outside.so")
    file.write_bytes(builds["1"])
    assert spool("plugin", "reload").stdout == b"loaded outside 1\n"
    spool("pool", "create", "busy", "--isolation", isolation)
    load = Load(spool.start("map", "busy", "tag"))
    load.expect("1")

    file.write_bytes(builds["2"])
    daemon.process.send_signal(signal.SIGHUP)
    daemon.await_log("reloaded$")
    load.expect("2")

    broken = [(builds[name], reason) for name, (_, _, reason) in BUILDS.items() if reason]
    broken += [(b"", "not a 64-bit shared object"), (builds["1"][:-1], "truncated")]
    for content, reason in broken:
        file.write_bytes(content)
        error = spool.error("plugin", "reload")
        assert reason in error
        assert "outside 2 still serves" in error
        load.expect("2")

    file.write_bytes(builds["1"])
    assert spool("plugin", "reload").stdout == b"loaded outside 1 in place of 2\n"
    load.expect("1")
    load.finish()
    spool.await_stats("busy", accepted=load.sent, succeeded=load.sent, failed=0)
