"""The peak memory of a gradient, and how time and memory grow with the work."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.bench.daemon import Daemon
from tests.bench.gradients import mlp, transformer
from tests.bench.peers import Peer
from tests.bench.process import forget_peak, resident_bytes
from tests.bench.programs import pendulums, recurrence
from tests.bench.report import OURS, Ratio, Section, figure, markdown
from tests.bench.row import Row
from tests.bench.rows import ROWS
from tests.bench.side import Effort, check

MIB = 1 << 20

# Ten times the work, with a fifth more for noise and for the caches that the larger size outgrows.
MOST_GROWTH = 12

# Each makes its row at a multiple of its size.
FAMILIES: dict[str, Callable[[int], Row]] = {
    "MLP, batch 256": lambda n: mlp(256 * n, (784, 512, 512, 10), goal=1),
    "Transformer, batch 8": lambda n: transformer((8 * n, 128, 256), 4, 1024, goal=1),
    "Recurrence, 200 steps": lambda n: recurrence(200 * n, 16, 32, goal=1),
    "Pendulums, 500 steps": lambda n: pendulums(500 * n, 64, goal=1),
}


def resident_growth(side: Daemon | Peer, row: Row) -> int:
    """After a small row of the same kind has paged in the code."""
    side.load(ROWS["block-tiny"])
    side.results()
    side.load(row)
    forget_peak(side.process.pid)
    before = resident_bytes(side.process.pid)
    side.call()
    return resident_bytes(side.process.pid, peak=True) - before


def memory(build: Path, _: Effort) -> Section:
    row = ROWS["transformer"]
    # Here PyTorch's best is a malloc that gives every large block back at once.
    frugal = {"MALLOC_MMAP_MAX_": "65536", "MALLOC_MMAP_THRESHOLD_": "65536"}
    with closing(Daemon(build)) as daemon, closing(Peer("PyTorch", frugal)) as torch:
        sides = daemon, torch
        lines = {
            "Growth of resident memory": [resident_growth(side, row) for side in sides],
            "Intermediates and results": [side.peak_bytes() for side in sides],
        }
        check(row, OURS, daemon.results(), torch.results())
    header = ["At the peak, MiB", OURS, "PyTorch", "Ratio", "Goal"]
    cells = [
        [title, figure(ours / MIB), figure(peer / MIB), *Ratio(title, peer / ours, 1).cells()]
        for title, (ours, peer) in lines.items()
    ]
    return Section("Memory of the transformer gradient", markdown([header, *cells]))


def costs(build: Path, row: Row, effort: Effort) -> list[float]:
    with closing(Daemon(build)) as daemon:
        daemon.load(row)
        planning = daemon.planning_seconds()
        return [planning * 1e3, daemon.take_turn(effort) * 1e3, daemon.peak_bytes() / MIB]


def growth(build: Path, effort: Effort) -> Section:
    lines = [["From", "Planning, ms", "A call, ms", "Memory, MiB", f"At most {MOST_GROWTH}x"]]
    for title, family in FAMILIES.items():
        turns = [[costs(build, family(n), effort) for n in (1, 10)] for _ in range(3)]
        pairs = np.min(turns, axis=0).T
        cells = [f"{figure(a)} to {figure(b)} ({b / a:.1f}x)" for a, b in pairs]
        met = all(b <= MOST_GROWTH * a for a, b in pairs)
        lines.append([title, *cells, "met" if met else "missed"])
    return Section("Gradients at ten times the size", markdown(lines))
