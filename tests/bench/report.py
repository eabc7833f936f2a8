"""Results, in Markdown."""

from collections.abc import Sequence
from typing import NamedTuple

OURS = "tensord"


class Ratio(NamedTuple):
    """How many times better than the best peer we are."""

    name: str
    value: float
    goal: float | None

    def cells(self) -> list[str]:
        verdict = "met" if self.value >= (self.goal or 0) else "missed"
        return [f"{figure(self.value)}x", f"{self.goal:g}x {verdict}" if self.goal else ""]


class Section(NamedTuple):
    title: str
    text: str
    ratios: Sequence[Ratio] = ()  # for the chart

    def __str__(self) -> str:
        return f"### {self.title}\n\n{self.text}\n"


def figure(value: float) -> str:
    """Three digits or so."""
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def markdown(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
