"""Which devices the hypervisor's guests have, whatever Nova's records say."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from lxml import etree
from nova import exception
from nova.virt.libvirt import driver as libvirt_driver

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import sysfs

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
            return dict(_of_libvirt(driver))
        strays = set(driver.list_instance_uuids()) - set(tracked)
    except Exception as exc:
        # Each hypervisor has its own errors, and none means "no guest".
        raise GuestsUnknown(f'The guests cannot be listed: {exc!r}') from exc
    # Other drivers do not tell. A guest that Nova has lost track of is taken
    # to have what it was given.
    return {
        x.address: x.instance_id
        for x in devices
        if x.state is records.State.IN_USE
        and x.instance_id
        and x.instance_id in strays
    }


def _of_libvirt(driver: Any) -> Iterator[tuple[str, str]]:
    libvirt = libvirt_driver.libvirt
    for guest in driver._host.list_guests(only_running=False):
        try:
            # What it has now, and what it will have when it next starts.
            texts = [
                guest.get_xml_desc(dump_inactive=x) for x in (False, True)
            ]
        except libvirt.libvirtError as exc:
            if exc.get_error_code() == libvirt.VIR_ERR_NO_DOMAIN:
                continue
            raise
        for text in texts:
            yield from ((x, guest.uuid) for x in addresses_in(text))


def addresses_in(xml: str) -> Iterator[str]:
    """Yield the addresses of the host's devices in a libvirt domain."""
    for element in etree.fromstring(xml).xpath(_ADDRESSES):
        numbers = (
            int(element.get(x, '0'), 16)
            for x in ('domain', 'bus', 'slot', 'function')
        )
        yield '{:04x}:{:02x}:{:02x}.{:x}'.format(*numbers)


def check_start(
    devices: Collection[records.Device],
    instance: str,
    addresses: Iterable[str],
) -> None:
    """Refuse a guest at whose address there is now somebody else's device.

    Nova may start guests before the ledger has seen the move, so a drive is
    also asked for its serial.
    """
    for address in addresses:
        serial = sysfs.Function(address).nvme_serial
        is_recorded = (address, serial) in {
            (x.address, x.serial) for x in devices
        }
        for device in devices:
            if device.address == address:
                has_come = device.displaced and device.present
            else:
                has_come = (
                    bool(serial)
                    and device.serial == serial
                    and not is_recorded
                )
            if (
                has_come
                and not device.is_clean
                and device.instance_id != instance
            ):
                raise exception.InstancePowerOnFailure(
                    reason=f'the device at {address} is no longer the one '
                    f'that the server was given'
                )
