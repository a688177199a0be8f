"""Measures tasks that run in other processes, two at a time, on a disk pool.

`command` runs beside xargs and GNU parallel, and an isolated 64-byte echo beside Celery's prefork
pool. Spool is driven by `spool map`, whose start is part of its time.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import LAUNCH_LIMIT, Row, compare, server_command, serving

SLOTS = "2"
TRUE = shutil.which("true")
ROWS = {
    "command": (Row("`true`, jobs/s", "rate", synced=True), ["spool", "xargs", "parallel"]),
    "isolated": (Row("isolated echo, tasks/s", "rate", synced=False), ["spool", "celery"]),
}
# Each takes a second or two.
JOBS = {"spool": 3000, "xargs": 3000, "parallel": 400, "celery": 1500}
ISOLATED_TASKS = 100_000


def rate(command: list[str | Path], count: int, prints: str) -> float:
    """Gives `command` that many lines. For each it must print `prints`, where {} is the line."""
    lines = [f"{number:064}" for number in range(count)]
    stdin = "".join(f"{line}\n" for line in lines).encode()
    start = time.perf_counter()
    printed = subprocess.check_output(command, input=stdin, timeout=LAUNCH_LIMIT)
    seconds = time.perf_counter() - start
    if printed.decode() != "".join(prints.format(line) for line in lines):
        raise SystemExit(f"{command[0]}: a result is wrong")
    return count / seconds


def spool_rate(row: Row, build_dir: Path, socket: Path) -> float:
    spool = [build_dir / "bin/spool", "--addr", f"unix:{socket}"]
    create = [*spool, "pool", "create", "bench", "--core", SLOTS]
    daemon = [*server_command("spool", row, build_dir, socket), "--allow-command", TRUE]
    with serving(daemon, socket):
        if row == ROWS["command"][0]:
            subprocess.run(create, check=True, capture_output=True)
            return rate([*spool, "map", "bench", "command", "--", TRUE], JOBS["spool"], "\n")
        subprocess.run([*create, "--isolation", "process"], check=True, capture_output=True)
        return rate([*spool, "map", "bench", "echo"], ISOLATED_TASKS, "{}\n")


def celery_rate(row: Row, build_dir: Path, socket: Path) -> float:
    here = Path(__file__).parent
    python = [sys.executable, "-B"]
    options = {"cwd": here, "env": os.environ | {"BENCH_REDIS_SOCKET": str(socket)}}
    worker = [*python, "-m", "celery", "--app=celery_echo", "worker", f"--concurrency={SLOTS}"]
    worker += ["--pool=prefork", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        serving(server_command("redis", row, build_dir, socket), socket),
        subprocess.Popen(worker, **options, **quiet) as workers,
    ):
        try:
            client = [*python, "celery_echo.py", str(JOBS["celery"])]
            return float(subprocess.check_output(client, timeout=LAUNCH_LIMIT, **options))
        finally:
            workers.terminate()


def launch(contender: str, row: Row, args: argparse.Namespace) -> float:
    if contender == "xargs":
        return rate(["xargs", "-n1", f"-P{SLOTS}", TRUE], JOBS[contender], "")
    if contender == "parallel":
        return rate(["parallel", f"-j{SLOTS}", "--ungroup", TRUE], JOBS[contender], "")
    with tempfile.TemporaryDirectory(dir=args.data_dir) as scratch:
        measure = spool_rate if contender == "spool" else celery_rate
        return measure(row, args.build_dir, Path(scratch, "spool.sock"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, required=True)
    parser.add_argument("--data-dir", default="/var/tmp", help="on a real disk (%(default)s)")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=5, help="launches of each (%(default)s)")
    args = parser.parse_args()
    # Commands get a small environment, and a large one would slow each of the peers' down.
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=args.data_dir)
    for name in args.rows:
        row, args.contenders = ROWS[name]
        compare(row, args, launch)


if __name__ == "__main__":
    main()
