"""HTTP: kept-alive connections, credentials, retries, and failures as exceptions."""

from __future__ import annotations

import json
import os
import queue
import random
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import urllib3

from . import errors
from ._wire import Body

_CONNECT_SECONDS = 10.0
_KEPT_CONNECTIONS = 16
_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 5.0
_KEY = "Idempotency-Key"
_NOT_SENT = (urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.NewConnectionError)
_NOT_ANSWERED = (urllib3.exceptions.ReadTimeoutError, urllib3.exceptions.ProtocolError)


class Reply(NamedTuple):
    status: int
    is_json: bool
    data: bytes

    def json(self) -> Any:
        return json.loads(self.data)


class _Setback(NamedTuple):
    """A failure after which another attempt may fare better."""

    error: errors.Error
    may_have_run: bool
    retry_after: int = 0


class _IdleConnections(queue.LifoQueue[Any]):
    """Takes no lock. Ctrl-C can leave a queue's held, and every later request waiting for it."""

    def get(self, block: bool = False, timeout: float | None = None) -> Any:
        try:
            return self.queue.pop()
        except IndexError:
            raise queue.Empty from None

    def put(self, item: Any, block: bool = False, timeout: float | None = None) -> None:
        if self.qsize() >= self.maxsize:
            raise queue.Full
        self.queue.append(item)

    def qsize(self) -> int:
        return len(self.queue)


class _Pool(urllib3.HTTPConnectionPool):
    QueueCls = _IdleConnections


class _TlsPool(urllib3.HTTPSConnectionPool):
    QueueCls = _IdleConnections


def route(collection: str, name: str) -> str:
    return f"/v1/{collection}/{quote(name, safe='')}"


def run_once() -> dict[str, str]:
    """The header with which a POST takes effect once, however often it is sent."""
    return {_KEY: uuid.uuid4().hex}


def _query(parameters: Mapping[str, object]) -> str:
    given = {
        key: str(value).lower() if isinstance(value, bool) else value
        for key, value in parameters.items()
        if value is not None
    }
    return f"?{urlencode(given)}" if given else ""


class Transport:
    """Threads may share one."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        ca_file: str | os.PathLike[str] | None,
        timeout: float | None,
        retries: int,
    ) -> None:
        address = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
        if address.auth:
            raise ValueError("the URL has a user or a password; give a token instead")
        if address.scheme not in ("http", "https") or not address.host or address.query:
            raise ValueError(f"{url!r} is not a URL such as http://127.0.0.1:8470")
        self.url = address.url.rstrip("/")
        self.timeout = timeout
        self._root = (address.path or "").rstrip("/")
        # http.client writes headers as Latin-1, and the daemon reads them as UTF-8.
        self._headers = {key: text.encode().decode("latin-1") for key, text in headers.items()}
        self._retries = retries
        settings: dict[str, Any] = {
            "maxsize": _KEPT_CONNECTIONS,
            "timeout": urllib3.Timeout(connect=timeout or _CONNECT_SECONDS, read=timeout),
        }
        trusted = None if ca_file is None else os.fspath(ca_file)
        self._pool: urllib3.HTTPConnectionPool = (
            _TlsPool(address.host, address.port or 443, ca_certs=trusted, **settings)
            if address.scheme == "https"
            else _Pool(address.host, address.port or 80, **settings)
        )

    def close(self) -> None:
        self._pool.close()

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: Body | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        repeatable: bool = True,
    ) -> Reply:
        """One that is not `repeatable` is sent again only if it is known to have had no effect."""
        typed = {"Content-Type": body.media_type} if body and body.media_type else {}
        target = self._root + path + _query(query or {})
        sent = {**self._headers, **typed, **(headers or {})}
        return self._persist(
            lambda: self._attempt(method, target, body, sent),
            lambda since: repeatable and (_KEY not in sent or self._has_run_since(since)),
        )

    def _persist(
        self, attempt: Callable[[], Reply | _Setback], may_repeat: Callable[[float], bool]
    ) -> Reply:
        """`may_repeat` is asked with the time of the first attempt that may have taken effect."""
        doubt: tuple[errors.Error, float] | None = None
        pause, left = _FIRST_PAUSE_SECONDS, self._retries
        while True:
            began = time.monotonic()
            outcome = attempt()
            if isinstance(outcome, Reply):
                return outcome
            if outcome.may_have_run and not doubt:
                doubt = outcome.error, began
            if left <= 0:  # a later refusal must not pass for proof that nothing was done
                raise doubt[0] if doubt else outcome.error
            time.sleep(outcome.retry_after + pause * random.uniform(0.5, 1))
            if doubt and not may_repeat(doubt[1]):
                raise doubt[0]
            pause, left = min(2 * pause, _LONGEST_PAUSE_SECONDS), left - 1

    def _has_run_since(self, then: float) -> bool:
        """Whether the daemon is the one that ran then. A restarted one has forgotten the keys."""
        try:
            uptime: float = self.request("GET", "/v1/status").json()["uptime_seconds"]
        except (errors.Error, ValueError, LookupError, TypeError):
            return False
        return uptime > time.monotonic() - then

    def _attempt(
        self, method: str, target: str, body: Body | None, headers: Mapping[str, str]
    ) -> Reply | _Setback:
        try:
            response = self._pool.urlopen(
                method, target, body.data if body else None, headers, retries=False, redirect=False
            )
        except urllib3.exceptions.HTTPError as cause:
            message = f"no reply from {self.url}: {cause.__cause__ or cause}"
            lost = errors.Unreachable(message, "unreachable")
            if not isinstance(cause, _NOT_SENT + _NOT_ANSWERED):
                raise lost from cause  # such as a certificate that is not trusted
            lost.__cause__ = cause
            return _Setback(lost, may_have_run=isinstance(cause, _NOT_ANSWERED))
        media_type = response.headers.get("Content-Type", "")
        reply = Reply(response.status, media_type.startswith("application/json"), response.data)
        if reply.status < 300 and not media_type.startswith("text/html"):
            return reply
        error = self._failure(reply)
        if reply.status != 503:
            raise error
        # A 503 that is not the daemon's is a proxy's, which may have passed the request on.
        wait = response.headers.get("Retry-After", "")
        is_proxys = isinstance(error, errors.BadReply)
        return _Setback(error, is_proxys, int(wait) if wait.isdecimal() else 0)

    def _failure(self, reply: Reply) -> errors.Error:
        try:
            error = reply.json()["error"]
            code = error["code"]
            return errors.for_code(code)(error["message"], code, error.get("at"), reply.status)
        except (ValueError, LookupError, TypeError):
            start = reply.data[:200].decode(errors="replace")
            message = f"{self.url} answered {reply.status}, and not as tensord does: {start!r}"
            return errors.BadReply(message, "bad_reply", status=reply.status)

    def listing(self, collection: str, prefix: str = "") -> Iterator[dict[str, Any]]:
        """Asks for each page once the one before it is used up."""
        query = {"prefix": prefix or None}
        while True:
            page = self.request("GET", f"/v1/{collection}", query).json()
            yield from page[collection]
            if page["next"] is None:
                return
            query["after"] = page["next"]
