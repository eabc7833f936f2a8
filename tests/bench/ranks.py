"""A step of training on one rank and on two, each with one worker, over TCP on loopback."""

import io
import json
import os
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.bench.process import Server
from tests.bench.report import Ratio, Section, figure, markdown
from tests.bench.side import Effort

MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --bind-to core:overload-allowed"
    " --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo"
)
PROGRAM = "mean((relu(relu(x @ W1) @ W2) @ W3 - y) ** 2)"
WEIGHTS = {"W1": (256, 512), "W2": (512, 512), "W3": (512, 16)}
DATA = {"x": (4096, 256), "y": (4096, 16)}
# A batch's size, the steps of a call, and the goal.
RUNS = ((4096, 12, 1.7), (512, 32, None), (64, 96, None))


class Ranks(Server):
    def __init__(self, build: Path, count: int) -> None:
        daemon = [str(build / "tensord-mpi"), "--mpi", "--workers", "1"]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("TENSORD_")}
        super().__init__([*MPIRUN.split(), "-n", str(count), *daemon], environment)
        self.distributed = count > 1
        random = np.random.default_rng(0)
        for name, shape in (WEIGHTS | DATA).items():
            scale = shape[0] ** -0.5 if name in WEIGHTS else 1
            file = io.BytesIO()
            np.save(file, random.normal(0, scale, shape).astype("float32"))
            self.connection.request("PUT", f"/v1/tensors/{name}", file.getvalue())

    def train(self, size: int, steps: int) -> tuple[float, float]:
        """A call's seconds for each step, with the sending of the data, and its last loss."""
        body = {
            "program": PROGRAM,
            "wrt": list(WEIGHTS),
            "optimizer": {"name": "sgd", "lr": 0.01, "momentum": 0.9},
            "batch": {"size": size, "over": list(DATA), "shuffle": True},
            "steps": steps,
            "distributed": self.distributed,
        }
        start = time.perf_counter()
        reply = self.connection.request("POST", "/v1/train", json.dumps(body).encode())
        return (time.perf_counter() - start) / steps, json.loads(reply)["losses"][-1]


def ranks(build: Path, effort: Effort) -> Section:
    lines = [["Batch", "One rank, ms", "Two ranks, ms", "Ratio", "Goal"]]
    with closing(Ranks(build, 1)) as one, closing(Ranks(build, 2)) as two:
        for size, steps, goal in RUNS:
            turns = np.array(
                [[side.train(size, steps) for side in (one, two)] for _ in range(effort.turns)]
            )
            if not np.isclose(turns[0, 0, 1], turns[0, 1, 1], rtol=0.01):
                raise RuntimeError(f"one rank and two reach the losses {turns[0, :, 1]}")
            alone, shared = turns[:, :, 0].min(axis=0) * 1e3
            ratio = Ratio(f"batch {size}", alone / shared, goal)
            lines.append([f"{size:,}", figure(alone), figure(shared), *ratio.cells()])
    return Section("A training step on two ranks", markdown(lines))
