"""Guests that ask for their metadata, and the count of what they get."""

from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
import contextlib
import dataclasses
import threading
import time

from cloud_sandbox.lab import machines

#: The seconds after which a wait for every guest is given up.
MAX_WAIT = 600
_BYSTANDER_INTERVAL = 0.05
# cloud-init's time limit for one request.
_BYSTANDER_TIMEOUT = 10
_SWEEP_TIMEOUT = 0.5
_SWEEP_THREADS = 4


@dataclasses.dataclass
class Tally:
    requests: int = 0
    failed: int = 0


class Unfinished(float):
    """The seconds after which a wait was given up: a lower bound."""


class Clients:
    def __init__(self) -> None:
        #: For each answer of the whole run, whether it was the guest's own.
        self.verdicts: list[bool] = []

    def is_answered(self, guest: machines.Guest, timeout: float) -> bool:
        response = guest.get(timeout=timeout)
        if response is None or response.status != 200:
            return False
        self.verdicts.append(response.body == guest.port.device_id)
        return True

    def until_answered(
        self,
        guests: Sequence[machines.Guest],
        began: float,
        should_give_up: Callable[[], bool] = lambda: False,
    ) -> float:
        """Return the seconds until the last guest has had an answer."""
        given_up = threading.Event()

        # A few guests ask at a time. All at once, their ARP broadcasts would
        # load the switch more than the event that is being measured.
        def is_answered_in_time(guest: machines.Guest) -> bool:
            while not given_up.is_set():
                last_try = (
                    time.monotonic() - began > MAX_WAIT or should_give_up()
                )
                timeout = _BYSTANDER_TIMEOUT if last_try else _SWEEP_TIMEOUT
                if self.is_answered(guest, timeout):
                    return True
                if last_try:
                    given_up.set()
                time.sleep(_BYSTANDER_INTERVAL)
            return False

        with futures.ThreadPoolExecutor(_SWEEP_THREADS) as pool:
            answered = all(pool.map(is_answered_in_time, guests))
        seconds = time.monotonic() - began
        return seconds if answered else Unfinished(seconds)

    @contextlib.contextmanager
    def bystander(self, guest: machines.Guest, tally: Tally) -> Iterator[None]:
        """Have a guest send requests for as long as the context is open."""
        done = threading.Event()

        def ask() -> None:
            while not done.wait(_BYSTANDER_INTERVAL):
                tally.requests += 1
                tally.failed += not self.is_answered(guest, _BYSTANDER_TIMEOUT)

        thread = threading.Thread(target=ask)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
