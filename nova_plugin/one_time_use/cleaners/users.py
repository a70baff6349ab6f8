"""Asking the kernel whether a guest or the host is using a device."""

from collections.abc import Iterator
import contextlib
import errno
import os
import pathlib

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

DEV = pathlib.Path('/dev')


def check_unused(function: sysfs.Function) -> None:
    """Raise Failed if a guest or the host is using the device."""
    if group := function.iommu_group:
        # Only one process can have a group open, even across containers.
        node = DEV / 'vfio' / group
        try:
            os.close(os.open(node, os.O_RDWR))
        except FileNotFoundError:
            if 'vfio' in (function.driver or ''):
                raise base.Failed(
                    Reason.of(Code.VFIO_GROUP_MISSING, path=str(node))
                ) from None
        except OSError as exc:
            if exc.errno != errno.EBUSY:
                raise
            raise base.Failed(Reason.of(Code.OPEN_IN_GUEST)) from None
    for child in function.virtual_functions():
        check_unused(child)
    for name in function.disks():
        with exclusively(name, os.O_RDONLY):
            pass


@contextlib.contextmanager
def exclusively(disk: str, flags: int) -> Iterator[int]:
    """Open a disk, and keep the host from mounting or assembling it.

    The kernel refuses if the disk or a partition of it is held already,
    in any mount namespace.
    """
    try:
        descriptor = os.open(DEV / disk, flags | os.O_EXCL)
    except OSError as exc:
        if exc.errno != errno.EBUSY:
            raise
        raise base.Failed(
            Reason.of(Code.USED_BY_HOST, path=str(DEV / disk))
        ) from None
    try:
        yield descriptor
    finally:
        os.close(descriptor)
