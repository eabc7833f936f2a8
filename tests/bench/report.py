"""The table of results, in Markdown."""

from collections.abc import Sequence

from tests.bench.row import Row
from tests.bench.rows import ROWS

OURS = "tensord"

Times = dict[str, float]  # seconds, by side
Peaks = dict[str, float]  # flops a second by dtype, and bytes a second under "copy"


def floor_seconds(row: Row, peaks: Peaks) -> float:
    arithmetic = row.flops / peaks[row.dtype] if row.flops else 0
    return max(arithmetic, row.copied / peaks["copy"])


def cells(name: str, times: Times, sides: Sequence[str], peaks: Peaks) -> list[str]:
    row = ROWS[name]
    ratio = min(time for side, time in times.items() if side != OURS) / times[OURS]
    return [
        name,
        row.title if row.dtype == "float32" else f"{row.title}, {row.dtype}",
        *(f"{times[side] * 1e3:.2f}" if side in times else "" for side in sides),
        f"{ratio:.2f}x",
        f"{row.goal:g}x {'met' if ratio >= row.goal else 'missed'}",
        "" if row.requantize else f"{floor_seconds(row, peaks) / times[OURS]:.0%}",
    ]


def markdown(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def report(results: dict[str, Times], peaks: Peaks) -> str:
    sides = list(dict.fromkeys(side for times in results.values() for side in times))
    header = ["Row", "Workload", *sides, "Ratio", "Goal", "Of peak"]
    table = markdown([header, *(cells(*item, sides, peaks) for item in results.items())])
    return (
        f"{table}\n\nTimes are in ms. The ratio is the fastest peer's time over ours.\n"
        f"Peaks: {peaks['float32'] / 1e9:.0f} GFLOP/s in float32, "
        f"{peaks['float64'] / 1e9:.0f} in float64, and a copy at {peaks['copy'] / 1e9:.1f} GB/s."
    )
