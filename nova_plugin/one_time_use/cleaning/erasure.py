"""The checks that a storage device's cleaners have really erased it."""

from collections.abc import Iterator
import contextlib
import dataclasses

from oslo_log import log as logging

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import binding
from nova_plugin.one_time_use.cleaners import disks
from nova_plugin.one_time_use.cleaners import users
from nova_plugin.one_time_use.cleaning import profiles
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

LOG = logging.getLogger(__name__)

# How long the kernel gets to show the disks of a drive, which may have none.
_SCAN_SECONDS = 15


def check_profile(function: sysfs.Function, profile: profiles.Profile) -> None:
    """Raise Unfit if the device stores data, and no cleaner would erase it."""
    if function.is_storage and not any(
        cleaner.ERASES for cleaner in profile.cleaners.values()
    ):
        raise base.Unfit(
            Reason.of(Code.NO_ERASING_CLEANER, profile=profile.name)
        )


@contextlib.contextmanager
def verified(job: base.Job, profile: profiles.Profile) -> Iterator[None]:
    """Raise Unfit if a mark written to an NVMe drive survives its cleaners.

    A program that was meant for another kind of device may well succeed on a
    drive. Other controllers are not tested, as their disks may be a SAN's.
    """
    if not job.function.is_nvme:
        yield
        return
    if any(cleaner.VERIFIES for cleaner in profile.cleaners.values()):
        yield
        job.erased = job.verified = True
        return
    marks = _write_marks(job)
    try:
        yield
    except Exception:
        # A later step has failed, but the record will say that the drive is
        # erased, so that has to be tested all the same.
        if job.erased:
            try:
                _test_marks(job, profile, marks)
            except (base.Failed, OSError) as exc:
                if not job.erased:
                    raise
                LOG.warning('The erase could not be tested: %s', exc)
        raise
    _test_marks(job, profile, marks)


@dataclasses.dataclass
class _Marks:
    written: list[bytes] = dataclasses.field(default_factory=list)
    #: The bytes of the disks that have a mark.
    size: int = 0
    on_every_disk: bool = True


def _write_marks(job: base.Job) -> _Marks:
    marks = _Marks()
    with _host_disks(job) as names:
        for name in names:
            try:
                with disks.Disk.open(name) as disk:
                    marks.written.append(disk.mark())
                    marks.size += disk.size
            except (base.Failed, OSError) as exc:
                # The drive may be locked until one of the cleaners unlocks it.
                LOG.warning('The erase of %s cannot be tested: %s', name, exc)
                marks.on_every_disk = False
    return marks


def _test_marks(
    job: base.Job, profile: profiles.Profile, marks: _Marks
) -> None:
    job.verified = False
    if not marks.written:
        return
    size_read = 0
    # An erase can replace the namespaces, and so rename the disks.
    with _host_disks(job.overtime()) as names:
        for name in names:
            with disks.Disk.open(name) as disk:
                if disk.size and any(map(disk.has_mark, marks.written)):
                    job.erased = False
                    raise base.Unfit(
                        Reason.of(
                            Code.NOT_ERASED, profile=profile.name, disk=name
                        )
                    )
                size_read += disk.size
        # A marked disk that is merely out of sight has not been tested.
        if marks.on_every_disk and size_read >= marks.size:
            job.erased = job.verified = True


@contextlib.contextmanager
def _host_disks(job: base.Job) -> Iterator[list[str]]:
    """Yield a drive's disks. One on vfio-pci is bound to nvme meanwhile."""
    function = job.function

    def names() -> list[str]:
        return [
            name for name in function.disks() if (users.DEV / name).exists()
        ]

    with contextlib.ExitStack() as stack:
        if function.driver == binding.VFIO:
            stack.enter_context(binding.bound_to(job, 'nvme'))
        job.wait_for(
            lambda: function.driver != 'nvme' or names(), _SCAN_SECONDS
        )
        yield names()
