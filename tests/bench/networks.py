"""ResNet-18 and a BERT encoder in PyTorch, and their way to ONNX. The tests use them too.

Parameters are named as in torchvision and in Hugging Face's BERT, so published weights load.
"""

import math
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int, filters: int) -> None:
        super().__init__()
        stride = filters // channels
        self.conv1 = nn.Conv2d(channels, filters, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(filters, filters, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(filters), nn.BatchNorm2d(filters)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(channels, filters, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(filters))

    def forward(self, x: Tensor) -> Tensor:
        inner = self.bn1(self.conv1(x)).relu_()
        return (self.bn2(self.conv2(inner)) + self.downsample(x)).relu_()


class ResNet18(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int = 64, classes: int = 1000) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, width, 7, 2, 3, bias=False), nn.BatchNorm2d(width)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Block(max(n // 2, width), n), Block(n, n))
            for n in (width, 2 * width, 4 * width, 8 * width)
        )
        self.fc = nn.Linear(8 * width, classes)

    def forward(self, image: Tensor) -> Tensor:
        x = functional.max_pool2d(self.bn1(self.conv1(image)).relu_(), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(functional.adaptive_avg_pool2d(x, 1).flatten(1))


def group(**members: nn.Module) -> nn.ModuleDict:
    return nn.ModuleDict(members)


def projection(inputs: int, width: int) -> nn.ModuleDict:
    return group(dense=nn.Linear(inputs, width), LayerNorm=nn.LayerNorm(width, 1e-12))


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        own = group(**{name: nn.Linear(width, width) for name in ("query", "key", "value")})
        self.attention = nn.ModuleDict({"self": own, "output": projection(width, width)})
        self.intermediate = group(dense=nn.Linear(width, 4 * width))
        self.output = projection(4 * width, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = (
            linear(x).view(x.shape[0], x.shape[1], self.heads, -1).transpose(1, 2)
            for linear in self.attention.self.values()
        )
        mixed = functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
        x = self.attention.output.LayerNorm(x + self.attention.output.dense(mixed))
        hidden = functional.gelu(self.intermediate.dense(x))
        return self.output.LayerNorm(x + self.output.dense(hidden))


class Bert(nn.Module):  # type: ignore[misc]
    """The sizes default to those of all-MiniLM-L6-v2."""

    def __init__(self, words: int = 30522, width: int = 384, heads: int = 12, layers: int = 6):
        super().__init__()
        self.embeddings = group(
            word_embeddings=nn.Embedding(words, width),
            position_embeddings=nn.Embedding(512, width),
            token_type_embeddings=nn.Embedding(2, width),
            LayerNorm=nn.LayerNorm(width, 1e-12),
        )
        self.encoder = group(layer=nn.ModuleList(Layer(width, heads) for _ in range(layers)))

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        tables = self.embeddings
        x = tables.word_embeddings(input_ids) + tables.token_type_embeddings(token_type_ids)
        # With no batch in it, an exporter would fold this lookup into a new weight.
        positions = torch.arange(input_ids.shape[1]).expand_as(input_ids)
        x = tables.LayerNorm(x + tables.position_embeddings(positions))
        for layer in self.encoder.layer:
            x = layer(x, attention_mask[:, None, None, :].bool())
        return x


def scrambled(network: nn.Module) -> Any:
    """Frozen for inference, with no two parameters alike, since exporters merge those that are."""
    random = torch.Generator().manual_seed(0)
    for name, tensor in network.state_dict().items():
        if tensor.ndim > 1:
            tensor.normal_(0, math.sqrt(1 / tensor[0].numel()), generator=random)
        elif tensor.ndim == 1:
            tensor.normal_(int(name.endswith(("weight", "_var"))), 0.1, generator=random)
    return network.eval()


def export(network: nn.Module, inputs: dict[str, Tensor], dynamo: bool, **options: Any) -> bytes:
    """With a dynamic batch."""
    if dynamo:
        options["dynamic_shapes"] = [{0: "batch"}] * len(inputs)
    else:
        options["dynamic_axes"] = {name: {0: "batch"} for name in [*inputs, "out"]}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "model.onnx")
        names = {"input_names": list(inputs), "output_names": ["out"]}
        options |= {"dynamo": dynamo, "external_data": False, "verbose": False}
        torch.onnx.export(network, tuple(inputs.values()), path, **names, **options)
        return path.read_bytes()


def weights_in(model: bytes, network: nn.Module) -> dict[str, tuple[str, bool]]:
    """For each parameter that the model holds: its name there, and whether it is transposed.

    Exporters rename what they transpose, so parameters are found by their values.
    """
    held = {it.raw_data: it.name for it in onnx.load_from_string(model).graph.initializer}
    found = {}
    for name, parameter in network.named_parameters():
        values = parameter.detach().numpy()
        for transposed in (True, False):
            if there := held.get(
                np.ascontiguousarray(values.T if transposed else values).tobytes()
            ):
                found[name] = (there, transposed)
    return found
