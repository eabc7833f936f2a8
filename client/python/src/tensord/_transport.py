"""HTTP: kept-alive connections, credentials, retries, and failures as exceptions."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import urllib3

from . import errors
from ._wire import Body

_CONNECT_SECONDS = 10.0
_KEPT_CONNECTIONS = 16


class Reply(NamedTuple):
    status: int
    is_json: bool
    data: bytes

    def json(self) -> Any:
        return json.loads(self.data)


def route(collection: str, name: str) -> str:
    return f"/v1/{collection}/{quote(name, safe='')}"


def run_once() -> dict[str, str]:
    """The header with which a POST takes effect once, however often it is sent."""
    return {"Idempotency-Key": uuid.uuid4().hex}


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
        self._retry = urllib3.Retry(
            total=retries,
            other=0,  # such as a certificate that is not trusted
            allowed_methods=None,
            status_forcelist=[503],
            backoff_factor=0.2,
            raise_on_status=False,
        )
        self._pool = urllib3.connection_from_url(
            self.url,
            maxsize=_KEPT_CONNECTIONS,
            timeout=urllib3.Timeout(connect=timeout or _CONNECT_SECONDS, read=timeout),
            **({"ca_certs": ca_file} if address.scheme == "https" else {}),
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
        try:
            response = self._pool.urlopen(
                method,
                self._root + path + _query(query or {}),
                body=body.data if body else None,
                headers={**self._headers, **typed, **(headers or {})},
                retries=self._retry if repeatable else self._retry.new(read=0),
                redirect=False,
            )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", None) or error
            message = f"no reply from {self.url}: {cause.__cause__ or cause}"
            raise errors.Unreachable(message, "unreachable") from cause
        media_type = response.headers.get("Content-Type", "")
        reply = Reply(response.status, media_type.startswith("application/json"), response.data)
        if reply.status >= 300 or media_type.startswith("text/html"):
            raise self._failure(reply)
        return reply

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
