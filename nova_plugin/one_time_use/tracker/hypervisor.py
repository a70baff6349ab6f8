"""Which devices the hypervisor's guests have, whatever Nova's records say."""

from collections.abc import Collection, Iterable, Iterator, Set
import contextlib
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


class Guests:
    """Remembers each guest's devices, as dumping its XML is expensive."""

    def __init__(self, driver: Any, tracked: Collection[str]) -> None:
        """:param tracked: The resource tracker's own set of instances."""
        self._driver = driver
        self._tracked = tracked
        self._addresses: dict[str, frozenset[str]] | None = None

    def forget(self) -> None:
        """Have the next call of :meth:`holders` look at every guest."""
        self._addresses = None

    def uuids(self) -> set[str]:
        with _asking():
            return set(self._driver.list_instance_uuids())

    def holders(
        self,
        devices: Collection[records.Device],
        addresses: Set[str],
        claimants: Iterable[str],
    ) -> dict[str, str]:
        """Map addresses to the guests that have them, running or not.

        :param devices: The devices that the caller asks about.
        :param addresses: Their addresses, and their virtual functions'.
        :param claimants: The instances that have a claim of a PCI device.
        """
        if isinstance(self._driver, libvirt_driver.LibvirtDriver):
            with _asking():
                self._addresses = self._looked_at_again(devices, addresses)
            return {
                address: guest
                for guest, held in self._addresses.items()
                for address in held & addresses
            }
        # Other drivers do not report a guest's devices. A guest that Nova has
        # lost track of is assumed to have the devices that it was given.
        untracked = self.uuids().difference(self._tracked, claimants)
        return {
            device.address: device.instance_id
            for device in devices
            if device.state is State.IN_USE
            and device.instance_id
            and device.instance_id in untracked
        }

    def _looked_at_again(
        self, devices: Collection[records.Device], addresses: Set[str]
    ) -> dict[str, frozenset[str]]:
        """Dump the guests that could have these devices, and keep the rest."""
        known = self._addresses
        users = {device.instance_id for device in devices}
        found = {}
        for guest in self._driver._host.list_guests(only_running=False):
            uuid = guest.uuid
            if known is None or uuid in users:
                found[uuid] = _addresses_of(guest)
            elif uuid in known and known[uuid].isdisjoint(addresses):
                found[uuid] = known[uuid]
            # Any device of a guest that Nova has just made has a claim.
            elif uuid in known or uuid not in self._tracked:
                found[uuid] = _addresses_of(guest)
        return found


@contextlib.contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except Exception as exc:
        # Each hypervisor has its own errors, and none means "no guest".
        raise GuestsUnknown(f'The guests cannot be listed: {exc!r}') from exc


def _addresses_of(guest: Any) -> frozenset[str]:
    """Return a guest's devices now, and those of its next start."""
    libvirt = libvirt_driver.libvirt
    try:
        return frozenset(
            address
            for inactive in (False, True)
            for address in addresses_in(
                guest.get_xml_desc(dump_inactive=inactive)
            )
        )
    except libvirt.libvirtError as exc:
        if exc.get_error_code() == libvirt.VIR_ERR_NO_DOMAIN:
            return frozenset()
        raise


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
