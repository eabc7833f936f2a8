"""Times the daemon beside its peers. docs/performance.md describes the method."""

import argparse
import json
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from tests.bench.daemon import Daemon
from tests.bench.peers import PEERS, Peer
from tests.bench.report import OURS, Peaks, Times, report
from tests.bench.row import Array, Row
from tests.bench.rows import GROUPS, ROWS
from tests.bench.side import Effort, Side

FULL = Effort(turns=7, calls=5, seconds=0.2)
QUICK = Effort(turns=3, calls=3, seconds=0.05)

# As a share of the largest element. A row without arithmetic must match exactly.
TOLERANCES = {"float32": 1e-4, "float64": 1e-12, "int8": 0}


def check(row: Row, side: str, results: list[Array], references: list[Array]) -> None:
    tolerance = TOLERANCES[row.dtype] if row.flops or row.wrt else 0
    for got, wanted in zip(results, references, strict=True):
        alike = got.shape == wanted.shape and got.dtype == wanted.dtype
        if not (alike and np.abs(got - wanted).max() <= tolerance * np.abs(wanted).max()):
            raise RuntimeError(f"{row.title}: {side} and {next(iter(PEERS))} disagree")


def time_row(row: Row, everyone: dict[str, Side | Peer], effort: Effort) -> Times:
    """The best of each side's medians."""
    sides = {name: side for name, side in everyone.items() if side.load(row)}
    references = sides[next(iter(PEERS))].results()
    for name, side in sides.items():
        check(row, name, side.results(), references)
    turns = [
        {name: side.take_turn(effort) for name, side in sides.items()} for _ in range(effort.turns)
    ]
    return {name: min(turn[name] for turn in turns) for name in sides}


def measure_peaks(program: Path, so_far: Peaks) -> Peaks:
    measured = json.loads(subprocess.check_output([program]))
    return {kind: max(rate, so_far.get(kind, 0)) for kind, rate in measured.items()}


def run(build: Path, names: list[str], effort: Effort) -> str:
    with ExitStack() as stack:
        daemon = stack.enter_context(closing(Daemon(build / "tensord")))
        status = daemon.status()
        print(f"tensord {status['version']}, {status['isa']}, {status['workers']} workers")
        peers = {name: stack.enter_context(closing(Peer(name))) for name in PEERS}
        results: dict[str, Times] = {}
        peaks: Peaks = {}
        for name in names:
            print(f"timing {name}", file=sys.stderr)
            results[name] = time_row(ROWS[name], {OURS: daemon, **peers}, effort)
            peaks = measure_peaks(build / f"tests/bench/peak-{status['isa']}", peaks)
    return report(results, peaks)


def select(words: list[str]) -> list[str]:
    """The rows that the words name, which may be groups and may be joined by commas."""
    names = [
        name
        for word in " ".join(words).replace(",", " ").split() or [next(iter(GROUPS))]
        for name in GROUPS.get(word, [word])
    ]
    if unknown := [name for name in names if name not in ROWS]:
        known = "\n".join(f"  {group}: {' '.join(rows)}" for group, rows in GROUPS.items())
        raise RuntimeError(f"there is no row or group {unknown[0]!r}. There are:\n{known}")
    return list(dict.fromkeys(names))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("rows", nargs="*", help="rows, or groups of them")
    parser.add_argument("--quick", action="store_true", help="a few seconds a row")
    parser.add_argument("--build", type=Path, default=Path("build"), help="where the daemon is")
    args = parser.parse_args()
    try:
        print(run(args.build, select(args.rows), QUICK if args.quick else FULL))
    except RuntimeError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
