"""What a cleaner is, and what it is given."""

import abc
from collections.abc import Mapping, Sequence
import contextlib
import dataclasses
import os
import signal
import subprocess
import tempfile
import time
from typing import Any

from oslo_config import cfg

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import sysfs

PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin'

_OUTPUT_LIMIT = 1 << 20
_QUOTED = 400


class Failed(Exception):
    """The device is not clean, and another attempt may do better."""


class TimedOut(Failed):
    """The profile's time limit has passed."""


class Unfit(Failed):
    """The device is to be quarantined now: no attempt would do better."""


@dataclasses.dataclass
class Job:
    """One clean of one device, shared by the cleaners of a chain."""

    device: records.Device
    host: str
    #: When the time is up, by :func:`time.monotonic`.
    deadline: float
    #: Descriptors that every program has to inherit.
    inherited: Sequence[int] = ()
    #: What has been done, for the record. Each cleaner adds its method.
    methods: list[str] = dataclasses.field(default_factory=list)
    #: The device's serial, if a cleaner has read it.
    serial: str | None = None

    @property
    def function(self) -> sysfs.Function:
        return sysfs.Function(self.device.address)

    def remaining(self) -> float:
        """Return the seconds that are left, and fail if none are."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimedOut('The time limit has passed.')
        return left

    def run(
        self, *argv: str, environment: Mapping[str, str] | None = None
    ) -> str:
        """Return a program's output. Nothing that it started outlives it."""
        # timeout(1) holds the program to the limit even if we are killed.
        limit = ('timeout', '--signal=KILL', f'{self.remaining() + 0.01:.2f}')
        with (
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            program = subprocess.Popen(
                [*limit, *argv],
                env={'PATH': PATH, 'LC_ALL': 'C', **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                pass_fds=self.inherited,
                start_new_session=True,
                umask=0o022,
            )
            # Until it is reaped, its number can be no other process's.
            os.waitid(os.P_PID, program.pid, os.WEXITED | os.WNOWAIT)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(program.pid, signal.SIGKILL)
            if status := program.wait():
                self.remaining()
                said = _tail(stderr, _QUOTED) or _tail(stdout, _QUOTED)
                said = ''.join(x if x.isprintable() else ' ' for x in said)
                raise Failed(
                    f'{" ".join(argv[:2])} ended with status {status}'
                    + (f': {" ".join(said.split())}' if said else '.')
                )
            return _tail(stdout, _OUTPUT_LIMIT)


def _tail(file: Any, size: int) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    text: str = file.read().decode(errors='replace')
    return text.strip()


class Cleaner(abc.ABC):
    """Cleans devices, in the privileged process, several at a time."""

    #: Its options, which are read from each profile that names it.
    OPTIONS: Sequence[cfg.Opt] = ()

    def __init__(self, options: Any) -> None:
        """Raise ValueError if the options, or the host, will not do."""
        self.options = options

    @abc.abstractmethod
    def clean(self, job: Job) -> None:
        """Return only if the device is clean. Any exception is a failure."""
