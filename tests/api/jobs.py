"""What the tests of jobs and of idempotency keys share."""

import socket

from harness import ASYNC

ENDLESS = {"program": "a = A @ A\n" + "a = a @ A\n" * 2000, "store": {"outputs/a": "endless"}}
EYE = {"program": "eye(2048)", "store": {"outputs/out": "A"}}


def submit(api, path, body, **headers):
    """Returns the job's path."""
    reply = api.post(path, body, ASYNC | headers)
    assert reply.status == 202, reply.body
    return reply.headers["Location"]


def finished(api, job):
    return api.get(f"{job}?wait=60").ok().json()


def start_endless(api, **keys):
    stored = submit(api, "/v1/run", EYE)
    assert finished(api, stored)["state"] == "done"
    return submit(api, "/v1/run", ENDLESS | keys)


def hang_up(*clients):
    """Returns once the daemon has let go of the connections, which is before any wait=60 ends."""
    for client in clients:
        client.connection.sock.shutdown(socket.SHUT_WR)
    for client in clients:
        with client:
            client.connection.sock.settimeout(30)
            while client.connection.sock.recv(4096):
                pass


def zeros(count):
    return {"program": f"zeros([{count}])"}
