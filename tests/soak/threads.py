"""A few seconds of clients that share names, in memory and on disk, for ThreadSanitizer."""

import sys
import tempfile
from pathlib import Path

from tests.soak.crowd import Crowd, Role
from tests.soak.honest import Calculator, Incrementer, Owner, Sharer
from tests.soak.unruly import Leaver
from tests.soak.wire import Daemon

CAST: dict[type[Role], int] = {Sharer: 8, Incrementer: 3, Owner: 2, Calculator: 2, Leaver: 1}
SECONDS = 4

with tempfile.TemporaryDirectory() as folder:
    # Little enough memory that requests wait for it, and caches are dropped.
    for flags in ("--max-memory", "32M"), ("--data-dir", folder):
        with Daemon(Path(sys.argv[1]), "--workers", "4", *flags) as daemon:
            crowd = Crowd(daemon.port, CAST, seed=0, calm=0.05)
            crowd.play(SECONDS)
            crowd.audit(daemon.port)
        print(f"{flags[0]}: no race\n{crowd.report()}")
