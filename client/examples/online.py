#!/usr/bin/env python3
"""Online learning: one request for each sample, which both predicts it and learns from it.

The model is logistic regression. Outputs are from before the update, so each prediction is made
without its label. Halfway through, the hidden rule changes, and the model follows it.
"""

import random

from connection import Tensord, arguments

FEATURES, REPORTS = 8, 8

MODEL = """
logit = x @ w + b
probability = sigmoid(logit)
loss = softplus(logit) - y * logit
"""


def learn(daemon: Tensord, x: list[float], y: bool) -> float:
    """Returns the probability that the model gave to a true `y`."""
    body = {
        "inputs": {"x": x, "y": float(y)},
        "outputs": ["probability"],
        "wrt": ["w", "b"],
        "optimizer": {"name": "adam", "lr": 0.1},
        "state": "adam.",
    }
    reply = daemon.send("POST", "/v1/graphs/model/train", body)
    return float(reply["outputs"]["probability"]["data"])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--samples", default=4000, type=int)
    args = parser.parse_args()
    daemon = Tensord(args.url, "online")
    daemon.send("PUT", "/v1/graphs/model", {"program": MODEL})
    daemon.send("POST", "/v1/tensors", {"w": [0] * FEATURES, "b": 0})
    daemon.send("DELETE", "/v1/tensors?prefix=adam.")

    world, each = random.Random(0), max(args.samples // REPORTS, 1)
    rules = [[world.gauss(0, 1) for _ in range(FEATURES)] for _ in range(2)]
    for report in range(REPORTS):
        rule, right = rules[report >= REPORTS // 2], 0
        for _ in range(each):
            x = [world.gauss(0, 1) for _ in range(FEATURES)]
            y = sum(a * b for a, b in zip(rule, x, strict=True)) > 0
            right += (learn(daemon, x, y) > 0.5) == y
        print(f"samples up to {(report + 1) * each}: {right / each:.0%} right")


if __name__ == "__main__":
    main()
