"""Two network namespaces joined by a veth pair stand for two machines."""

import ctypes
import os
import subprocess
import warnings
from contextlib import ExitStack
from pathlib import Path

import pytest

NEAR, FAR, SUBNET = "192.0.2.1", "192.0.2.2", "192.0.2.0/24"


def ip(command):
    subprocess.run(["ip", *command.split()], check=True, capture_output=True, text=True)


def enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
        raise OSError(ctypes.get_errno(), "setns")


def make_namespaces(undo):
    """Moves this thread to the near one, and returns the far one's name."""
    near, far = (f"tensord-{os.getpid()}-{side}" for side in ("near", "far"))
    for name in near, far:
        ip(f"netns add {name}")
        undo.callback(ip, f"netns delete {name}")
    ip(f"-n {near} link add wire type veth peer name wire netns {far}")
    for name, address in (near, NEAR), (far, FAR):
        ip(f"-n {name} address add {address}/24 dev wire")
        ip(f"-n {name} link set wire up")
        ip(f"-n {name} link set lo up")
    home = undo.enter_context(Path("/proc/thread-self/ns/net").open())  # noqa: SIM115
    with Path("/run/netns", near).open() as namespace:
        enter(namespace)
    undo.callback(enter, home)
    return far


@pytest.fixture(scope="session")
def network():
    """The options that make mpirun put rank 0 here, and up to two more across the wire."""
    with ExitStack() as undo, pytest.MonkeyPatch.context() as patch:
        try:
            patch.setenv("FAR_NAMESPACE", make_namespaces(undo))
        except (OSError, subprocess.CalledProcessError) as error:
            reason = getattr(error, "stderr", error)
            warnings.warn(f"no network namespaces, so ranks use loopback: {reason}", stacklevel=1)
            yield ["--oversubscribe", "--mca", "btl_tcp_if_include", "lo"]
            return
        yield [
            *("--host", f"{NEAR}:1,{FAR}:2"),
            *("--mca", "plm_rsh_agent", str(Path(__file__).with_name("enter.sh"))),
            *("--mca", "btl_tcp_if_include", SUBNET),
        ]
