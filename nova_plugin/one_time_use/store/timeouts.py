"""How long to wait for a lock of the ledger that somebody else holds."""

import math

_BRIEF = 0.05


class Timeouts:
    """A lock that has outlasted the limit is then waited for only briefly.

    So a lock that is stuck delays a process once, and not at each attempt.
    """

    def __init__(self, limit: float | None) -> None:
        """:param limit: The seconds to wait, or None for no limit."""
        self._limit = limit
        self._stuck: set[str] = set()

    def of(self, lock: str) -> float:
        if self._limit is None:
            return math.inf
        return min(self._limit, _BRIEF) if lock in self._stuck else self._limit

    def expired(self, lock: str) -> None:
        self._stuck.add(lock)

    def acquired(self, lock: str) -> None:
        self._stuck.discard(lock)
