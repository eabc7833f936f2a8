"""Extends a graph by the sum of its outputs times their cotangents.

That number's gradient is the vector-Jacobian product, and `hvp` differentiates it once more, by the
inputs and the cotangents alike.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ._graph import Graph, StoredGraph

TOTAL = "pairing total"

_TOKEN = re.compile(
    r"""(?P<blank>[ \t\r\ufeff]+ | \#.* | \\[ \t\r]*\n) | (?P<end>[;\n])
        | (?P<open>[(\[]) | (?P<close>[)\]])
        | `[^`]*` | "[^"]*" | '[^']*' | [\w.]+ | [<>=!]= | .""",
    re.VERBOSE,
)


class Pairing(NamedTuple):
    graph: Graph
    outputs: list[str]
    cotangents: list[str]  # free names, one for each output


def _name_last_statement(program: str) -> str:
    """A bare expression is `out`, and can be followed by more only if it says so."""
    statement: list[re.Match[str]] = []
    depth, ended = 0, False
    for token in _TOKEN.finditer(program):
        if token.lastgroup == "end":
            ended = ended or depth == 0
        elif token.lastgroup != "blank":
            if ended:
                statement, ended = [], False
            statement.append(token)
            depth += (token.lastgroup == "open") - (token.lastgroup == "close")
    if not statement or (len(statement) > 1 and statement[1][0] == "="):
        return program
    start = statement[0].start()
    return f"{program[:start]}out = {program[start:]}"


def _quoted(text: str) -> str:
    """A program's text has no escapes."""
    return f"'{text}'" if '"' in text else f'"{text}"'


def _calls(name: str, inputs: Sequence[str], outputs: Sequence[str], results: list[str]) -> str:
    arguments = "".join(f", `{x}`=`{x}`" for x in inputs)
    return "\n".join(
        f"`{result}` = call({_quoted(name)}{arguments}, output={_quoted(output)})"
        for result, output in zip(results, outputs, strict=True)
    )


def pair(graph: Graph, inputs: Sequence[str], outputs: Sequence[str]) -> Pairing:
    """`inputs` are the free names that calls will give."""
    if isinstance(graph, StoredGraph):
        results = [f"pairing output {i}" for i in range(len(outputs))]
        definition = {"program": _calls(graph.name, inputs, outputs, results)}
    else:
        results, definition = list(outputs), graph.definition()
        if "program" not in definition:
            raise ValueError("a graph of nodes must be stored first")
        definition["program"] = _name_last_statement(definition["program"])
    cotangents = [f"pairing cotangent {i}" for i in range(len(outputs))]
    terms = (f"sum(`{y}` * `{v}`)" for y, v in zip(results, cotangents, strict=True))
    definition["program"] += f"\n`{TOTAL}` = {' + '.join(terms)}"
    return Pairing(Graph(graph._transport, definition), results, cotangents)
