#!/usr/bin/env python3
"""A saliency map: which pixels an ONNX image classifier's answer depends on.

The model takes one float32 [batch, 3, height, width] with ImageNet's normalisation. The image is a
binary PPM, as `convert photo.jpg photo.ppm` writes. The result is a PNG of the image beside its
map: the gradient of the class's score, averaged over noisy copies of the image (SmoothGrad).
"""

import re
import struct
import sys
import zlib
from pathlib import Path

from connection import Tensord, arguments

PREPARE = """
small = cast(take(take(photo, rows, axis=0), cols, axis=1), "float32") / 255
x = transpose((small - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], [2, 0, 1])[None]
"""
CLASSIFY = """
scores = flatten(call("classifier", `{input}`=x))
best = argmax(scores)
"""
EXPLAIN = """
noisy = x + 0.3 * normal(shape(x), dtype="float32")
score = flatten(call("classifier", `{input}`=noisy))[label]
total = heat + sum(abs(grad(score, noisy)), [0, 1])
"""
# From black through red and yellow to white.
PAINT = """
level = clamp((heat - min(heat)) / (mean(heat) + 4 * std(heat) - min(heat)), 0, 1)
colours = clamp(3 * level[..., None] - [0, 1, 2], 0, 1)
picture = flatten(cast(round(255 * concat([small, colours], axis=1)), "uint8"), 1)
"""


def read_ppm(path: Path) -> tuple[bytes, int, int]:
    """The pixels, the height and the width."""
    file, gap = path.read_bytes(), rb"(?:\s|#[^\n]*\n)+"
    header = re.match(rb"P6%s(\d+)%s(\d+)%s255\s" % (gap, gap, gap), file)
    if not header:
        sys.exit(f"{path} is not a binary PPM with 8 bits a colour")
    return file[header.end() :], int(header[2]), int(header[1])


def write_png(path: Path, rows: list[list[int]]) -> None:
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", len(rows[0]) // 3, len(rows), 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(bytes([0, *row]) for row in rows)),
        b"IEND",
    ]
    framed = (struct.pack(f">I{len(it)}sI", len(it) - 4, it, zlib.crc32(it)) for it in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def nearest(size: int, wanted: int) -> list[int]:
    return [(2 * i + 1) * size // (2 * wanted) for i in range(wanted)]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("image", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--label", type=int, help="the class to explain; by default the likeliest")
    parser.add_argument("--samples", type=int, default=32)
    args = parser.parse_args()
    daemon = Tensord(args.url, "saliency")

    pixels, height, width = read_ppm(args.image)
    daemon.upload("photo", pixels, f"{height},{width},3")
    path = "/v1/graphs/classifier?format=onnx&overwrite=true"
    declared = daemon.send("PUT", path, args.model.read_bytes())["signature"][0]
    rows, cols = (size if isinstance(size, int) else 224 for size in declared["shape"][-2:])
    prepare = {
        "program": PREPARE,
        "inputs": {"rows": nearest(height, rows), "cols": nearest(width, cols)},
        "outputs": ["small", "x"],
    }
    daemon.send("POST", "/v1/run", prepare | {"store": {"outputs/*": "*"}})

    best = daemon.run(CLASSIFY.format(input=declared["name"]))["best"]
    label = best if args.label is None else args.label
    daemon.create({"heat": f'zeros([{rows}, {cols}], dtype="float32")'})
    explain = {"program": EXPLAIN.format(input=declared["name"]), "inputs": {"label": label}}
    for seed in range(args.samples):
        daemon.send("POST", "/v1/run", explain | {"seed": seed, "store": {"outputs/total": "heat"}})
    write_png(args.picture, daemon.run(PAINT)["picture"])
    print(f"the likeliest class is {best}; {args.picture} explains class {label}")


if __name__ == "__main__":
    main()
