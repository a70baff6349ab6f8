"""The lock files of a ledger's devices.

They use ``flock``, whose locks belong to one opening of a file. A POSIX lock,
as oslo.concurrency takes, is lost when any thread closes that file, which a
thread that has given up waiting would do.
"""

from collections.abc import Iterator
import contextlib
import fcntl
import os
import pathlib

import tenacity

from nova_plugin.one_time_use.store import faults
from nova_plugin.one_time_use.store.timeouts import Timeouts

_EXCLUSIVE_NOW = fcntl.LOCK_EX | fcntl.LOCK_NB
_RETRY_INTERVAL = 0.01


class DeviceLocks:
    def __init__(self, folder: pathlib.Path, timeouts: Timeouts) -> None:
        self._folder = folder
        self._timeouts = timeouts

    @contextlib.contextmanager
    def record(self, address: str) -> Iterator[None]:
        """Hold the lock of a device's record."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda is_locked: not is_locked),
            wait=tenacity.wait_fixed(_RETRY_INTERVAL),
            stop=tenacity.stop_after_delay(self._timeouts.of(address)),
        )
        with self._opened(f'{address}.lock') as descriptor:
            try:
                retrying(self._flock, descriptor, _EXCLUSIVE_NOW)
            except tenacity.RetryError:
                self._timeouts.expired(address)
                raise faults.unusable(
                    self._folder, f'the record of {address} is locked'
                ) from None
            self._timeouts.acquired(address)
            try:
                yield
            finally:
                # A child that was forked meanwhile shares the descriptor.
                self._flock(descriptor, fcntl.LOCK_UN)

    @contextlib.contextmanager
    def work(self, address: str) -> Iterator[int]:
        """Hold a device's work lock, and yield its file descriptor."""
        with self._opened(f'{address}.work') as descriptor:
            self._flock(descriptor, fcntl.LOCK_SH)
            yield descriptor
            # After a failure, a program that is still running keeps the lock.
            self._flock(descriptor, fcntl.LOCK_UN)

    def is_worked_on(self, address: str) -> bool:
        with self._opened(f'{address}.work') as descriptor:
            return not self._flock(descriptor, _EXCLUSIVE_NOW)

    def _flock(self, descriptor: int, operation: int) -> bool:
        try:
            fcntl.flock(descriptor, operation)
        except BlockingIOError:
            return False
        except OSError as exc:
            raise faults.unusable(self._folder, exc) from exc
        return True

    @contextlib.contextmanager
    def _opened(self, name: str) -> Iterator[int]:
        flags = os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW
        try:
            descriptor = os.open(self._folder / name, flags, 0o644)
        except OSError as exc:
            raise faults.unusable(self._folder, exc) from exc
        try:
            yield descriptor
        finally:
            os.close(descriptor)
