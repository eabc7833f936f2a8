"""Servers as child processes, and the memory of a process."""

import re
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.bench.connection import Connection


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Server:
    """Runs a command with `--port`, and waits until that port takes a connection."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.port = free_port()
        self.launched = time.perf_counter()
        self.process = subprocess.Popen(
            [*command, "--port", str(self.port)], stdout=subprocess.DEVNULL, env=environment
        )
        while self.process.poll() is None and time.perf_counter() < self.launched + 60:
            try:
                self.connection = Connection(self.port)
                return
            except ConnectionRefusedError:
                time.sleep(0.0002)
        self.process.kill()
        raise RuntimeError(f"{' '.join(command)} did not start")

    def reconnect(self) -> None:
        """After a pause, in which the server may have dropped the idle connection."""
        self.connection.close()
        self.connection = Connection(self.port)

    def close(self) -> None:
        self.connection.close()
        self.process.terminate()
        self.process.wait()


def resident_bytes(pid: int, peak: bool = False) -> int:
    field = "VmHWM" if peak else "VmRSS"
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) << 10


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")
