"""Reading an NVMe drive around its clean, or while it is idle.

This runs in the privileged process.
"""

from collections.abc import Callable, Iterable, Iterator
import contextlib
import dataclasses
import os
import time

from oslo_log import log as logging

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import inspection
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.firmware import Firmware
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import Drive
from nova_plugin.one_time_use.transitions import State

LOG = logging.getLogger(__name__)

# The seconds for one reading, which are not taken from a profile's.
_TIMEOUT = 120


@dataclasses.dataclass
class Readings:
    """What a drive says before its first cleaner, and after its last."""

    job: base.Job
    at_start: Drive | None = None
    at_end: Drive | None = None
    _failure: Reason | None = None

    @contextlib.contextmanager
    def around_clean(self) -> Iterator[None]:
        if not self.job.function.is_nvme:
            yield
            return
        # A cleaner may reset the drive, and so start another firmware image.
        self.at_start = self._read()
        try:
            yield
        except base.Unfit:
            if self.job.erased:
                self.at_end = self._read()
            raise
        self.at_end = self._read()
        before = self.job.device.firmware_before or Firmware()
        if not (self.at_end or Drive()).images.covers(before):
            raise base.Failed(
                Reason.of(Code.FIRMWARE_UNREADABLE, cause=self._failure)
            )

    def _read(self) -> Drive | None:
        """Ask the drive, or else the kernel. A locked drive may not answer."""
        job = self.job
        try:
            return _within_limit(inspection.inspect, job)
        except base.Unfit:
            # This may not be the drive that the ledger names.
            job.erased = False
            raise
        except base.Failed as exc:
            self._failure = exc.reason
        except OSError as exc:
            self._failure = Reason.of(Code.OS_ERROR, error=str(exc))
        LOG.info(
            'The firmware slots and counters of device %s cannot be read: %s',
            job.device.address,
            self._failure,
        )
        shown = job.function.nvme_identity
        return Drive(shown.model, shown.firmware) if shown.firmware else None


def of_idle_drive(job: base.Job) -> Drive:
    """Read a drive. One that a claim could take is left on its driver."""
    may_rebind = job.device.state is State.CHECKING
    return _within_limit(
        inspection.inspect if may_rebind else inspection.read, job
    )


def host_use(addresses: Iterable[str]) -> Reason | None:
    """Say how the host is using a disk behind these addresses, if it is."""
    for address in addresses:
        for name in sysfs.Function(address).disks():
            try:
                with users.exclusively(name, os.O_RDONLY):
                    pass
            except base.Failed as exc:
                return exc.reason
            except OSError as exc:
                # A clean asks again, and fails unless it gets an answer.
                LOG.warning('The disk %s cannot be opened: %s', name, exc)
    return None


def _within_limit(read: Callable[[base.Job], Drive], job: base.Job) -> Drive:
    job.deadline = time.monotonic() + _TIMEOUT
    return read(job)
