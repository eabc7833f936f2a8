"""Times the daemon beside its peers. docs/performance.md describes the method."""

import argparse
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.bench.chart import chart
from tests.bench.cuda import Rivals, race_on_gpu
from tests.bench.daemon import Daemon
from tests.bench.footprint import growth, memory
from tests.bench.peers import FRAMEWORKS
from tests.bench.race import race, race_on_avx2
from tests.bench.ranks import ranks
from tests.bench.report import Section
from tests.bench.rows import GROUPS, ROWS
from tests.bench.service import service
from tests.bench.side import Effort

FULL = Effort(turns=8, calls=3, seconds=0.1)
QUICK = Effort(turns=3, calls=3, seconds=0.05)

Table = Callable[[Path, Effort], Section]

TITLES = {
    "main": "Beside libraries in their own process",
    "untuned": "Other shapes and programs",
    "workloads": "Other kinds of work",
    "parts": "Work of many small parts",
}
TABLES: dict[str, Table] = {
    **{
        group: partial(race, title=TITLES.get(group, group.capitalize()), names=list(rows))
        for group, rows in GROUPS.items()
        if group != "cuda"
    },
    "service": service,
    "avx2": race_on_avx2,
    "memory": memory,
    "growth": growth,
    "ranks": ranks,
}
DEFAULT = [
    "main",
    "untuned",
    "workloads",
    "parts",
    "models",
    "service",
    "avx2",
    "memory",
    "growth",
    "ranks",
    "cuda",
]


def select(words: list[str], rivals: Rivals) -> list[Table]:
    """Words name tables, and rows, which share one. They may be joined by commas."""
    words = list(dict.fromkeys(" ".join(words).replace(",", " ").split())) or DEFAULT
    on_gpu = [name for name in GROUPS["cuda"] if name in words or "cuda" in words]
    rows = [word for word in words if word not in [*TABLES, "cuda", *on_gpu]]
    if unknown := [word for word in rows if word not in ROWS]:
        known = "\n".join(
            f"  {table} {' '.join(GROUPS.get(table, []))}" for table in [*TABLES, "cuda"]
        )
        raise RuntimeError(f"there is no table or row {unknown[0]!r}. Tables and rows:\n{known}")
    tables = [TABLES[word] for word in words if word in TABLES]
    if on_gpu:
        tables.append(partial(race_on_gpu, names=on_gpu, rivals=rivals))
    return [partial(race, title="Rows", names=rows), *tables] if rows else tables


def run(build: Path, tables: list[Table], effort: Effort) -> None:
    with closing(Daemon(build)) as daemon:
        status = daemon.status()
    print(f"tensord {status['version']}, {status['isa']}, {status['workers']} workers\n")
    sections = []
    for table in tables:
        sections.append(table(build, effort))
        print(sections[-1], flush=True)
    (build / "performance.md").write_text("\n".join(map(str, sections)))
    (build / "performance.svg").write_text(chart(sections))
    print(f"wrote {build}/performance.md and {build}/performance.svg", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("rows", nargs="*", help="tables, or rows")
    parser.add_argument("--quick", action="store_true", help="a few seconds a row")
    parser.add_argument("--build", type=Path, default=Path("build"), help="where the daemon is")
    parser.add_argument(
        "--cuda-python", default=sys.executable, help="a Python with CUDA builds of the peers"
    )
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        choices=FRAMEWORKS,
        help="a peer to leave out of the table cuda",
    )
    args = parser.parse_args()
    rivals = Rivals([name for name in FRAMEWORKS if name not in args.without], args.cuda_python)
    try:
        run(args.build, select(args.rows, rivals), QUICK if args.quick else FULL)
    except RuntimeError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
