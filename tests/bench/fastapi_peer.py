"""What a user would write in place of the daemon: FastAPI and orjson around jax.jit.

It takes the same requests. Its handlers are coroutines on raw bodies, which spares it FastAPI's
thread pool and validation.
"""

from typing import Any

import jax
import numpy as np
import orjson
from fastapi import FastAPI, Request, Response

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

app = FastAPI()
tensors: dict[str, Any] = {}


@jax.jit
@jax.value_and_grad
def rosenbrock(x: Any) -> Any:
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def reply(value: object) -> Response:
    text = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(text, media_type="application/json")


@app.post("/v1/graphs/rosenbrock/grad")
async def gradient(request: Request) -> Response:
    value, slope = rosenbrock(np.array(orjson.loads(await request.body())["inputs"]["x"]))
    outputs = {"out": {"data": float(value)}}
    return reply({"outputs": outputs, "grads": {"x": {"data": np.asarray(slope)}}})


@app.put("/v1/tensors/{name}")
async def upload(name: str, dtype: str, request: Request) -> Response:
    tensors[name] = jax.device_put(np.array(orjson.loads(await request.body()), dtype))
    return reply({"name": name})


@app.get("/v1/tensors/{name}")
async def download(name: str) -> Response:
    return reply({"name": name, "data": np.asarray(tensors[name])})
