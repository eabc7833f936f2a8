"""The way in."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar, cast, overload

from ._graph import Graph, Source, definition_of
from ._graphs import Graphs
from ._jobs import Call, Job, JobStatus, read_status, reader
from ._results import Description
from ._store import Store
from ._transport import Transport, route
from ._wire import Array, Tensor

P = ParamSpec("P")
T = TypeVar("T")

_JOINS = {"concat", "concatenate", "stack"}


def _setting(given: str | None, variable: str) -> str:
    if not isinstance(given, str | None):
        raise TypeError(f"text is needed, as {variable} would hold, not {type(given).__name__}")
    return (os.environ.get(variable, "") if given is None else given).strip()


def _is_list_of_operands(op: str, first: object, attrs: dict[str, Any]) -> bool:
    """Whether an op's first argument holds its tensors, as in NumPy's concatenate([a, b])."""
    if not isinstance(first, list | tuple) or any(isinstance(x, int | float) for x in first):
        return False
    if op == "einsum":  # whose only operand may be a nested list
        return "," in str(attrs.get("equation"))
    return op in _JOINS


def _on_program(
    verb: Callable[Concatenate[Graph, P], T],
) -> Callable[Concatenate[Client, Source, P], T]:
    """A graph's verb as a client's, which takes the program first."""

    def method(self: Client, program: Source, /, *args: P.args, **keywords: P.kwargs) -> T:
        return verb(self.program(program), *args, **keywords)

    method.__name__, method.__doc__ = verb.__name__, verb.__doc__
    return method


class Client:
    """A connection to a daemon, which threads may share.

    The first four arguments default to TENSORD_URL, TENSORD_TOKEN, TENSORD_WORKSPACE and
    TENSORD_CA_FILE. `ca_file` holds the certificates to trust, in place of the system's.
    `timeout` is how many seconds each attempt waits for the daemon to say anything.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        workspace: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
        retries: int = 3,
    ) -> None:
        headers = {}
        if token := _setting(token, "TENSORD_TOKEN"):
            if not (token.isascii() and token.isprintable()):
                raise ValueError("a token is printable ASCII, on one line")
            headers["Authorization"] = f"Bearer {token}"
        if workspace := _setting(workspace, "TENSORD_WORKSPACE"):
            headers["Tensord-Workspace"] = workspace
        port = _setting(None, "TENSORD_PORT") or 8470
        url = _setting(url, "TENSORD_URL") or f"http://127.0.0.1:{port}"
        ca_file = ca_file or os.environ.get("TENSORD_CA_FILE") or None
        self._transport = Transport(url, headers, ca_file, timeout, retries)
        self.url = self._transport.url
        self.tensors = Store(self._transport)
        self.graphs = Graphs(self._transport)

    def __repr__(self) -> str:
        return f"<tensord.Client {self.url}>"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def status(self) -> dict[str, Any]:
        """The daemon's version, memory and limits."""
        return dict(self._transport.request("GET", "/v1/status").json())

    def program(self, source: Source, **keys: Any) -> Graph:
        """A graph that is not stored. The keywords are `outputs`, `bind` and `signature`."""
        return Graph(self._transport, definition_of(source) | keys)

    run = _on_program(Graph.run)
    shapes = _on_program(Graph.shapes)
    grad = _on_program(Graph.grad)
    vjp = _on_program(Graph.vjp)
    jvp = _on_program(Graph.jvp)
    hvp = _on_program(Graph.hvp)
    jacobian = _on_program(Graph.jacobian)
    hessian = _on_program(Graph.hessian)
    train = _on_program(Graph.train)

    def ops(self) -> dict[str, dict[str, Any]]:
        """Each op's inputs, attributes and description, by name."""
        return {op["name"]: op for op in self._transport.request("GET", "/v1/ops").json()["ops"]}

    @overload
    def op(self, name: str, /, *inputs: Tensor | None, store: None = None, **attrs: Any) -> Array:
        pass

    @overload
    def op(self, name: str, /, *inputs: Tensor | None, store: str, **attrs: Any) -> Description:
        pass

    def op(self, name: str, /, *inputs: Tensor | None, **keywords: Any) -> Any:
        """Computes one op. Keywords are its attributes, but for store, timeout_ms and training."""
        return self._op(name, inputs, keywords).run()

    def submit_op(self, name: str, /, *inputs: Tensor | None, **keywords: Any) -> Job[Any]:
        """Starts an op as a job, and returns at once."""
        return self._op(name, inputs, keywords).submit()

    def _op(self, name: str, inputs: tuple[Tensor | None, ...], attrs: dict[str, Any]) -> Call:
        keys = {key: attrs.pop(key, None) for key in ("store", "timeout_ms", "training")}
        if name == "einsum" and "equation" not in attrs and inputs:
            attrs["equation"], inputs = inputs[0], inputs[1:]
        if inputs and _is_list_of_operands(name, inputs[0], attrs):
            operands, *rest = inputs
            if len(rest) == 1 and isinstance(rest[0], int) and name in _JOINS:
                attrs = {"axis": rest.pop(), **attrs}
            if not rest:
                inputs = tuple(cast(Sequence[Tensor], operands))
        keys |= {"inputs": inputs, "attrs": attrs}
        return Call(self._transport, route("ops", name), None, keys)

    def jobs(self) -> list[JobStatus]:
        """The unfinished, then the finished, each newest first."""
        listed = self._transport.request("GET", "/v1/jobs").json()["jobs"]
        return [read_status(job) for job in listed]

    def job(self, id: str) -> Job[Any]:
        """A job that this package started, in any process."""
        status = read_status(self._transport.request("GET", route("jobs", id)).json())
        return Job(self._transport, id, reader(status.verb))
