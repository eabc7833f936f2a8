"""Daemons on 127.0.0.10, .11 and so on, behind HAProxy as its pod starts it."""

import contextlib
import os
import socket
import subprocess
import sysconfig
from pathlib import Path

from harness import BINARY, PATIENCE, ROOT, Client, environment

MANIFESTS = ROOT / "deploy/kubernetes"
HAPROXY = Path(os.environ["HAPROXY_ROOT"])

TOKENS = """\
# TOKEN     ROLE     WORKSPACE
secret-a    write    a
secret-b    write    b  1G  # with a quota
secret-b#2  write    b
secret-b3   compute  b
secret-c    write    c
secret-e    write    é
"""
PLACEMENT = "b 1\nc 2\né 2\n"  # a is not listed

ENDLESS = {"program": "sum(w * w)", "wrt": ["w"], "steps": 10_000_000}
ENDLESS["optimizer"] = {"name": "sgd", "lr": 1e-9}


class Caller(Client):
    def __init__(self, host, port, token=None, workspace=None):
        super().__init__(port, workspace)
        self.connection.host = host
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, method, path, body=None, headers=None):
        super().send(method, path, body, self.headers | (headers or {}))


class Cluster(contextlib.ExitStack):
    def __init__(self, folder, tokens=TOKENS, placement=PLACEMENT):
        super().__init__()
        self.folder, self.log = folder, folder / "proxy.log"
        self.tokens = folder / "tokens" if tokens else None
        if tokens:
            self.tokens.write_text(tokens)
        self.daemons, self.daemon_port, self.proxy = {}, 0, None
        self.listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port = self.listener.getsockname()[1]
        try:
            for replica in range(3):
                self.start(replica)
            self.place(placement)
        except BaseException:
            self.close()
            raise

    def spawn(self, command, **options):
        process = self.enter_context(subprocess.Popen(command, **options))
        self.callback(process.terminate)
        return process

    def start(self, replica):
        flags = ["--host", f"127.0.0.1{replica}", "--port", str(self.daemon_port), "--workers", "1"]
        flags += ["--data-dir", self.folder / f"data-{replica}"]
        flags += ["--cors-origin", "https://app.test"]
        flags += ["--tokens-file", self.tokens] if self.tokens else []
        daemon = self.spawn([BINARY, *flags], env=environment(), stdout=subprocess.PIPE)
        self.daemon_port = int(daemon.stdout.readline().rpartition(b":")[2])
        self.daemons[replica] = daemon

    def kill(self, replica):
        self.daemons[replica].kill()
        self.daemons[replica].wait()

    def start_proxy(self, placement):
        """In place of the one that runs, as a rollout does."""
        if self.proxy:
            self.proxy.terminate()
            self.proxy.wait(PATIENCE)
        (self.folder / "placement").write_text(placement)
        variables = environment(
            PATH=f"{HAPROXY}/usr/sbin:{os.defpath}",
            LD_LIBRARY_PATH=f"{HAPROXY}/usr/lib/{sysconfig.get_config_var('MULTIARCH')}",
            LISTEN=f"fd@{self.listener.fileno()}",
            REPLICA_ADDRESS=f"127.0.0.1%d:{self.daemon_port}",
            PLACEMENT_FILE=str(self.folder / "placement"),
            RUN_DIR=str(self.folder),
            **({"TOKENS_FILE": str(self.tokens)} if self.tokens else {}),
        )
        with self.log.open("w") as log:
            self.proxy = self.spawn(
                ["sh", MANIFESTS / "proxy/start.sh"],
                env=variables,
                pass_fds=[self.listener.fileno()],
                stdout=log,
                stderr=log,
            )

    def place(self, placement):
        self.start_proxy(placement)
        while self.proxy.poll() is None:
            with contextlib.suppress(TimeoutError), Client(self.port) as probe:
                probe.connection.timeout = 0.5
                return probe.get("/proxy/healthz").ok()
        raise AssertionError(self.log.read_text())

    def client(self, token=None, workspace=None):
        return self.enter_context(Caller("127.0.0.1", self.port, token, workspace))

    def direct(self, replica, token=None, workspace=None):
        """Past the proxy."""
        return self.enter_context(Caller(f"127.0.0.1{replica}", self.daemon_port, token, workspace))

    def url(self, replica):
        return f"http://127.0.0.1{replica}:{self.daemon_port}"

    def holders(self, name, token=None, workspace=None):
        """The replicas that have the tensor."""
        path = f"/v1/tensors/{name}"
        return [r for r in self.daemons if self.direct(r, token, workspace).get(path).status == 200]
