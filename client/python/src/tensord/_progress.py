"""A progress bar of one line, on standard error."""

from __future__ import annotations

import os
import sys

_WIDTH = 24
_USUAL_COLUMNS = 80


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or _USUAL_COLUMNS
    except OSError:
        return _USUAL_COLUMNS


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


class ProgressBar:
    """Leaves no trace unless it was shown."""

    def __init__(self) -> None:
        self.shown = 0  # characters

    def show(self, label: str, done: int, total: int, seconds: float, loss: float | None) -> None:
        filled = _WIDTH * done // max(total, 1)
        parts = [f"{label} [{'#' * filled:-<{_WIDTH}}] {done}/{total}", _clock(seconds)]
        if loss is not None:
            parts.append(f"loss {loss:.4g}")
        if 0 < done < total:
            parts.append(f"{_clock(seconds * (total - done) / done)} left")
        # A line that wraps could not be written over.
        line = "  ".join(parts).ljust(self.shown)[: _columns() - 1]
        print(f"\r{line}", end="", file=sys.stderr, flush=True)
        self.shown = len(line)

    def close(self) -> None:
        if self.shown:
            print(file=sys.stderr, flush=True)
