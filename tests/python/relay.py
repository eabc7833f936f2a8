"""A proxy in front of a test's daemon, which notes each request and can spoil the next few."""

import http.server
import threading

from harness import Client

LOSE_REPLY = "the daemon does the work, and the connection closes"
BUSY = b'{"error": {"code": "overloaded", "message": "the queue is full"}}'


class Handler(http.server.BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, tuple):
            return self.answer(*fault)
        with Client(self.server.daemon_port) as daemon:
            path = self.path.removeprefix("/behind/a/proxy")
            reply = daemon.request(self.command, path, body, dict(self.headers))
        if callable(fault):
            fault()
        elif fault != LOSE_REPLY:
            self.answer(reply.status, reply.headers, reply.body)

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = serve

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Relay(http.server.HTTPServer):
    """Each of `faults` is LOSE_REPLY, a function to call before the reply is lost, or a status,
    headers and a body to give in place of the daemon's."""

    def __init__(self, daemon_port):
        super().__init__(("127.0.0.1", 0), Handler)
        self.daemon_port, self.requests, self.faults = daemon_port, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
