"""Binding a device to one of the host's drivers while it is cleaned."""

from collections.abc import Iterator
import contextlib

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason

VFIO = 'vfio-pci'


@contextlib.contextmanager
def bound_to(job: base.Job, driver: str) -> Iterator[None]:
    """Bind a device, and afterwards leave it as the next guest needs it."""
    function = job.function
    # An unmanaged device belongs on vfio-pci, even if an interrupted clean has
    # left it on the host's driver.
    final_driver = function.driver if job.device.managed else VFIO
    _bind(function, driver)
    try:
        yield
    finally:
        if final_driver:
            _bind(function, final_driver)


def _bind(function: sysfs.Function, driver: str) -> None:
    if function.driver == driver:
        return
    bus = sysfs.ROOT / 'bus/pci'
    if not (bus / 'drivers' / driver).exists():
        raise base.Failed(Reason.of(Code.DRIVER_NOT_LOADED, driver=driver))
    (function.path / 'driver_override').write_text(driver)
    if function.driver:
        (function.path / 'driver/unbind').write_text(function.address)
    (bus / 'drivers_probe').write_text(function.address)
    if function.driver != driver:
        raise base.Failed(Reason.of(Code.DRIVER_NOT_BOUND, driver=driver))
