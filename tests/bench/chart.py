"""The ratios as an SVG chart: a bar for each from 1x, on a logarithmic axis, and its goal."""

import math
from html import escape

from tests.bench.report import Ratio, Section

WIDTH, LEFT, RIGHT, LINE = 720, 110, 60, 18
TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000)
MET, MISSED, SLOWER = "#2b6cb0", "#90b4dc", "#dd6b20"


def text(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {more}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{fill}"/>'


def colour(ratio: Ratio) -> str:
    return SLOWER if ratio.value < 1 else MET if ratio.value >= (ratio.goal or 0) else MISSED


def panel(section: Section, top: int) -> list[str]:
    """Takes three lines more than it has ratios."""
    values = [1, *(it.value for it in section.ratios), *(it.goal or 1 for it in section.ratios)]
    low, high = min(values) / 1.05, max(values) * 1.05

    def x_of(value: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * math.log(value / low) / math.log(high / low)

    height = LINE * len(section.ratios)
    shapes = [text(10, top + 12, section.title, 'font-weight="bold"')]
    for tick in (tick for tick in TICKS if low <= tick <= high):
        shapes.append(box(x_of(tick), top + LINE, 1, height, "#dddddd"))
        shapes.append(text(x_of(tick), top + height + 32, f"{tick:g}x", 'text-anchor="middle"'))
    for i, ratio in enumerate(section.ratios):
        y = top + LINE * (i + 1)
        start, end = sorted((x_of(1), x_of(ratio.value)))
        shapes.append(text(LEFT - 8, y + 13, ratio.name, 'text-anchor="end"'))
        shapes.append(box(start, y + 3, end - start, LINE - 6, colour(ratio)))
        if ratio.goal:
            shapes.append(box(x_of(ratio.goal) - 1, y + 1, 2, LINE - 2, "black"))
        shapes.append(text(WIDTH - 10, y + 13, ratio.cells()[0], 'text-anchor="end"'))
    return shapes


def chart(sections: list[Section]) -> str:
    shapes = [text(10, 20, "How many times better than the best peer")]
    legend = {"goal met": MET, "goal missed": MISSED, "slower": SLOWER, "goal": "black"}
    for i, (meaning, fill) in enumerate(legend.items()):
        shapes.append(box(330 + 105 * i, 10, 2 if meaning == "goal" else 12, 12, fill))
        shapes.append(text(347 + 105 * i, 20, meaning))
    top = 2 * LINE
    for section in (section for section in sections if section.ratios):
        shapes += panel(section, top)
        top += LINE * (len(section.ratios) + 3)
    size = f'width="{WIDTH}" height="{top}" viewBox="0 0 {WIDTH} {top}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([start, box(0, 0, WIDTH, top, "white"), *shapes, "</svg>\n"])
