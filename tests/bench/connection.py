"""A lean HTTP client, so that a time is the server's and the network's rather than Python's."""

import re
import socket

LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


def message(method: str, path: str, body: bytes = b"") -> bytes:
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


class Connection:
    """One kept-alive connection on loopback."""

    def __init__(self, port: int) -> None:
        self.socket = socket.socket()
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.socket.connect_ex(("127.0.0.1", port)):
            self.close()
            raise ConnectionRefusedError(f"nothing listens on port {port}")
        self.room = memoryview(bytearray(0))
        self.head = b""  # of the last reply

    def close(self) -> None:
        self.socket.close()

    def exchange(self, request: bytes) -> memoryview:
        """The whole body of the reply, which lasts until the next exchange."""
        self.socket.sendall(request)
        received = b""
        while b"\r\n\r\n" not in received:
            if not (piece := self.socket.recv(8192)):
                raise RuntimeError("the server hung up")
            received += piece
        self.head, _, start = received.partition(b"\r\n\r\n")
        length = LENGTH.search(self.head)
        body = self._read_body(start, int(length[1]) if length else 0)
        if not self.head.startswith(b"HTTP/1.1 2"):
            raise RuntimeError(f"{request.partition(b' HTTP')[0].decode()}: {str(body, 'utf-8')}")
        return body

    def request(self, method: str, path: str, body: bytes = b"") -> bytes:
        return bytes(self.exchange(message(method, path, body)))

    def _read_body(self, start: bytes, length: int) -> memoryview:
        if len(self.room) < length:
            self.room = memoryview(bytearray(length))
        body, filled = self.room[:length], len(start)
        body[:filled] = start
        while filled < length:
            if not (count := self.socket.recv_into(body[filled:])):
                raise RuntimeError("the server hung up inside its reply")
            filled += count
        return body
