"""Which devices the hypervisor's guests have, whatever Nova's records say."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from lxml import etree
from nova import exception
from nova.virt.libvirt import driver as libvirt_driver

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.transitions import State

_ADDRESSES = (
    'devices/hostdev[@type="pci"]/source/address'
    ' | devices/interface[@type="hostdev"]/source/address'
)


class GuestsUnknown(Exception):
    """The hypervisor did not say what its guests have."""


def holders(
    driver: Any, devices: Iterable[records.Device], tracked: Collection[str]
) -> dict[str, str]:
    """Map addresses to the guests that have them, running or not.

    :param tracked: The instances that Nova knows this host to have.
    """
    try:
        if isinstance(driver, libvirt_driver.LibvirtDriver):
            return dict(_libvirt_holders(driver))
        untracked = set(driver.list_instance_uuids()) - set(tracked)
    except Exception as exc:
        # Each hypervisor has its own errors, and none means "no guest".
        raise GuestsUnknown(f'The guests cannot be listed: {exc!r}') from exc
    # Other drivers do not report a guest's devices. A guest that Nova has lost
    # track of is assumed to have the devices that it was given.
    return {
        device.address: device.instance_id
        for device in devices
        if device.state is State.IN_USE
        and device.instance_id
        and device.instance_id in untracked
    }


def _libvirt_holders(driver: Any) -> Iterator[tuple[str, str]]:
    libvirt = libvirt_driver.libvirt
    for guest in driver._host.list_guests(only_running=False):
        try:
            # The guest's devices now, and those of its next start.
            texts = [
                guest.get_xml_desc(dump_inactive=inactive)
                for inactive in (False, True)
            ]
        except libvirt.libvirtError as exc:
            if exc.get_error_code() == libvirt.VIR_ERR_NO_DOMAIN:
                continue
            raise
        for text in texts:
            yield from (
                (address, guest.uuid) for address in addresses_in(text)
            )


def addresses_in(xml: str) -> Iterator[str]:
    """Yield the addresses of the host's devices in a libvirt domain."""
    for element in etree.fromstring(xml).xpath(_ADDRESSES):
        numbers = (
            int(element.get(part, '0'), 16)
            for part in ('domain', 'bus', 'slot', 'function')
        )
        yield '{:04x}:{:02x}:{:02x}.{:x}'.format(*numbers)


def check_driver(driver: Any) -> None:
    """Refuse a libvirt driver that would not call :func:`check_start`."""
    if isinstance(driver, libvirt_driver.LibvirtDriver) and not hasattr(
        driver, 'start_check'
    ):
        raise exception.InvalidConfiguration(
            'With one_time_use devices, set compute_driver = '
            "outfitter.LibvirtDriver. Nova's own driver would start a server "
            'on another device that has taken the address of its own.'
        )


def check_start(
    devices: Iterable[records.Device],
    instance: str,
    addresses: Collection[str],
) -> None:
    """Refuse to start a guest if another device has come to its address."""
    for device in devices:
        if (
            device.address in addresses
            and device.present
            and device.displaced
            and device.instance_id != instance
        ):
            raise exception.InstancePowerOnFailure(
                reason=f'the device at {device.address} is no longer the one '
                f'that the server was given'
            )
