"""What replies become."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._transport import Reply
from ._wire import Array, read_file

_GROUPS = ("outputs", "grads", "tangents", "hvp", "jacobian")


def _filled_fields(record: object) -> str:
    """A repr without the fields that are None or an empty dict."""
    filled = (
        f"{name}={value!r}"
        for name, value in vars(record).items()
        if value is not None and not (isinstance(value, dict) and not value)
    )
    return f"{type(record).__name__}({', '.join(filled)})"


@dataclass(frozen=True)
class TensorType:
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Description:
    """A stored tensor. `expires` is in seconds since 1970."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    version: int
    bytes: int
    expires: float | None = None
    columns: list[str] | None = None  # after the upload of a CSV file: those that were read
    skipped: list[dict[str, Any]] | None = None  # and what was left out

    def __repr__(self) -> str:
        return _filled_fields(self)


def read_description(fields: Mapping[str, Any]) -> Description:
    known = {key: fields[key] for key in Description.__annotations__ if key in fields}
    known["shape"] = tuple(known["shape"])
    return Description(**known)


@dataclass(eq=False, repr=False)
class Result:
    """A verb's arrays, by name. What `store` kept in the daemon is in `stored` instead, by path.

    Brackets take a path such as `"grads/W"`, an output's name, or a name that only one group has.
    """

    outputs: dict[str, Array] = field(default_factory=dict)
    grads: dict[str, Array] = field(default_factory=dict)
    tangents: dict[str, Array] = field(default_factory=dict)
    hvp: dict[str, Array] = field(default_factory=dict)
    jacobian: dict[str, Array] = field(default_factory=dict)
    hessian: dict[str, dict[str, Array]] = field(default_factory=dict)
    stored: dict[str, Description] = field(default_factory=dict)
    profile: dict[str, Any] | None = None

    @property
    def value(self) -> Array:
        """The only output."""
        if len(self.outputs) != 1:
            raise ValueError(f"there is not one output, but {list(self.outputs)}")
        return next(iter(self.outputs.values()))

    def __getitem__(self, name: str) -> Array:
        arrays = self._by_path()
        for path in (f"outputs/{name}", name):
            if path in arrays:
                return arrays[path]
        found = [f"{group}/{name}" for group in _GROUPS if name in getattr(self, group)]
        if len(found) == 1:
            return arrays[found[0]]
        if found:
            raise KeyError(f"{name!r} could be any of {found}")
        kept = f", and `stored` has {list(self.stored)}" if self.stored else ""
        raise KeyError(f"{name!r} is not among {list(arrays)}{kept}")

    __iter__ = None  # or Python would try the names 0, 1, 2 and so on

    def _by_path(self) -> dict[str, Array]:
        groups = {group: getattr(self, group) for group in _GROUPS}
        groups |= {f"hessian/{name}": row for name, row in self.hessian.items()}
        return {f"{group}/{name}": x for group, xs in groups.items() for name, x in xs.items()}

    def __repr__(self) -> str:
        return _filled_fields(self)


@dataclass(eq=False, repr=False, kw_only=True)
class Training(Result):
    """What `train` did. `tensors` describes all that it stored, by name."""

    steps: int
    losses: Array
    grad_norm: float
    converged: bool
    tensors: dict[str, Description]


def _stored(reply: Mapping[str, Any]) -> Iterator[tuple[str, Description]]:
    groups = {group: reply.get(group, {}) for group in _GROUPS}
    groups |= {f"hessian/{name}": row for name, row in reply.get("hessian", {}).items()}
    for group, members in groups.items():
        for name, fields in members.items():
            if "version" in fields:
                yield f"{group}/{name}", read_description(fields)


def _result_fields(arrays: Mapping[str, Array], reply: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {group: {} for group in (*_GROUPS, "hessian")}
    for path, array in arrays.items():
        group, _, name = path.partition("/")
        if group in _GROUPS:
            fields[group][name] = array
    if any(path.startswith("hessian/") for path in arrays):
        # A name may hold a slash, so a block's path cannot be split. Each name has a gradient.
        names = list(reply.get("grads", fields["grads"]))
        for a in names:
            paths = {b: f"hessian/{a}/{b}" for b in names}
            fields["hessian"][a] = {b: arrays[path] for b, path in paths.items() if path in arrays}
    return fields | {"stored": dict(_stored(reply)), "profile": reply.get("profile")}


def read_result(reply: Reply) -> Result:
    return Result(**_result_fields(*read_file(reply.data)))


def read_training(reply: Reply) -> Training:
    arrays, rest = read_file(reply.data)
    return Training(
        **_result_fields(arrays, rest),
        steps=rest["steps"],
        losses=arrays["losses"],
        grad_norm=float(rest["grad_norm"]),
        converged=rest["converged"],
        tensors={fields["name"]: read_description(fields) for fields in rest["tensors"]},
    )


def read_types(reply: Reply) -> dict[str, TensorType]:
    outputs = reply.json()["outputs"]
    return {name: TensorType(x["dtype"], tuple(x["shape"])) for name, x in outputs.items()}


def read_array(reply: Reply) -> Array:
    (array,) = read_file(reply.data)[0].values()
    return array


def read_op(reply: Reply) -> Array | Description:
    return read_description(reply.json()) if reply.is_json else read_array(reply)
