"""A remote graph as a differentiable PyTorch function. Only this module imports torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ._graph import Graph, Names
from ._pairing import TOTAL, Pairing, pair
from ._wire import Array, Tensor

__all__ = ["Function"]


def _to_array(tensor: torch.Tensor) -> Array:
    if tensor.dtype == torch.bfloat16:
        import ml_dtypes

        return np.asarray(_to_array(tensor.detach().view(torch.int16)).view(ml_dtypes.bfloat16))
    return np.asarray(tensor.numpy(force=True))


def _to_tensor(array: Array, device: torch.device) -> torch.Tensor:
    if array.dtype.name == "bfloat16":
        return _to_tensor(array.view(np.int16), device).view(torch.bfloat16)
    return torch.from_numpy(array).to(device)


@dataclass(frozen=True)
class _Call:
    """One use of a function: what its forward and backward requests have in common."""

    pairing: Pairing
    arguments: Sequence[str]
    inputs: Mapping[str, Tensor]
    options: Mapping[str, Any]

    @property
    def names(self) -> list[str]:
        return [*self.arguments, *self.pairing.cotangents]

    def keys(self, tensors: Sequence[torch.Tensor], outputs: Sequence[str] = ()) -> dict[str, Any]:
        """`tensors` are the arguments, and then the cotangents if there are any yet."""
        given = dict(zip(self.names, map(_to_array, tensors), strict=False))
        return {**self.options, "inputs": {**self.inputs, **given}, "outputs": outputs}

    def picked(self, flags: Sequence[bool]) -> list[str]:
        return [name for name, flag in zip(self.names, flags, strict=False) if flag]

    def spread(self, arrays: Mapping[str, Array], like: Sequence[torch.Tensor]) -> list[Any]:
        """A gradient or None for each tensor. A signature may have converted its dtype."""
        return [
            _to_tensor(arrays[name], x.device).to(x.dtype) if name in arrays else None
            for name, x in zip(self.names, like, strict=False)
        ]


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *arguments: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.call = call
        ctx.save_for_backward(*arguments)
        graph, names, _ = call.pairing
        arrays = graph.run(**call.keys(arguments, names)).outputs
        outputs = tuple(_to_tensor(arrays[name], arguments[0].device) for name in names)
        ctx.mark_non_differentiable(*(y for y in outputs if not y.is_floating_point()))
        return outputs

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        wanted = ctx.needs_input_grad[1:]
        wrt = ctx.call.picked(wanted)
        grads = iter(_Backward.apply(ctx.call, wrt, *ctx.saved_tensors, *cotangents))
        return None, *(next(grads) if flag else None for flag in wanted)


class _Backward(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, call: _Call, wrt: list[str], *tensors: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        ctx.call, ctx.wrt = call, wrt
        ctx.save_for_backward(*tensors)
        grads = call.pairing.graph.grad(wrt, of=TOTAL, **call.keys(tensors)).grads
        return tuple(grad for grad in call.spread(grads, tensors) if grad is not None)

    @staticmethod
    def backward(ctx: Any, *directions: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        call, tensors = ctx.call, ctx.saved_tensors
        return (
            None,
            None,
            *_Second.apply(call, ctx.wrt, ctx.needs_input_grad[2:], *tensors, *directions),
        )


class _Second(torch.autograd.Function):
    """A function of its own, so that a third derivative is an error and never a silent zero."""

    @staticmethod
    def forward(
        ctx: Any, call: _Call, along: list[str], wanted: Sequence[bool], *rest: torch.Tensor
    ) -> tuple[torch.Tensor | None, ...]:
        tensors, directions = rest[: len(wanted)], rest[len(wanted) :]
        tangents = dict(zip(along, map(_to_array, directions), strict=True))
        keys = call.keys(tensors)
        product = call.pairing.graph.hvp(tangents, of=TOTAL, wrt=call.picked(wanted), **keys).hvp
        return tuple(call.spread(product, tensors))

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> None:
        raise NotImplementedError(
            "a remote function has two derivatives; use grad() in its program"
        )


class Function:
    """A graph as a function of the free names in `arguments`, twice differentiable.

    >>> layer = Function(client.program("tanh(x @ W)"), ["x", "W"])
    >>> layer(x, W).sum().backward()

    A call gives a tensor, or a tuple if there are several `outputs`. Other free names come from
    `inputs` or from the store, and must not change between a call and its backward pass.
    """

    def __init__(
        self,
        graph: Graph,
        arguments: Names,
        *,
        outputs: Names | None = None,
        inputs: Mapping[str, Tensor] | None = None,
        **options: Any,
    ) -> None:
        self.arguments = [arguments] if isinstance(arguments, str) else list(arguments)
        if not self.arguments:
            raise ValueError("a function needs at least one argument")
        self._graph, self._inputs, self._options = graph, inputs or {}, options
        self._outputs = {} if outputs is None else {"outputs": outputs}
        self._pairing: Pairing | None = None

    def __call__(self, *arguments: torch.Tensor) -> Any:
        if len(arguments) != len(self.arguments):
            raise TypeError(
                f"the function takes {self.arguments}, but got {len(arguments)} tensors"
            )
        self._pairing = self._pairing or self._pair(arguments)
        # The backward pass computes the values again, so it must draw the same random numbers.
        options = {"seed": int(torch.randint(2**62, (), device="cpu")), **self._options}
        call = _Call(self._pairing, self.arguments, self._inputs, options)
        outputs = _Forward.apply(call, *arguments)
        return outputs[0] if len(outputs) == 1 else outputs

    def _pair(self, arguments: Sequence[torch.Tensor]) -> Pairing:
        """The daemon names the outputs, and finds any fault in the graph as it was written."""
        inputs = {
            **self._inputs,
            **dict(zip(self.arguments, map(_to_array, arguments), strict=True)),
        }
        keys: dict[str, Any] = {"inputs": inputs, **self._outputs}
        return pair(self._graph, list(inputs), list(self._graph.shapes(**keys)))
