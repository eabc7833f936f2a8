"""A proxy in front of a test's daemon, which notes each request and can spoil the next few."""

import http.server
import threading
import time
from collections import namedtuple

from harness import Client

LOSE_REPLY = "the daemon does the work, and the connection closes"
CUT_REPLY = "the daemon does the work, and half of its reply comes"
BUSY = b'{"error": {"code": "overloaded", "message": "the queue is full"}}'

Request = namedtuple("Request", "method path headers time")


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        relay, fault = self.server, None
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path not in relay.unwatched:
            relay.requests.append(Request(self.command, self.path, self.headers, time.monotonic()))
            fault = relay.faults.pop(0) if relay.faults else None
        if isinstance(fault, tuple):
            return self.answer(*fault)
        with Client(relay.daemon_port) as daemon:
            path = self.path.removeprefix("/behind/a/proxy")
            reply = daemon.request(self.command, path, body or None, dict(self.headers))
        relay.received += len(reply.body)
        if callable(fault):
            fault()
        elif fault != LOSE_REPLY:
            self.answer(reply.status, reply.headers, reply.body, cut=fault == CUT_REPLY)
        self.close_connection |= fault is not None

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = serve

    def answer(self, status, headers, body, cut=False):
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)


class Relay(http.server.ThreadingHTTPServer):
    """Each request takes the next of `faults`: None, LOSE_REPLY, CUT_REPLY, a function to call
    before the reply is lost, or a status, headers and a body to give in place of the daemon's.
    One for an `unwatched` path takes none, and is not noted. `received` is in bytes of bodies."""

    def __init__(self, daemon_port, unwatched=()):
        super().__init__(("127.0.0.1", 0), Handler)
        self.daemon_port, self.unwatched = daemon_port, unwatched
        self.requests, self.faults, self.received = [], [], 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
