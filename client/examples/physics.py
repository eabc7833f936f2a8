#!/usr/bin/env python3
"""A physics-informed network: solves u'' + u' / 2 + 4 u = 0, with u(0) = 1 and u'(0) = 0.

There is no data. The loss is the equation's residual, whose two derivatives come from grad() in the
program, so training differentiates a third time. Adam comes near, and L-BFGS finishes.
"""

from connection import Tensord, arguments

WIDTH, POINTS, END = 16, 64, 4

NETWORK = "(tanh(tanh(t[:, None] * net.W1 + net.b1) @ net.W2 + net.b2) @ net.W3) + net.b3"

# Each u depends on its own t alone, so the gradient of their sum holds every derivative.
LOSS = f"""
t = linspace(0, {END}, {POINTS})
u = call("network", t=t)
speed = grad(u, t)
acceleration = grad(speed, t)
mean((acceleration + speed / 2 + 4 * u) ** 2) + (u[0] - 1) ** 2 + speed[0] ** 2
"""

ERROR = f"""
t = linspace(0, {END}, 1000)
w = sqrt(4 - 1 / 16)
max(abs(call("network", t=t) - exp(-t / 4) * (cos(w * t) + sin(w * t) / (4 * w))))
"""


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--steps", default=1000, type=int, help="of each optimizer")
    args = parser.parse_args()
    daemon = Tensord(args.url, "physics")
    daemon.send("PUT", "/v1/graphs/network", {"program": NETWORK})
    daemon.create(
        {
            "net.W1": f"normal([{WIDTH}])",
            "net.b1": f"-net.W1 * uniform([{WIDTH}], 0, {END})",
            "net.W2": f"normal([{WIDTH}, {WIDTH}], std={WIDTH**-0.5})",
            "net.b2": f"zeros([{WIDTH}])",
            "net.W3": f"normal([{WIDTH}], std={WIDTH**-0.5})",
            "net.b3": "0.0",
        }
    )
    for optimizer in {"name": "adam", "lr": 0.01}, {"name": "lbfgs", "history": 30}:
        body = {"program": LOSS, "wrt": ["net.*"], "optimizer": optimizer, "steps": args.steps}
        loss = daemon.send("POST", "/v1/train", body)["outputs"]["out"]["data"]
        error = daemon.run(ERROR)["out"]
        print(f"{optimizer['name']}: loss {loss:.2e}, largest error {error:.2e}")


if __name__ == "__main__":
    main()
