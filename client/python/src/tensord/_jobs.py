"""Calls, and the jobs that run them in the background."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from . import errors
from ._progress import ProgressBar, on_terminal
from ._results import read_op, read_result, read_training, read_types
from ._transport import Reply, Transport, route, run_once
from ._wire import call_body

T = TypeVar("T")

_REDRAW_SECONDS = 0.2
_POLL_SECONDS = 20.0
_ACCEPTED = 202


@dataclass(frozen=True)
class JobStatus:
    """`state` is queued, running, done, failed or cancelled. `done` and `total` count steps."""

    id: str
    state: str
    verb: str | None
    op: str | None
    graph: str | None
    done: int
    total: int
    loss: float | None
    running_seconds: float


def read_status(job: Mapping[str, Any]) -> JobStatus:
    progress = job["progress"]
    return JobStatus(
        id=job["id"],
        state=job["state"],
        verb=job.get("verb"),
        op=job.get("op"),
        graph=job.get("graph"),
        done=progress["done"],
        total=progress["total"],
        loss=None if progress["loss"] is None else float(progress["loss"]),
        running_seconds=job["running_seconds"],
    )


def reader(verb: str | None) -> Callable[[Reply], Any]:
    """What reads a verb's reply. An op has no verb."""
    if verb is None:
        return read_op
    return {"train": read_training, "shapes": read_types}.get(verb, read_result)


class Job(Generic[T]):
    """A call that goes on in the daemon, with or without this process."""

    def __init__(self, transport: Transport, id: str, read: Callable[[Reply], T]) -> None:
        self.id = id
        self._transport, self._read, self._path = transport, read, route("jobs", id)

    def __repr__(self) -> str:
        return f"<tensord.Job {self.id}>"

    def status(self) -> JobStatus:
        return read_status(self._transport.request("GET", self._path).json())

    def cancel(self) -> JobStatus:
        """Returns once the job has stopped. One that got to its end first stays done."""
        return read_status(self._transport.request("DELETE", self._path).json())

    def result(self, timeout: float | None = None, *, progress: bool | None = None) -> T:
        """Waits, and returns or raises what the call itself would have.

        Ctrl-C cancels the job. After `timeout` seconds it goes on, and TimeoutError is raised.
        By default, `progress` is shown if standard error is a terminal.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        with contextlib.closing(ProgressBar()) as bar:
            try:
                shown = on_terminal() if progress is None else progress
                return self._read(self._wait(deadline, bar if shown else None))
            except KeyboardInterrupt:
                with contextlib.suppress(errors.Error):
                    self.cancel()
                raise

    def _wait(self, deadline: float, bar: ProgressBar | None) -> Reply:
        patience = (self._transport.timeout or math.inf) / 2
        interval = min(_REDRAW_SECONDS if bar else _POLL_SECONDS, patience)
        while True:
            wait = max(0.0, min(interval, deadline - time.monotonic()))
            reply = self._transport.request("GET", f"{self._path}/result", {"wait": f"{wait:.3f}"})
            if reply.status != _ACCEPTED:
                if bar and bar.shown:
                    _draw(bar, self.status())
                return reply
            status = read_status(reply.json())
            if bar:
                _draw(bar, status)
            if time.monotonic() >= deadline:
                raise TimeoutError(f"job {self.id} is still {status.state}")


def _draw(bar: ProgressBar, job: JobStatus) -> None:
    label = job.state if job.state == "queued" else job.verb or job.op or ""
    bar.show(label, job.done, job.total, job.running_seconds, job.loss)


@dataclass(frozen=True)
class Call:
    """An op or a verb that is ready to be sent."""

    transport: Transport
    path: str
    verb: str | None
    keys: Mapping[str, Any]

    def run(self) -> Any:
        # A key would keep the work going after Ctrl-C, and what stores nothing is safe without one.
        return reader(self.verb)(self._post(run_once() if self.keys.get("store") else {}))

    def submit(self) -> Job[Any]:
        accepted = self._post(run_once() | {"Prefer": "respond-async"})
        return Job(self.transport, accepted.json()["id"], reader(self.verb))

    def _post(self, headers: Mapping[str, str]) -> Reply:
        query = {"format": "json" if self.verb == "shapes" else "safetensors"}
        try:
            return self.transport.request("POST", self.path, query, call_body(self.keys), headers)
        except errors.BadRequest as error:
            key = error.at or ""
            stray = error.message.startswith(f'"{key}" is not a key')
            if not stray or isinstance(self.keys.get(key), Mapping):
                raise
            hint = f'a tensor goes in inputs={{"{key}": ...}}'
            message = f"{error.message} ({hint})"
            raise errors.BadRequest(message, error.code, error.at, error.status) from None
