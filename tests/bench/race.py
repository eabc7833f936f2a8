"""Rows, timed on the daemon and on every peer in turn."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from tests.bench.daemon import Daemon
from tests.bench.peers import PEERS, Peer
from tests.bench.report import OURS, Ratio, Section, figure, markdown
from tests.bench.row import Row
from tests.bench.rows import ROWS
from tests.bench.side import Effort, Side, check

Times = dict[str, float]  # seconds, by side
Peaks = dict[str, float]  # flops a second by dtype, and bytes a second under "copy"

HELD_TO_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",  # torch.compile follows it too
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    # On Zen 4 and 5, 0.3.34 otherwise gives those kernels blocks that overflow their stack.
    "OPENBLAS_L2_SIZE": "512",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
AVX2_ROWS = ("square", "double", "skinny", "batched", "mlp")


def time_row(row: Row, everyone: Mapping[str, Side | Peer], effort: Effort) -> Times:
    """The best of each side's medians."""
    if row.training:  # a call takes seconds, and the check below is its warm-up
        effort = Effort(min(effort.turns, 3), calls=1, seconds=0)
    sides = {name: side for name, side in everyone.items() if side.load(row)}
    references = sides[PEERS[0]].results()
    for name, side in sides.items():
        check(row, name, side.results(), references)
    turns = [
        {name: side.take_turn(effort) for name, side in sides.items()} for _ in range(effort.turns)
    ]
    return {name: min(turn[name] for turn in turns) for name in sides}


def measure_peaks(program: Path, so_far: Peaks) -> Peaks:
    measured = json.loads(subprocess.check_output([program]))
    return {kind: max(rate, so_far.get(kind, 0)) for kind, rate in measured.items()}


def floor_seconds(row: Row, peaks: Peaks) -> float:
    arithmetic = row.flops / peaks[row.dtype] if row.flops else 0
    return max(arithmetic, row.copied / peaks["copy"])


def cells(ratio: Ratio, times: Times, sides: Sequence[str], peaks: Peaks) -> list[str]:
    row = ROWS[ratio.name]
    floor = 0 if row.requantize else floor_seconds(row, peaks)
    return [
        ratio.name,
        row.workload(),
        *(figure(times[side] * 1e3) if side in times else "" for side in sides),
        *ratio.cells(),
        f"{floor / times[OURS]:.0%}" if floor else "",
    ]


def tabulate(title: str, results: dict[str, Times], peaks: Peaks, goal: float | None) -> Section:
    ratios = []
    for name, times in results.items():
        fastest = min(time for side, time in times.items() if side != OURS)
        ratios.append(Ratio(name, fastest / times[OURS], goal or ROWS[name].goal))
    sides = list(dict.fromkeys(side for times in results.values() for side in times))
    header = ["Row", "Workload", *sides, "Ratio", "Goal", "Of peak"]
    table = markdown([header, *(cells(it, results[it.name], sides, peaks) for it in ratios)])
    note = (
        f"Times are in ms. Peaks: {peaks['float32'] / 1e9:.0f} GFLOP/s in float32, "
        f"{peaks['float64'] / 1e9:.0f} in float64, and a copy at {peaks['copy'] / 1e9:.1f} GB/s."
    )
    return Section(title, f"{table}\n\n{note}", ratios)


def race(
    build: Path, effort: Effort, title: str, names: Sequence[str], avx2: bool = False
) -> Section:
    flags, settings = (["--isa", "avx2"], HELD_TO_AVX2) if avx2 else ([], {})
    with ExitStack() as stack:
        daemon = stack.enter_context(closing(Daemon(build, *flags)))
        peak = build / f"tests/bench/peak-{daemon.status()['isa']}"
        peers = {name: stack.enter_context(closing(Peer(name, settings))) for name in PEERS}
        results: dict[str, Times] = {}
        peaks: Peaks = {}
        for name in names:
            print(f"timing {name}", file=sys.stderr)
            results[name] = time_row(ROWS[name], {OURS: daemon, **peers}, effort)
            peaks = measure_peaks(peak, peaks)
    return tabulate(title, results, peaks, goal=1 if avx2 else None)


def race_on_avx2(build: Path, effort: Effort) -> Section:
    title = "Held to AVX2"
    with closing(Daemon(build)) as daemon:
        isa = daemon.status()["isa"]
    if isa != "avx512":
        return Section(title, f"Skipped: the other tables already use {isa}, not avx512.")
    return race(build, effort, title, AVX2_ROWS, avx2=True)
