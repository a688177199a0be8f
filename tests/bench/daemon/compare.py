"""Measures the daemon beside Redis: a 64-byte echo, on private Unix sockets.

Contenders take turns, each launch has a fresh server, and every result is checked.
"""

import argparse
import contextlib
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

QUEUED_TASKS = 1_000_000
LAUNCH_LIMIT = 120
CONTENDERS = ("spool", "redis-safe", "redis-lossy")


@dataclass(frozen=True)
class Row:
    title: str
    workload: str
    synced: bool


ROWS = {
    "disk": Row("synced, batched, tasks/s", "rate", synced=True),
    "memory": Row("in memory, batched, tasks/s", "rate", synced=False),
    "disk-latency": Row("synced, one at a time, p50 µs", "latency", synced=True),
    "memory-latency": Row("in memory, one at a time, p50 µs", "latency", synced=False),
    "footprint": Row("memory for a queued task, bytes", "fill", synced=True),
}


def server_command(contender: str, row: Row, build_dir: Path, socket: Path) -> list[str | Path]:
    if contender == "spool":
        return [build_dir / "bin/spoold", "--data-dir", socket.parent]
    settings = {
        "port": 0,
        "unixsocket": socket,
        "dir": socket.parent,
        "save": "",
        "appendonly": "yes" if row.synced else "no",
        "appendfsync": "always",
        "auto-aof-rewrite-percentage": 0,
        "latency-tracking": "no",
    }
    return ["redis-server", *(str(w) for k, v in settings.items() for w in (f"--{k}", v))]


@contextlib.contextmanager
def serving(command: list[str | Path], socket: Path) -> Iterator[int]:
    """Runs a server until the block ends, and gives its process id."""
    log_path = socket.with_name("log")
    with log_path.open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + LAUNCH_LIMIT
            while not socket.exists():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{command[0]} did not start:\n{log_path.read_text()}")
                time.sleep(0.005)
            yield server.pid
        finally:
            server.kill()


def resident_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(re.findall(r"VmRSS:\s*(\d+)", status)[0])


def launch(contender: str, row: Row, args: argparse.Namespace) -> float:
    with tempfile.TemporaryDirectory(dir=args.data_dir) as scratch:
        socket = Path(scratch, "spool.sock")
        with serving(server_command(contender, row, args.build_dir, socket), socket) as pid:
            idle = resident_bytes(pid)
            if contender == "spool":
                contender += "-disk" if row.synced else "-memory"
            amount = QUEUED_TASKS if row.workload == "fill" else args.seconds
            bench = [args.build_dir / "bin/daemon_bench", contender, socket, row.workload]
            figure = float(subprocess.check_output([*bench, str(amount)], timeout=LAUNCH_LIMIT))
            return (resident_bytes(pid) - idle) / figure if row.workload == "fill" else figure


def compare(
    row: Row, args: argparse.Namespace, launch: Callable[[str, Row, argparse.Namespace], float]
) -> None:
    figures: dict[str, list[float]] = {contender: [] for contender in args.contenders}
    for _ in range(args.rounds):
        for contender, launches in figures.items():
            launches.append(launch(contender, row, args))
    medians = {contender: statistics.median(launches) for contender, launches in figures.items()}
    print(row.title)
    for contender, median in medians.items():
        spread = f"({min(figures[contender]):,.0f} to {max(figures[contender]):,.0f})"
        line = f"  {contender:<12}{median:>11,.0f}  {spread:<26}"
        if contender != "spool" and "spool" in medians:
            ratio = medians["spool"] / median
            line += f"Spool is {ratio if row.workload == 'rate' else 1 / ratio:.2f}x as good"
        print(line.rstrip(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, required=True)
    parser.add_argument("--data-dir", default="/var/tmp", help="on a real disk (%(default)s)")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--rounds", type=int, default=5, help="launches of each (%(default)s)")
    parser.add_argument("--seconds", type=float, default=1, help="for a launch (%(default)s)")
    args = parser.parse_args()
    for name in args.rows:
        compare(ROWS[name], args, launch)


if __name__ == "__main__":
    main()
