"""The backend tests that ship in the `onnx` package: each is answered rightly, or refused."""

import json
import math
from collections import Counter
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from harness import to_json
from onnx import numpy_helper

DATA = Path(onnx.__file__).parent / "backend/test/data"
SUITES = ["node", "pytorch-converted", "pytorch-operator"]
# Their expected outputs are one draw from NumPy's generator, so only their types are compared.
RANDOM = "test_bernoulli"
# Release 1.24 of onnx corrects their expected outputs. Here onnxruntime supplies those.
CORRECTED = {f"test_resize_downsample_scales_{mode}_align_corners" for mode in ["linear", "cubic"]}


class Refused(Exception):
    pass


def answer(reply):
    if reply.status == 422 and reply.json()["error"]["code"] == "unsupported":
        raise Refused(reply.json()["error"]["message"])
    return reply.ok().json()


def read_tensors(folder, kind):
    paths = [folder / f"{kind}_{i}.pb" for i in range(len(list(folder.glob(f"{kind}_*.pb"))))]
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def as_tensor(array):
    """JSON has no bare NaN."""
    tensor = to_json(array)
    tensor["data"] = [x if math.isfinite(x) else json.dumps(x) for x in tensor["data"]]
    return tensor


def check_output(found, expected, name):
    assert (found["dtype"], tuple(found["shape"])) == (expected.dtype.name, expected.shape)
    if name.startswith(RANDOM):
        return
    if expected.dtype.kind in "biu":
        assert np.ravel(found["data"]).tolist() == expected.ravel().tolist()
        return
    # The suite's tolerances, widened to two roundings of a half, which it computes step by step.
    rtol = max(1e-3, 2 * float(ml_dtypes.finfo(expected.dtype).eps))
    values = np.array(found["data"], dtype=object).astype(np.float64).ravel()
    np.testing.assert_allclose(values, expected.astype(np.float64).ravel(), rtol, atol=1e-6)


def check_model(api, name, model, data_sets):
    graph = answer(api.put("/v1/graphs/m?format=onnx&overwrite=true", model))
    for inputs, outputs in data_sets:
        names = [entry["name"] for entry in graph["signature"]]
        if name in CORRECTED:
            feeds = dict(zip(names, inputs, strict=True))
            outputs = onnxruntime.InferenceSession(model).run(None, feeds)
        given = {name: as_tensor(x) for name, x in zip(names, inputs, strict=True)}
        found = answer(api.post("/v1/graphs/m/run", {"inputs": given}))["outputs"]
        for output, expected in zip(graph["outputs"], outputs, strict=True):
            check_output(found[output], expected, name)


def shipped_cases():
    for suite in SUITES:
        for folder in sorted((DATA / suite).iterdir()):
            data_sets = (
                (read_tensors(data, "input"), read_tensors(data, "output"))
                for data in sorted(folder.glob("test_data_set_*"))
            )
            yield folder.name, (folder / "model.onnx").read_bytes(), data_sets


def play(api, cases):
    passed, refusals, wrong = 0, Counter(), {}
    for name, model, data_sets in cases:
        try:
            check_model(api, name, model, data_sets)
            passed += 1
        except Refused as refusal:
            refusals[str(refusal)] += 1
        except AssertionError as error:
            wrong[name] = str(error)
    return passed, refusals, wrong


def test_the_backend_tests_pass_or_are_refused(api):
    passed, refusals, wrong = play(api, shipped_cases())
    print(f"{passed} pass, and {refusals.total()} are refused")
    assert not wrong
    assert all("not supported" in message for message in refusals)
    assert passed >= 1000
