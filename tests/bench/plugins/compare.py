"""Measures plugins: a join beside the library's, an echo in the host, and sort beside sort(1).

Contenders take turns, each figure is a median of launches, and every result is checked.
"""

import argparse
import filecmp
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
from daemon.compare import serving

SORT_BYTES = 50_000_000
# Title, what Spool's plugins take, and what that is compared with.
ROWS = (
    ("a join, 1 worker, ns", "plugin-join-1", "library-join-1"),
    ("a join, 2 workers, ns", "plugin-join-2", "library-join-2"),
    ("an echo in the host, ns", "guarded-echo", "unguarded-echo"),
    ("sort 50 MB, disk pool, ms", "spool-sort-disk", "gnu-sort"),
    ("sort 50 MB, memory pool, ms", "spool-sort-memory", "gnu-sort"),
)


def write_text(path: Path) -> None:
    """Lines of one to ten words, in which common words recur as they do in prose."""
    rng = random.Random(1)
    words = [bytes(rng.choices(range(97, 123), k=rng.randint(2, 10))) for _ in range(20_000)]
    prose = rng.choices(words, weights=[1 / rank for rank in range(1, 20_001)], k=1_000_000)
    with path.open("wb") as file:
        while file.tell() < SORT_BYTES:
            start = rng.randrange(len(prose))
            file.write(b" ".join(prose[start : start + rng.randint(1, 10)]) + b"\n")


def time_filter(command: list[str | Path], source: Path, target: Path) -> float:
    """The milliseconds of `command < source > target`."""
    with source.open("rb") as stdin, target.open("wb") as stdout:
        start = time.perf_counter()
        subprocess.run(command, stdin=stdin, stdout=stdout, check=True)
        return 1000 * (time.perf_counter() - start)


def measure_sorts(bin_dir: Path, text: Path, scratch: Path) -> dict[str, float]:
    """From a file to a file: Spool's figures include the CLI, the socket and the journal."""
    expected, actual = scratch / "expected", scratch / "actual"
    times = {"gnu-sort": time_filter(["sort", "--parallel=2"], text, expected)}
    socket = scratch / "spool.sock"
    spool = [bin_dir / "spool", "--addr", f"unix:{socket}"]
    with serving([bin_dir / "spoold", "--data-dir", scratch], socket):
        for storage in ("disk", "memory"):
            pool = [storage, "--kind", "fork-join", "--parallelism", "2", "--storage", storage]
            subprocess.run([*spool, "pool", "create", *pool], check=True, capture_output=True)
            command = [*spool, "run", storage, "sort", "-"]
            times[f"spool-sort-{storage}"] = time_filter(command, text, actual)
            if not filecmp.cmp(expected, actual, shallow=False):
                sys.exit("the two sorts disagree")
    return times


def measure_host(bin_dir: Path, scratch: Path) -> dict[str, float]:
    output = subprocess.check_output([bin_dir / "plugin_bench", scratch], text=True)
    pairs = (line.split("\t") for line in output.splitlines() if "\t" in line)
    return {name: float(figure) for name, figure in pairs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    bin_dir = args.build_dir / "bin"
    os.environ["LC_ALL"] = "C"

    figures = defaultdict(list)
    with tempfile.TemporaryDirectory() as top:
        text = Path(top, "text")
        write_text(text)
        for _ in range(args.rounds):
            with tempfile.TemporaryDirectory() as scratch:
                results = measure_host(bin_dir, Path(scratch))
                results |= measure_sorts(bin_dir, text, Path(scratch))
            for name, figure in results.items():
                figures[name].append(figure)
    for title, ours, theirs in ROWS:
        figure, other = (statistics.median(figures[name]) for name in (ours, theirs))
        print(f"{title:30}{figure:8.1f}   {theirs:16}{other:8.1f}   ratio {figure / other:.2f}")


if __name__ == "__main__":
    main()
