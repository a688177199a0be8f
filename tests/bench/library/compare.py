"""Runs the library's benchmarks beside their peers, and prints the ratios.

Each figure is the median of several launches, and the contenders of a row take turns. A ratio
above 1 always means that Spool is ahead. The exit status is 1 if a floor is missed.
"""

import argparse
import fnmatch
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# The throughput collector, on a heap that never has to grow. Without conditional card marks,
# ForkJoinPool's workers share cache lines and take two to three times as long.
JAVA = (
    "java -XX:+UseParallelGC -Xms1g -Xmx1g -Xmn700m -XX:+UseTransparentHugePages"
    " -XX:+UseCondCardMark -Xss64m"
)


@dataclass(frozen=True)
class Goal:
    """`factor` times as good as the best that `peer` matches; with none, a figure of `factor`."""

    factor: float
    peer: str | None = None


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    unit: str
    others: str
    floor: Goal | None = None
    target: Goal | None = None

    @property
    def contenders(self) -> list[str]:
        return ["spool", *self.others.split()]

    def lead(self, ours: float, theirs: float) -> float:
        return ours / theirs if self.unit in ("M/s", "%") else theirs / ours


# jdk-tpe is ThreadPoolExecutor on an ArrayBlockingQueue, and jdk-tpe-linked on the usual queue.
POOLS = "jdk-tpe jdk-tpe-linked jdk-fjp tbb asio"
QUEUE_GOALS = (Goal(2, "jdk-tpe*"), Goal(2, "jdk-fjp"))
FIB_GOALS = (Goal(4, "jdk-fjp"), Goal(10, "jdk-fjp"))
TREE = "serial jdk-fjp tbb"
TREE_FLOOR = Goal(2, "jdk-fjp")
TIMERS = "spool-timer-queue jdk-stpe asio"

# fmt: off
ROWS = [
    Row("execute-1", "Execute 2M empty tasks, 1 producer", "M/s", f"spool-fj {POOLS}",
        *QUEUE_GOALS),
    Row("execute-2", "Execute 2M empty tasks, 2 producers", "M/s", f"spool-fj {POOLS}",
        *QUEUE_GOALS),
    Row("submit-1", "Submit 1,000, then Get them, 1 producer", "M/s", POOLS, *QUEUE_GOALS),
    Row("submit-2", "Submit 1,000, then Get them, 2 producers", "M/s", POOLS, *QUEUE_GOALS),
    Row("microsecond", "1 us tasks, share of two cores", "%", "jdk-tpe jdk-fjp tbb asio",
        Goal(85), Goal(95)),
    Row("fib-1", "fib(35) with no cutoff, 1 worker", "ms", "jdk-fjp tbb", *FIB_GOALS),
    Row("fib-2", "fib(35) with no cutoff, 2 workers", "ms",
        "spool-no-membarrier spool-spawn jdk-fjp tbb", *FIB_GOALS),
    Row("tree-1", "unbalanced tree of 4.3M nodes, 1 worker", "ms", TREE,
        TREE_FLOOR, Goal(1 / 1.2, "serial")),
    Row("tree-2", "unbalanced tree of 4.3M nodes, 2 workers", "ms", TREE,
        TREE_FLOOR, Goal(2 / 1.2, "serial")),
    Row("timers", "1M timers, schedule and cancel", "ns", TIMERS,
        Goal(2, "asio"), Goal(4, "asio")),
    Row("lateness", "100k timers in one second, p99 lateness", "us", TIMERS,
        Goal(2, "jdk-stpe"), Goal(1, "asio")),
    Row("for-even", "ParallelFor, 2 loops of 4M equal items", "ms", "tbb"),
    Row("for-skewed", "ParallelFor, 2 loops with the work in 1% of the items", "ms", "tbb"),
    Row("for-short", "ParallelFor, 1,000 loops of 10k items", "ms", "tbb"),
    Row("priority", "Execute 500k tasks of 16 priorities", "M/s", "jdk-tpe"),
    Row("then", "Submit with two continuations, 1,000 at a time", "M/s", "jdk-fjp"),
    Row("invoke-all", "InvokeAll of 1,000 tasks", "M/s", "jdk-tpe jdk-fjp"),
    Row("execute-64", "Execute 2M empty tasks, 64 threads", "M/s", "jdk-tpe jdk-fjp"),
    Row("fib-64", "fib(35) with no cutoff, 64 workers", "ms", "jdk-fjp"),
]
# fmt: on


def launch(programs: Path, contender: str, row: Row) -> float:
    family = contender.split("-")[0]
    if family == "jdk":
        command = [*JAVA.split(), "-cp", str(programs / "bench_jdk.jar"), "Jdk"]
    else:
        command = [str(programs / f"bench_{'spool' if family == 'serial' else family}")]
    return float(subprocess.check_output([*command, contender, row.name], timeout=120))


def report(row: Row, figures: dict[str, list[float]]) -> bool:
    """Prints a row, and returns False if it misses its floor."""
    medians = {contender: statistics.median(values) for contender, values in figures.items()}
    ours = medians.get("spool")
    print(f"{row.name}: {row.title}")
    for contender, values in figures.items():
        spread = f"({min(values):.4g} to {max(values):.4g})"
        line = f"  {contender:20} {medians[contender]:8.4g} {row.unit:4}{spread:22}"
        if ours is not None and not contender.startswith("spool"):
            line += f"{row.lead(ours, medians[contender]):7.2f}x"
        print(line.rstrip())
    reached = {}
    for kind, goal in (("floor", row.floor), ("target", row.target)):
        if goal is None or ours is None:
            continue
        peers = fnmatch.filter(medians, goal.peer) if goal.peer else []
        if goal.peer and not peers:
            continue
        result = min((row.lead(ours, medians[peer]) for peer in peers), default=ours)
        wanted = f"{goal.factor:.3g}" + (f"x {goal.peer}" if goal.peer else row.unit)
        reached[kind] = result >= goal.factor
        print(f"  {kind} {wanted}: {'met' if reached[kind] else 'MISSED'} at {result:.3g}")
    print(flush=True)
    return reached.get("floor", True)


def matches(name: str, patterns: list[str]) -> bool:
    return not patterns or any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


def main() -> int:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(description=__doc__, epilog="rows: " + " ".join(names))
    parser.add_argument("rows", nargs="*", metavar="ROW", help="such as fib-2 or 'execute-*'")
    parser.add_argument("--programs", type=Path, required=True, help="where bench_spool is")
    parser.add_argument("--launches", type=int, default=5)
    parser.add_argument("--only", action="append", default=[], metavar="CONTENDER")
    options = parser.parse_args()
    if options.launches < 1:
        parser.error("--launches must be at least 1")
    for pattern in options.rows:
        if not fnmatch.filter(names, pattern):
            parser.error(f"no row matches {pattern!r}; the rows are {' '.join(names)}")

    floors_met = True
    for row in ROWS:
        figures = {name: [] for name in row.contenders if matches(name, options.only)}
        if not figures or not matches(row.name, options.rows):
            continue
        for _ in range(options.launches):
            for contender, values in figures.items():
                values.append(launch(options.programs, contender, row))
        floors_met &= report(row, figures)
    return 0 if floors_met else 1


if __name__ == "__main__":
    sys.exit(main())
