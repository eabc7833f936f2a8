#!/usr/bin/env python3
"""Fits a damped oscillation to the columns t and y of a CSV file, with standard errors.

L-BFGS minimises the sum of squared residuals. The covariance of the estimates is twice the
residuals' variance times the inverse of the Hessian of that sum. Without a file, the data is made
up: a height of 2.5, a decay of 0.3, a frequency of 2 and a level of 0.5, with noise.
"""

import math
import random
from pathlib import Path

from connection import Tensord, arguments

MODEL = "sum((height * exp(-decay * t) * cos(frequency * t) + level - y) ** 2)"
GUESSES = {"height": 1.0, "decay": 0.1, "frequency": 1.8, "level": 0.0}


def made_up_csv() -> bytes:
    noise = random.Random(0)
    lines = ["t,y"]
    for t in (i / 20 for i in range(200)):
        lines.append(f"{t},{2.5 * math.exp(-0.3 * t) * math.cos(2 * t) + noise.gauss(0.5, 0.1)}")
    return "\n".join(lines).encode()


def inverse(matrix: list[list[float]]) -> list[list[float]]:
    """By Gauss-Jordan elimination, which needs no pivoting if the matrix is positive definite."""
    size = len(matrix)
    rows = [row + [float(i == j) for j in range(size)] for i, row in enumerate(matrix)]
    for i in range(size):
        if not rows[i][i] > 0:
            raise SystemExit("the fit ended at no strict minimum: try other guesses")
        pivot = [x / rows[i][i] for x in rows[i]]
        rows = [[x - row[i] * p for x, p in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[size:] for row in rows]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("csv", nargs="?", type=Path)
    args = parser.parse_args()
    daemon = Tensord(args.url, "curve-fit")
    table = args.csv.read_bytes() if args.csv else made_up_csv()
    for column in "ty":
        stored = daemon.send("PUT", f"/v1/tensors/{column}?format=csv&column={column}", table)
    freedom = stored["shape"][0] - len(GUESSES)
    if freedom < 1:
        parser.error(f"the fit needs more than {len(GUESSES)} rows")

    names = list(GUESSES)
    daemon.send("POST", "/v1/tensors", GUESSES)
    fit = daemon.send("POST", "/v1/train", {"program": MODEL, "wrt": names, "optimizer": "lbfgs"})
    print(f"{'converged' if fit['converged'] else 'stopped'} after {fit['steps']} steps")

    reply = daemon.send("POST", "/v1/hessian", {"program": MODEL, "wrt": names})
    variance = reply["outputs"]["out"]["data"] / freedom
    spread = inverse([[reply["hessian"][a][b]["data"] for b in names] for a in names])
    for i, name in enumerate(names):
        estimate = daemon.send("GET", f"/v1/tensors/{name}")["data"]
        print(f"{name:>9} = {estimate:.6f} +- {math.sqrt(2 * variance * spread[i][i]):.6f}")


if __name__ == "__main__":
    main()
