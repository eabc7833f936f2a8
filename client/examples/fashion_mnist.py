#!/usr/bin/env python3
"""Fits softmax regression to Fashion-MNIST by asking a running tensord for gradients.

The images go up once, as raw bytes. After that no tensor crosses the wire: each step is one request
that stores the gradients, and one that applies them. It needs only the standard library, and the
data from Debian's dataset-fashion-mnist.
"""

from pathlib import Path

from connection import FASHION_MNIST, Tensord, arguments, read_fashion_mnist

PIXELS, CLASSES, BATCH = 28 * 28, 10, 250

MODEL = f"""
logits = (cast(images, "float32") / 255 - 0.3) @ W + b
z = logits - max(logits, axis=1, keepdims=true)
picked = sum(z * one_hot(labels, {CLASSES}, dtype="float32"), axis=1)
loss = mean(log(sum(exp(z), axis=1)) - picked)
accuracy = mean(cast(argmax(logits, axis=1) == labels, "float32"))
"""

DESCEND = "W = W - rate * d.W; b = b - rate * d.b"


def upload_batches(daemon: Tensord, folder: Path, part: str, size: int) -> list[dict[str, str]]:
    """Returns the model's inputs for each batch, as names of stored tensors."""
    images, labels = read_fashion_mnist(folder, part)
    batches = []
    for at in range(0, len(labels), size):
        x, y = images[at * PIXELS : (at + size) * PIXELS], labels[at : at + size]
        batches.append(
            {
                "images": daemon.upload(f"{part}.{at}.images", x, f"{len(y)},{PIXELS}"),
                "labels": daemon.upload(f"{part}.{at}.labels", y, f"{len(y)}"),
            }
        )
    return batches


def step(daemon: Tensord, batch: dict[str, str], rate: float) -> float:
    """One step of gradient descent. Returns the loss from before it."""
    gradient = {"inputs": batch, "wrt": ["W", "b"], "store": {"grads/*": "d.*"}}
    reply = daemon.send("POST", "/v1/graphs/model/grad", gradient)
    update = {"inputs": {"rate": rate}, "store": {"outputs/*": "*"}}
    daemon.send("POST", "/v1/graphs/descend/run", update)
    return float(reply["outputs"]["loss"]["data"])


def fit(daemon: Tensord, folder: Path, epochs: int) -> None:
    train = upload_batches(daemon, folder, "train", BATCH)
    (test,) = upload_batches(daemon, folder, "t10k", 10_000)
    daemon.send("PUT", "/v1/graphs/model", {"program": MODEL, "outputs": ["loss"]})
    daemon.send("PUT", "/v1/graphs/descend", {"program": DESCEND, "outputs": ["W", "b"]})
    for name, shape in ("W", [PIXELS, CLASSES]), ("b", [CLASSES]):
        zeros = {"attrs": {"shape": shape, "dtype": "float32"}, "store": name}
        daemon.send("POST", "/v1/ops/zeros", zeros)

    for epoch in range(1, epochs + 1):
        loss = sum(step(daemon, batch, 0.3 / epoch) for batch in train) / len(train)
        score = {"inputs": test, "outputs": ["accuracy"]}
        accuracy = daemon.send("POST", "/v1/graphs/model/run", score)["outputs"]["accuracy"]["data"]
        print(f"epoch {epoch}: loss {loss:.3f}, test accuracy {accuracy:.1%}")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--data", default=FASHION_MNIST, type=Path)
    parser.add_argument("--epochs", default=3, type=int)
    args = parser.parse_args()
    fit(Tensord(args.url, "fashion-mnist"), args.data, args.epochs)


if __name__ == "__main__":
    main()
