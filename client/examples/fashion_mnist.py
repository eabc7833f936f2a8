#!/usr/bin/env python3
"""Fits softmax regression to Fashion-MNIST by asking a running tensord for gradients.

The images go up once, as raw bytes. After that no tensor crosses the wire: each step is one request
that stores the gradients, and one that applies them. It needs only the standard library, and the
data from Debian's dataset-fashion-mnist.
"""

import argparse
import gzip
import http.client
import json
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

PIXELS, CLASSES, BATCH = 28 * 28, 10, 250

MODEL = f"""
logits = (cast(images, "float32") / 255 - 0.3) @ W + b
z = logits - max(logits, axis=1, keepdims=true)
picked = sum(z * one_hot(labels, {CLASSES}, dtype="float32"), axis=1)
loss = mean(log(sum(exp(z), axis=1)) - picked)
accuracy = mean(cast(argmax(logits, axis=1) == labels, "float32"))
"""

DESCEND = "W = W - rate * d.W; b = b - rate * d.b"


class Tensord:
    """A connection to the daemon, in a workspace of this example's own."""

    def __init__(self, url: str) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc)

    def send(self, method: str, path: str, body: object) -> Any:
        """Bytes go as they are, and anything else as JSON."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.connection.request(method, path, data, {"Tensord-Workspace": "fashion-mnist"})
        reply = json.load(self.connection.getresponse())
        if "error" in reply:
            sys.exit(f"{method} {path}: {reply['error']['message']}")
        return reply

    def upload(self, name: str, data: bytes, shape: str) -> str:
        self.send("PUT", f"/v1/tensors/{name}?format=raw&dtype=uint8&shape={shape}", data)
        return name


def upload_batches(daemon: Tensord, folder: Path, part: str, size: int) -> list[dict[str, str]]:
    """Returns the model's inputs for each batch, as names of stored tensors."""
    # An IDX file is a short header, then one byte for each pixel or label.
    images = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())[8:]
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8470")
    parser.add_argument("--data", default="/usr/share/datasets/fashion-mnist", type=Path)
    parser.add_argument("--epochs", default=3, type=int)
    args = parser.parse_args()
    try:
        fit(Tensord(args.url), args.data, args.epochs)
    except FileNotFoundError as error:
        sys.exit(f"{error.filename} is missing: install dataset-fashion-mnist, or give --data")
    except ConnectionError as error:
        sys.exit(f"no daemon answers at {args.url}: {error.strerror}")


if __name__ == "__main__":
    main()
