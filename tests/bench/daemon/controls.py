"""Measures what a delay, a key or a dependency costs: µs for each 64-byte echo, at two sizes.

The daemon holds all the tasks at once before the first may run. Each launch has a fresh daemon.
"""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from compare import serving

SHAPES = {
    "delayed": 1_000_000,
    "distinct-keys": 1_000_000,
    "one-key": 100_000,
    "chain": 100_000,
    "fan-in": 10_000,
}
LAUNCH_LIMIT = 600


def launch(shape: str, count: int, args: argparse.Namespace) -> float:
    with tempfile.TemporaryDirectory(dir=args.data_dir) as scratch:
        socket = Path(scratch, "spool.sock")
        with serving([args.build_dir / "bin/spoold", "--data-dir", scratch], socket):
            bench = [args.build_dir / "bin/daemon_bench", f"controls-{args.storage}", socket]
            return float(subprocess.check_output([*bench, shape, str(count)], timeout=LAUNCH_LIMIT))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, required=True)
    parser.add_argument("--data-dir", default="/var/tmp", help="on a real disk (%(default)s)")
    parser.add_argument("--rows", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--storage", choices=("disk", "memory"), default="disk")
    parser.add_argument("--rounds", type=int, default=5, help="launches of each (%(default)s)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes (%(default)s)")
    args = parser.parse_args()
    print(f"{'':<14}{'tasks':>10}{'µs a task':>12}{'plain':>9}{'ratio':>9}")
    for shape in args.rows:
        full = round(SHAPES[shape] * args.scale)
        for count in (full // 10, full):
            pairs = [
                (launch(shape, count, args), launch("plain", count, args))
                for _ in range(args.rounds)
            ]
            cost, plain = map(statistics.median, zip(*pairs, strict=True))
            print(
                f"{shape:<14}{count:>10,}{cost:>12.2f}{plain:>9.2f}{cost / plain:>8.1f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
