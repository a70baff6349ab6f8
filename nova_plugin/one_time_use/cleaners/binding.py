"""Lending a device to one of the host's drivers."""

from collections.abc import Iterator
import contextlib

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base

_VFIO = 'vfio-pci'


@contextlib.contextmanager
def bound_to(job: base.Job, driver: str) -> Iterator[None]:
    """Bind a device, and afterwards leave it as the next guest needs it."""
    function = job.function
    # An interrupted clean has left it on the host's driver, so where an
    # unmanaged device belongs cannot be read from where it is.
    home = function.driver if job.device.managed else _VFIO
    _bind(function, driver)
    try:
        yield
    finally:
        if home:
            _bind(function, home)


def _bind(function: sysfs.Function, driver: str) -> None:
    if function.driver == driver:
        return
    bus = sysfs.ROOT / 'bus/pci'
    if not (bus / 'drivers' / driver).exists():
        raise base.Failed(f'The kernel module {driver} is not loaded.')
    (function.path / 'driver_override').write_text(driver)
    if function.driver:
        (function.path / 'driver/unbind').write_text(function.address)
    (bus / 'drivers_probe').write_text(function.address)
    if function.driver != driver:
        raise base.Failed(f'The driver {driver} did not take it.')
