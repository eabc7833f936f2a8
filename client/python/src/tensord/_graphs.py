"""The stored graphs, by name."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from . import errors
from ._graph import Source, StoredGraph, definition_of
from ._transport import Transport, route
from ._wire import Body, json_body


class Graphs(Mapping[str, StoredGraph]):
    """Assign a program or a definition to a name, and get back a graph to call."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def put(self, name: str, source: Source, **keys: Any) -> StoredGraph:
        """Checks and stores a graph. The keywords are `outputs`, `bind` and `signature`."""
        body = json_body(definition_of(source) | keys)
        self._transport.request("PUT", route("graphs", name), body=body)
        return StoredGraph(self._transport, name)

    def put_onnx(
        self, name: str, model: str | os.PathLike[str] | bytes, *, overwrite: bool = False
    ) -> StoredGraph:
        """Imports a model's file or bytes. Its weights are stored as `{name}.{initializer}`."""
        body = Body(model if isinstance(model, bytes) else Path(model).read_bytes(), None)
        query = {"format": "onnx", "overwrite": overwrite}
        self._transport.request("PUT", route("graphs", name), query, body, repeatable=overwrite)
        return StoredGraph(self._transport, name)

    def __getitem__(self, name: str) -> StoredGraph:
        self._transport.request("GET", route("graphs", name))
        return StoredGraph(self._transport, name)

    def __setitem__(self, name: str, source: Source) -> None:
        self.put(name, source)

    def __delitem__(self, name: str) -> None:
        self._transport.request("DELETE", route("graphs", name), repeatable=False)

    def __contains__(self, name: object) -> bool:
        try:
            return isinstance(name, str) and super().__contains__(name)
        except errors.BadRequest:  # no graph can have that name
            return False

    def __iter__(self) -> Iterator[str]:
        return (graph["name"] for graph in self._transport.listing("graphs"))

    def __len__(self) -> int:
        return sum(1 for _ in self)
