"""Checks that the C files given include only what their layer may see."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A file includes from its own layer and from those before it.
LAYERS = (
    "core/tensord.h",
    "core/base/",
    "core/tensor/",
    "core/kernel/",
    "core/graph/",
    "core/ops/",
    "core/autodiff/",
    "core/program/",
    "core/passes/",
    "core/exec/",
    "core/train/",
    "core/cuda/",
    "proto/text/",  # numbers, Unicode, base64 and paths
    "proto/body/",  # bytes on their way in and out, gzip, and tensors made of packed bytes
    "proto/json/",  # the parser, the writer, and tensors in JSON
    "proto/format/",  # the table of formats, and their readers and writers
    "proto/csv/",
    "proto/onnx/",
    "proto/native/",  # the bodies of the API's requests and replies
    "proto/models/",  # those of UM-Bridge and Open Inference
    "server/base/",  # the log, and small helpers
    "server/config/",  # flags, tokens, allowed origins, the certificate and the fixed limits
    "server/store/",  # tensors and graphs, in memory and on disk
    "server/ranks/",  # the other processes of a distributed run
    "server/request/",  # a request, its commit and its reply, and the scheduler of its steps
    "server/jobs/",  # replies that outlive their connections
    "server/report/",  # the metrics, and a request's line in the log
    "server/handlers/",  # the table of routes, and the steps of each
    "server/console/",  # what is served at /
    "server/openapi/",  # what is served at /openapi.json
    "server/router/",  # who may be served, and by which route
    "server/http/",  # sockets, TLS, connections and uploads
    "server/",  # the daemon's start and end
    "client/",
    "tests/",
)

# Libraries that only some places may use. Tests may use any.
CONFINED = {
    r"\w*intrin\.h|arm_neon\.h|simde/.*": ("core/kernel/simd/",),
    r"cu(da|blas|dnn)\w*\.h|nvrtc\.h": ("core/cuda/",),
    r"jansson\.h": ("proto/json/",),
    r"zip\.h|zlib\.h": ("proto/",),
    r"uv\.h": ("server/",),
    r"sqlite3\.h": ("server/store/catalogue",),
    r"mpi\.h": ("server/ranks/wire",),
    r"microhttpd\.h": ("server/http/",),
}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


def layer_of(path: str) -> int | None:
    return next((i for i, layer in enumerate(LAYERS) if path.startswith(layer)), None)


def project_fault(layer: int, header: str) -> str | None:
    header_layer = layer_of(header)
    if header_layer is None or ".." in header:
        return f'"{header}" is not written from the root, or is in no layer'
    if header_layer > layer:
        return f"{LAYERS[layer]} may not include from {LAYERS[header_layer]}, which comes after it"
    return None


def library_fault(path: str, header: str) -> str | None:
    for pattern, places in CONFINED.items():
        if re.fullmatch(pattern, header) and not path.startswith((*places, "tests/")):
            return f"<{header}> belongs in {' or '.join(places)}"
    return None


def faults_in(path: str) -> Iterator[str]:
    layer = layer_of(path)
    if layer is None:
        yield f"{path}: in no layer that {Path(__file__).name} lists"
        return
    for number, line in enumerate(Path(path).read_text(encoding="utf-8").splitlines(), 1):
        if match := INCLUDE.match(line):
            quote, header = match.groups()
            if path.endswith(".cuh") and quote == '"':  # NVRTC is given these by their bare names
                header = str(Path(path).parent / header)
            fault = project_fault(layer, header) if quote == '"' else library_fault(path, header)
            if fault:
                yield f"{path}:{number}: {fault}"


def main() -> None:
    faults = [fault for path in sys.argv[1:] for fault in faults_in(path)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
