"""What a cleaner is, and what it is given."""

import abc
from collections.abc import Callable, Mapping, Sequence
import dataclasses
import math
import operator
import os
import pathlib
import subprocess
import sys
import tempfile
import time
from typing import Any, IO, Self, TypeVar

from oslo_config import cfg
import tenacity

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import supervisor
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin'

_OUTPUT_LIMIT = 1 << 20
_QUOTED_BYTES = 400
_POLL_INTERVAL = 0.5
_OVERTIME = 300

_Found = TypeVar('_Found')


class Failed(Exception):
    """The device is not clean, and another attempt may succeed.

    The argument is a message, which is recorded as it is. Outfitter's own
    cleaners give a :class:`Reason` instead.
    """

    @property
    def reason(self) -> Reason:
        if self.args and isinstance(self.args[0], Reason):
            return self.args[0]
        return Reason.of(Code.CLEANER_MESSAGE, text=str(self))


class TimedOut(Failed):
    """The profile's time limit has passed."""


class Unfit(Failed):
    """The device must be quarantined now, as no attempt would succeed."""


@dataclasses.dataclass
class Job:
    """One clean of one device, shared by the cleaners of its profile."""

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
    #: Whether a cleaner has erased the device, even if the clean then fails.
    erased: bool = False
    #: Whether that erase was tested, by reading the device afterwards.
    verified: bool = False
    #: The capacity of a drive that the erase could not reach.
    uncovered_bytes: int | None = None
    #: Where a cleaner may keep a file for the next attempt, should it be
    #: killed. The cleaners of all devices share it.
    folder: pathlib.Path | None = None
    #: The serials that the ledger has for the host's devices, by address.
    serials: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def function(self) -> sysfs.Function:
        return sysfs.Function(self.device.address)

    def remaining(self) -> float:
        """Return the seconds that are left, and fail if none are."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimedOut(Reason.of(Code.TIMED_OUT))
        return left

    def overtime(self) -> Self:
        """Return a copy with time of its own, to tidy up after a failure."""
        deadline = max(self.deadline, time.monotonic() + _OVERTIME)
        return dataclasses.replace(self, deadline=deadline)

    def wait_for(
        self, find: Callable[[], _Found], seconds: float = math.inf
    ) -> _Found | None:
        """Poll until a result is true. Return None if the seconds pass first.

        :raises TimedOut: If the job's own time limit passes first.
        """
        poll = tenacity.Retrying(
            retry=tenacity.retry_if_result(operator.not_),
            stop=tenacity.stop_after_delay(seconds),
            wait=lambda _: min(_POLL_INTERVAL, self.remaining()),
            retry_error_callback=lambda _: None,
        )
        return poll(find)

    def run(
        self,
        *argv: str,
        environment: Mapping[str, str] | None = None,
        name: str | None = None,
    ) -> str:
        """Return a program's output. Nothing that it started outlives it.

        :param name: What a failure calls the program, if not :func:`name_of`.
        """
        output = self.run_binary(*argv, environment=environment, name=name)
        return _text(output)

    def run_binary(
        self,
        *argv: str,
        environment: Mapping[str, str] | None = None,
        name: str | None = None,
    ) -> bytes:
        """Do as :meth:`run` does, but return the output as it was written."""
        program = name or name_of(argv)
        self.remaining()
        with (
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            status = self._supervise(argv, environment or {}, stdout, stderr)
            if status < 0:
                raise Unfit(Reason.of(Code.SUPERVISOR_KILLED, program=program))
            if status:
                self.remaining()
                output = _text(_tail(stderr, _QUOTED_BYTES)) or _text(
                    _tail(stdout, _QUOTED_BYTES)
                )
                raise Failed(
                    Reason.of(
                        Code.PROGRAM_FAILED,
                        program=program,
                        status=status,
                        output=_one_line(output) or None,
                    )
                )
            return _tail(stdout, _OUTPUT_LIMIT)

    def _supervise(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        stdout: IO[bytes],
        stderr: IO[bytes],
    ) -> int:
        limit = f'{self.remaining() + 0.01:.2f}'
        return subprocess.call(
            # -P keeps the supervisor from importing the modules beside it.
            [sys.executable, '-P', supervisor.__file__, limit, *argv],
            env={'PATH': PATH, 'LC_ALL': 'C', **environment},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            pass_fds=self.inherited,
            start_new_session=True,
            umask=0o022,
        )


def name_of(argv: Sequence[str]) -> str:
    """Return a program's name for the ledger and the log.

    It includes the script that an interpreter runs. No other argument is
    included, because it may be a secret.
    """
    scripts = [
        word
        for word in argv[1:2]
        if os.path.isabs(word) and os.path.isfile(word)
    ]
    return ' '.join([argv[0], *scripts])


def _tail(file: IO[bytes], size: int) -> bytes:
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    return file.read()


def _text(output: bytes) -> str:
    return output.decode(errors='replace').strip()


def _one_line(text: str) -> str:
    printable = ''.join(char if char.isprintable() else ' ' for char in text)
    return ' '.join(printable.split())


class Cleaner(abc.ABC):
    """Cleans devices, in the privileged process, several at a time."""

    #: Its options, which are read from each profile that names it.
    OPTIONS: Sequence[cfg.Opt] = ()
    #: False if it leaves stored data as it is, and so cannot by itself clean
    #: a storage device.
    ERASES = True
    #: True if it tests its own erase of an NVMe drive.
    VERIFIES = False

    def __init__(self, options: Any) -> None:
        """Raise ValueError if the options or the host are unsuitable."""
        self.options = options

    @abc.abstractmethod
    def clean(self, job: Job) -> None:
        """Return only if the device is clean. Any exception is a failure."""
