"""Whole models, which the daemon and onnxruntime read from one ONNX file."""

from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench.row import Array, Model, Row, Shape, show
from tests.bench.side import Side

DOWNLOADS = Path("build/peers/models")


def download(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file, cache_dir=DOWNLOADS))


def read_model(file: bytes, network: Any) -> Model:
    from tests.bench.networks import weights_in

    return Model(file, network, weights_in(file, network))


@cache
def minilm() -> Model:
    from safetensors.torch import load_file

    from tests.bench.networks import Bert

    network = Bert().eval()
    weights = load_file(download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return read_model(download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx").read_bytes(), network)


@cache
def resnet18(folded: bool) -> Model:
    """The exporter folds batch norm into the convolutions, unless it is told not to."""
    import torch

    from tests.bench.networks import ResNet18, export, scrambled

    network, image = scrambled(ResNet18()), torch.zeros(1, 3, 224, 224)
    file = export(network, {"image": image}, dynamo=False, do_constant_folding=folded)
    return read_model(file, network)


@dataclass(frozen=True)
class Workload:
    name: str
    inputs: dict[str, Shape]
    labels: dict[str, int]
    flops: float

    def row(self, model: Any, gradient: bool) -> Row:
        call = f'call("model", {", ".join(f"{name}={name}" for name in self.inputs)})'
        title = f"{self.name}, {show(next(iter(self.inputs.values())))}"
        return Row(
            title=f"Gradient of {title}" if gradient else title,
            goal=1.3 if gradient else 1,
            inputs=self.inputs,
            program=f"mean(sin({call}))" if gradient else call,
            torch=lambda torch, out: torch.sin(out).mean() if gradient else out,
            jax=None,
            wrt=("model.*",) if gradient else (),
            flops=self.flops * (3 if gradient else 1),
            labels=self.labels,
            model=model,
        )


def images(batch: int, gradient: bool = False) -> Row:
    work = Workload("ResNet-18", {"image": (batch, 3, 224, 224)}, {}, batch * 3.63e9)
    row = work.row(partial(resnet18, folded=not gradient), gradient)
    # Among millions of relus a few round to the other side of 0, in PyTorch too.
    return replace(row, tolerance=2e-3) if gradient else row


def texts(batch: int, length: int, gradient: bool = False) -> Row:
    labels = {"input_ids": 30522, "attention_mask": 2, "token_type_ids": 2}
    flops = batch * length * 6 * (24 * 384 + 4 * length) * 384
    work = Workload("all-MiniLM-L6-v2", dict.fromkeys(labels, (batch, length)), labels, flops)
    return work.row(minilm, gradient)


MODELS = {
    "resnet": images(1),
    "resnet-batch": images(8),
    "resnet-grad": images(8, gradient=True),
    "minilm": texts(1, 32),
    "minilm-batch": texts(8, 128),
    "minilm-grad": texts(8, 128, gradient=True),
}


class OnnxRuntime(Side):
    def load(self, row: Row) -> bool:
        if not row.model or row.wrt:
            return False
        import onnxruntime

        self.session = onnxruntime.InferenceSession(row.model().file)
        self.inputs = row.make_inputs()
        return True

    def change(self, value: int) -> None:
        next(iter(self.inputs.values())).flat[0] = value

    def call(self) -> None:
        self.kept = self.session.run(None, self.inputs)

    def fetch(self) -> list[Array]:
        return [np.asarray(self.kept[0])]
