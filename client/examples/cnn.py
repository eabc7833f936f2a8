#!/usr/bin/env python3
"""Trains a convolutional network on Fashion-MNIST, as one job.

The images go up once, as bytes, and the daemon shuffles them, cuts the batches and steps. It needs
only the standard library, and the data from Debian's dataset-fashion-mnist.
"""

import math
import time
from pathlib import Path

from connection import FASHION_MNIST, Tensord, arguments, read_fashion_mnist

SIDE, BATCH, TESTED_AT_ONCE = 28, 64, 500

MODEL = """
h = cast(images[:, None], "float32") / 90 - 0.8
h = relu(max_pool(conv(h, cnn.K1, cnn.b1, padding=1), 2))
h = relu(max_pool(conv(h, cnn.K2, cnn.b2, padding=1), 2))
h = relu(reshape(h, [size(h, 0), -1]) @ cnn.W3 + cnn.b3)
logits = dropout(h, 0.1) @ cnn.W4 + cnn.b4
correct = sum(argmax(logits, axis=1) == labels)
loss = cross_entropy(logits, labels)
"""

# Each weight's shape, and the axis that has its outputs.
LAYERS = {
    "K1": ([16, 1, 3, 3], 0),
    "K2": ([32, 16, 3, 3], 0),
    "W3": ([32 * 7 * 7, 128], 1),
    "W4": ([128, 10], 1),
}


def initialise(daemon: Tensord) -> None:
    formulas = {}
    for name, (shape, axis) in LAYERS.items():
        spread = math.sqrt(shape[axis] / math.prod(shape))
        formulas[f"cnn.{name}"] = f'normal({shape}, std={spread}, dtype="float32")'
        formulas[f"cnn.b{name[1]}"] = f'zeros([{shape[axis]}], dtype="float32")'
    daemon.create(formulas)
    daemon.send("PUT", "/v1/graphs/cnn", {"program": MODEL})


def upload(daemon: Tensord, folder: Path, part: str, most: int) -> int:
    """Returns the number of images."""
    images, labels = read_fashion_mnist(folder, part)
    count = min(len(labels), most)
    daemon.upload(f"{part}.images", images[: count * SIDE**2], f"{count},{SIDE},{SIDE}")
    daemon.upload(f"{part}.labels", labels[:count], f"{count}")
    return count


def train(daemon: Tensord, count: int, epochs: int) -> None:
    steps = epochs * math.ceil(count / BATCH)
    schedule = {"schedule": "linear", "total_steps": steps, "warmup_steps": steps // 10}
    body = {
        "wrt": ["cnn.*"],
        "inputs": {"images": "train.images", "labels": "train.labels"},
        "optimizer": {"name": "adamw", "lr": 0.005, **schedule},
        "batch": {"size": BATCH, "over": ["images", "labels"], "shuffle": True},
        "epochs": epochs,
    }
    job = daemon.send("POST", "/v1/graphs/cnn/train", body, Prefer="respond-async")
    while job["state"] in ("queued", "running"):
        job = daemon.send("GET", f"/v1/jobs/{job['id']}?wait=5")
        if (progress := job["progress"])["loss"] is not None:
            print(f"step {progress['done']} of {progress['total']}: loss {progress['loss']:.3f}")


def accuracy(daemon: Tensord, count: int) -> float:
    program = f"""
    part = first + arange(min([{TESTED_AT_ONCE}, {count} - first]))
    call("cnn", images=t10k.images[part], labels=t10k.labels[part], output="correct")
    """
    firsts = range(0, count, TESTED_AT_ONCE)
    return sum(float(daemon.run(program, inputs={"first": at})["out"]) for at in firsts) / count


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--data", default=FASHION_MNIST, type=Path)
    parser.add_argument("--epochs", default=2, type=int)
    parser.add_argument("--images", default=60_000, type=int, help="the most to take of each set")
    args = parser.parse_args()
    daemon = Tensord(args.url, "cnn")
    known, unseen = (upload(daemon, args.data, part, args.images) for part in ("train", "t10k"))
    initialise(daemon)
    start = time.monotonic()
    train(daemon, known, args.epochs)
    print(f"trained in {time.monotonic() - start:.1f} s")
    print(f"test accuracy {accuracy(daemon, unseen):.2%}")


if __name__ == "__main__":
    main()
