"""Playing many roles at once, each on a thread and a connection of its own."""

import threading
import time
import traceback
from collections.abc import Mapping

import numpy as np

from tests.soak.wire import Client, Overloaded, require


class Role:
    pause = 0.05  # the mean seconds between turns

    def __init__(self, crowd: "Crowd", number: int) -> None:
        self.crowd, self.name = crowd, f"{type(self).__name__}.{number}"
        self.client = Client(crowd.port)
        self.rng = np.random.default_rng([crowd.seed, number])
        self.turns = self.refusals = 0
        self.longest = 0.0

    def pick(self, count: int) -> int:
        return int(self.rng.integers(count))

    def take_turn(self) -> None:
        raise NotImplementedError

    def audit(self, client: Client) -> None:
        """With all at rest, checks that the daemon holds what it has acknowledged."""

    def play(self) -> None:
        try:
            while not self.crowd.rest.wait(self.rng.uniform(0, 2 * self.pause * self.crowd.calm)):
                began = time.monotonic()
                try:
                    self.take_turn()
                    self.turns += 1
                except Overloaded:
                    self.refusals += 1
                self.longest = max(self.longest, time.monotonic() - began)
        except Exception:
            self.crowd.faults.append(f"{self.name}: {traceback.format_exc()}")
            self.crowd.rest.set()
        finally:
            self.client.close()


class Crowd:
    def __init__(self, port: int, cast: Mapping[type[Role], int], seed: int, calm: float) -> None:
        """`calm` scales every pause."""
        self.port, self.cast, self.seed, self.calm = port, cast, seed, calm
        self.rest = threading.Event()
        self.faults: list[str] = []
        kinds = [kind for kind, count in cast.items() for _ in range(count)]
        self.roles: list[Role] = []
        for number, kind in enumerate(kinds):
            self.roles.append(kind(self, number))

    def play(self, seconds: float) -> None:
        """Returns once every client has finished its turn."""
        self.rest.clear()
        threads = [threading.Thread(target=role.play, daemon=True) for role in self.roles]
        for thread in threads:
            thread.start()
        self.rest.wait(seconds)
        self.rest.set()
        for thread in threads:
            thread.join()
        require(not self.faults, f"{len(self.faults)} clients failed:\n{''.join(self.faults[:3])}")

    def audit(self, port: int) -> None:
        client = Client(port)
        for role in self.roles:
            role.audit(client)
        client.close()

    def report(self) -> str:
        """Fails if some kind of client never got its way."""
        lines = ["Client       Turns  Ended in 503  Longest turn"]
        for kind in self.cast:
            roles = [role for role in self.roles if type(role) is kind]
            turns, refusals = sum(r.turns for r in roles), sum(r.refusals for r in roles)
            require(turns, f"no {kind.__name__} was ever served")
            longest = max(role.longest for role in roles)
            lines.append(f"{kind.__name__:<11}{turns:>7}{refusals:>14}{longest:>12.1f} s")
        return "\n".join(lines)
