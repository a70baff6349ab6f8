"""The last check before a clean: does the kernel know a user of the device?"""

from collections.abc import Iterator
import contextlib
import errno
import os
import pathlib

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base

DEV = pathlib.Path('/dev')


def check_unused(function: sysfs.Function) -> None:
    """Raise Failed if a guest or the host is using the device."""
    if group := function.iommu_group:
        # One process at a time can open a group, in whatever container.
        try:
            os.close(os.open(DEV / 'vfio' / group, os.O_RDWR))
        except FileNotFoundError:
            if 'vfio' in (function.driver or ''):
                raise base.Failed(
                    f'Without {DEV}/vfio/{group}, a guest may have it open.'
                ) from None
        except OSError as exc:
            if exc.errno != errno.EBUSY:
                raise
            raise base.Failed('It is open in a guest.') from None
    for child in function.virtual_functions():
        check_unused(child)
    for name in function.disks():
        with exclusively(name, os.O_RDONLY):
            pass


@contextlib.contextmanager
def exclusively(disk: str, flags: int) -> Iterator[int]:
    """Open a disk, and keep the host from mounting or assembling it.

    The kernel refuses if the disk or a partition of it is claimed already,
    in any mount namespace.
    """
    try:
        descriptor = os.open(DEV / disk, flags | os.O_EXCL)
    except OSError as exc:
        if exc.errno != errno.EBUSY:
            raise
        raise base.Failed(
            f'The host is using {DEV / disk}: it is mounted, or swap, or held '
            f'by LVM or RAID.'
        ) from None
    try:
        yield descriptor
    finally:
        os.close(descriptor)
