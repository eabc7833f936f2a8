"""Holds 200 mixed clients on a daemon of its own. Fails on a crash, a wrong answer, a lost write,
or memory that grows or is not given back."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from tests.bench.process import resident_bytes
from tests.soak.crowd import Crowd, Role
from tests.soak.honest import Calculator, Hog, Incrementer, LargeOwner, Owner, Sharer
from tests.soak.unruly import Bungler, Dawdler, Leaver
from tests.soak.wire import Client, Daemon, Fault, require

CAST: dict[type[Role], int] = {
    Owner: 50,
    LargeOwner: 4,
    Incrementer: 16,
    Sharer: 20,
    Calculator: 46,
    Hog: 8,
    Leaver: 16,
    Dawdler: 20,
    Bungler: 20,
}
ROUNDS = 4
MIB = 1 << 20
LIMIT = 512 * MIB
# Code, stacks, the connections' buffers, and what malloc cannot give back.
OVERHEAD = 48 * MIB
# Finished jobs and idempotency keys pile up to their own limits.
GROWTH = 16 * MIB
IDLE_SECONDS = 10


def used_beside_tensors(port: int) -> int:
    """The least of a few looks, as work whose client has left takes a moment to stop."""
    client, looks = Client(port), []
    for _ in range(5):
        time.sleep(0.3)
        listed = client.request("GET", "/v1/tensors").expect().json()["tensors"]
        looks.append(client.memory_beside_plans() - sum(tensor["bytes"] for tensor in listed))
    client.close()
    return min(looks)


def hold(daemon: Daemon, crowd: Crowd, seconds: float) -> None:
    at_rest = []
    for number in range(1, ROUNDS + 1):
        crowd.play(seconds / ROUNDS)
        crowd.audit(daemon.port)
        at_rest.append(used_beside_tensors(daemon.port))
        print(
            f"round {number}: {at_rest[-1] / MIB:.1f} MiB in use beside tensors and plans",
            flush=True,
        )
    print(crowd.report())
    require(at_rest[-1] <= at_rest[0] + GROWTH, "the memory in use grows")
    peak = resident_bytes(daemon.process.pid, peak=True)
    print(f"resident at most: {peak / MIB:.0f} MiB, under a limit of {LIMIT // MIB}")
    require(peak <= LIMIT + OVERHEAD, "the process outgrew its limit")


def idle(daemon: Daemon) -> None:
    began, used = time.monotonic(), Client(daemon.port).memory_used()
    while (resident := resident_bytes(daemon.process.pid)) > used + OVERHEAD:
        require(time.monotonic() - began < IDLE_SECONDS, f"{resident // MIB} MiB stay resident")
        time.sleep(0.1)
    print(
        f"resident after {time.monotonic() - began:.1f} s of idling: {resident / MIB:.0f} MiB, "
        f"with {used / MIB:.0f} in use"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.binary.parent) as folder:
        flags = "--max-memory", str(LIMIT), "--data-dir", folder
        with Daemon(options.binary, *flags) as daemon:
            crowd = Crowd(daemon.port, CAST, options.seed, calm=1)
            hold(daemon, crowd, options.seconds)
            idle(daemon)
            daemon.kill()
        with Daemon(options.binary, *flags) as daemon:
            crowd.audit(daemon.port)
    print("every acknowledged write was there after kill -9")


try:
    main()
except Fault as fault:
    sys.exit(f"soak: {fault}")
