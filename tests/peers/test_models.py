"""Whole networks, from both of PyTorch's exporters: values, gradients and fine-tuning."""

import copy
import struct
import subprocess
import sys
import zlib
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from harness import ROOT, from_safetensors
from torch.nn.functional import cross_entropy

from tests.bench.networks import Bert, ResNet18, export, scrambled, weights_in

CLASSES, WORDS, WIDTH, LENGTH = 5, 50, 16, 9


def images(rng, batch):
    return {"image": rng.normal(size=(batch, 3, 40, 36)).astype("float32")}


def texts(rng, batch):
    """The last text is shorter than the others, and padded."""
    ids = rng.integers(WORDS, size=(batch, LENGTH))
    mask = 0 * ids + 1
    mask[-1, 6:] = 0
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}


# Each has its network, its inputs, and the exporter's options. Before opset 17 there is no
# LayerNormalization, and before 20 no Gelu. PyTorch's gradients can be compared only for weights
# that reach the file as they are, so batch norms are not folded.
CASES = {
    "resnet": (lambda: ResNet18(8, CLASSES), images, {"do_constant_folding": False}),
    "resnet-dynamo": (lambda: ResNet18(8, CLASSES), images, {"optimize": False}),
    "bert": (lambda: Bert(WORDS, WIDTH, 2, 2), texts, {"opset_version": 14}),
    "bert-dynamo": (lambda: Bert(WORDS, WIDTH, 2, 2), texts, {"opset_version": 18}),
}


@dataclass
class Model:
    network: torch.nn.Module
    draw: object
    file: bytes
    weights: dict


def tensors(arrays):
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


@pytest.fixture(scope="module", params=CASES)
def exported(request):
    make, draw, options = CASES[request.param]
    network, sample = scrambled(make()), tensors(draw(np.random.default_rng(0), 2))
    file = export(network, sample, "dynamo" in request.param, **options)
    weights = weights_in(file, network)
    assert list(weights) == [name for name, _ in network.named_parameters()]
    return Model(network, draw, file, weights)


@pytest.fixture
def model(api, exported):
    api.put("/v1/graphs/net?format=onnx&overwrite=true", exported.file).ok()
    return exported


def assert_close(found, wanted, scale=None):
    scale = scale or wanted.abs().max().item()
    torch.testing.assert_close(torch.tensor(found), wanted, rtol=0, atol=1e-4 * scale)


def called(inputs):
    return f'call("net", {", ".join(f"{name}={name}" for name in inputs)})'


@pytest.mark.parametrize("batch", [1, 3])
def test_values_and_gradients_are_pytorchs(api, model, rng, batch):
    inputs = model.draw(rng, batch)
    given = {
        name: it.requires_grad_(it.is_floating_point()) for name, it in tensors(inputs).items()
    }
    out = model.network(**given)
    floats = {name: it for name, it in given.items() if it.requires_grad}
    by = floats | dict(model.network.named_parameters())
    cotangent = rng.normal(size=out.shape).astype("float32")
    wanted = torch.autograd.grad(out, list(by.values()), torch.from_numpy(cotangent))

    body = {"inputs": inputs, "cotangents": {"out": cotangent}, "wrt": [*floats, "net.*"]}
    found = from_safetensors(api.post("/v1/graphs/net/vjp?format=safetensors", body).ok().body)
    assert_close(found["outputs/out"], out.detach())
    for name, grad in zip(by, wanted, strict=True):
        there, transposed = model.weights.get(name, (None, False))
        ours = found[f"grads/net.{there}" if there else f"grads/{name}"]
        # A bias on the keys changes no weight, so its gradient is rounding alone.
        assert_close(ours.T if transposed else ours, grad, 1 if "key.bias" in name else None)


def test_fine_tuning_follows_pytorch(api, model, rng):
    inputs, labels = model.draw(rng, 4), rng.integers(CLASSES, size=4)
    network = copy.deepcopy(model.network)
    optimizer, losses = torch.optim.SGD(network.parameters(), lr=1e-3), []
    for _ in range(4):
        optimizer.zero_grad()
        loss = cross_entropy(network(**tensors(inputs)).flatten(1), torch.from_numpy(labels))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < 0.995 * losses[0]

    body = {
        "program": f"cross_entropy(flatten({called(inputs)}, 1), labels)",
        "inputs": inputs | {"labels": labels},
        "wrt": ["net.*"],
        "optimizer": {"name": "sgd", "lr": 1e-3},
        "steps": 4,
    }
    assert api.post("/v1/train", body).ok().json()["losses"] == pytest.approx(losses, rel=1e-3)
    for name, parameter in network.named_parameters():
        there, transposed = model.weights[name]
        stored = api.load(f"net.{there}")
        assert_close(stored.T if transposed else stored, parameter.detach())


def test_folded_batch_norms_give_the_same_values(api, rng):
    network, inputs = scrambled(ResNet18(8, CLASSES)), images(rng, 3)
    api.put("/v1/graphs/net?overwrite=true", export(network, tensors(inputs), False)).ok()
    assert_close(api.run(called(inputs), **inputs), network(**tensors(inputs)).detach())


def test_the_fused_kernels_run_where_they_should(api, model, rng):
    inputs = model.draw(rng, 3)
    steps = api.steps("grad", f"sum(sin({called(inputs)}))", inputs=inputs, wrt=["net.*"])
    ops = [op for step in steps for op in step.split("+")]
    wanted = {"attention": 2, "attention_back": 2, "gelu": 2, "gelu_slope": 2}
    wanted |= {"norm": 5, "norm_back": 5}
    found = {op: ops.count(op) for op in [*wanted, "softmax", "erf"] if op in ops}
    assert found == (wanted if isinstance(model.network, Bert) else {})


class Corner(torch.nn.Module):
    """Class 1 is the brightness of the top left corner, and class 0 that of the rest."""

    def forward(self, image):
        corner = image[:, :, :4, :6].sum((1, 2, 3))
        return torch.stack([image.sum((1, 2, 3)) - corner, corner], 1)


def test_the_saliency_example_finds_what_a_classifier_looks_at(api, tmp_path):
    model, image, picture = (tmp_path / name for name in ("m.onnx", "in.ppm", "out.png"))
    model.write_bytes(export(Corner(), {"image": torch.zeros(1, 3, 12, 16)}, False))
    photo = np.zeros((24, 32, 3), "uint8")
    photo[:8, :12] = 250, 200, 150
    image.write_bytes(b"P6\n# a comment\n32 24\n255\n" + photo.tobytes())
    command = [sys.executable, "-B", ROOT / "client/examples/saliency.py", model, image, picture]
    flags = ["--url", f"http://127.0.0.1:{api.port}", "--samples", "2"]
    assert b"class is 1" in subprocess.check_output([*command, *flags])
    png = picture.read_bytes()
    assert struct.unpack_from(">II", png, 16) == (32, 12)
    rows = np.frombuffer(zlib.decompressobj().decompress(png[png.index(b"IDAT") + 4 :]), "uint8")
    shown, heat = np.hsplit(rows.reshape(12, -1)[:, 1:].reshape(12, 32, 3), 2)
    np.testing.assert_array_equal(shown, photo[::2, ::2])
    np.testing.assert_array_equal(heat.any(-1), shown.any(-1))
