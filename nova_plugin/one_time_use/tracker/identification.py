"""Checking that the ledger's records are of the devices that the host has.

The caller holds the resource tracker's lock.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
import dataclasses
import functools
from typing import Any

from nova_plugin.one_time_use import sharing
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Facts
from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import placement
from nova_plugin.one_time_use.tracker import trust
from nova_plugin.one_time_use.tracker.revisions import Revisions
from nova_plugin.one_time_use.tracker.scanning import Scanner
from nova_plugin.one_time_use.transitions import State


class ScanFailed(Exception):
    """sysfs could not be read just now."""


def provider_name(node: Any, address: str) -> str:
    return f'{node.hypervisor_hostname}_{address.upper()}'


class Identifier:
    def __init__(
        self,
        store: device_store.DeviceStore,
        scanner: Scanner,
        revisions: Revisions,
        node: Any,
        quarantine_new: bool,
    ) -> None:
        self._store = store
        self._ledger = store.ledger
        self._scanner = scanner
        self._revisions = revisions
        self._node = node
        self._quarantine_new = quarantine_new
        self._has_identified = False
        self._protected: frozenset[str] | None = None
        # The NVMe controllers that have never shown a serial, by address.
        self._unnamed: dict[str, Facts] = {}

    def protected(self) -> frozenset[str]:
        """Return the addresses that are not given out without the ledger.

        Only the ledger knows of a dirty device that is no longer flagged. So
        until it has been read once, these are all of the host's devices.
        """
        if self._protected is not None:
            return self._protected
        return frozenset(
            pci.parent_addr or pci.address
            for pci in self._scanner.pci_devices()
        )

    def identify(self) -> None:
        """Record new, moved and missing devices, and those in use."""
        self._has_identified = False
        is_tracked = self._tracking()
        seen, known = self._scan(), self._ledger.devices()
        found = self._review_all(known, seen, is_tracked)
        if _changed(known, found):
            addresses = [facts.address for facts in (*seen, *known)]
            with self._ledger.lock(*addresses):
                seen, known = self._scan(), self._ledger.devices()
                found = self._review_all(known, seen, is_tracked)
                self._store.save_all(_changed(known, found))
        self._revisions.accept(found)
        self._has_identified = True

    def identify_if_changed(self, addresses: Collection[str]) -> None:
        """Identify every device, if one of these is not as it is recorded."""
        if not self.are_as_recorded(addresses):
            self.identify()

    def are_as_recorded(
        self, addresses: Collection[str], just_claimed: Collection[str] = ()
    ) -> bool:
        """Say whether :meth:`identify` would leave these devices as they are.

        A device that has stayed in its slot cannot be taken for another. So
        only these devices, and the other ports of their drives, are looked at.

        :param just_claimed: Functions whose claim is yet to be burned.
        """
        if not addresses:
            return True
        if not self._has_identified:
            return False
        snapshot = self._ledger.snapshot()
        seen = self._scan(addresses)
        drives = [*seen, *snapshot.at(addresses)]
        ports = {
            port.address for drive in drives for port in snapshot.ports(drive)
        }
        # One of these may show by now that it is a port of the same drive.
        vendors = {_vendor(drive) for drive in drives if drive.is_nvme}
        ports.update(
            address
            for address, facts in self._unnamed.items()
            if _vendor(facts) in vendors
        )
        if ports := ports.difference(addresses):
            seen += self._scan(ports)
        known = snapshot.at({*addresses, *ports})
        claims = {
            address: instance
            for address, instance in self._scanner.claims().items()
            if address not in just_claimed
        }
        return not _changed(known, self._review(known, seen, claims, _never))

    def records_for_start(self, addresses: Collection[str]) -> list[Device]:
        """Return the records of a guest's devices, as they should be now.

        A guest can start while they cannot be stored, or Placement is down,
        and even on what the ledger last said.
        """
        try:
            self.identify_if_changed(addresses)
            return self._ledger.snapshot().at(addresses)
        except device_store.FAULTS:
            known = self._store.latest_known().devices
        claims = self._scanner.claims()
        return self._review(known, self._scan(), claims, _never)

    def _scan(self, only: Collection[str] | None = None) -> list[Facts]:
        try:
            return self._scanner.scan(only)
        except (MemoryError, OSError) as exc:
            raise ScanFailed(f'sysfs cannot be read: {exc!r}') from exc

    def _review_all(
        self,
        known: Sequence[Device],
        seen: Sequence[Facts],
        is_tracked: Callable[[Facts], bool],
    ) -> list[Device]:
        found = self._review(known, seen, self._scanner.claims(), is_tracked)
        self._protected = frozenset(
            device.address for device in found if device.is_guarded
        )
        named = {
            device.address
            for device in found
            if device.present and device.serial
        }
        self._unnamed = {
            facts.address: facts
            for facts in seen
            if facts.is_nvme and not (facts.serial or facts.address in named)
        }
        return found

    def _review(
        self,
        known: Sequence[Device],
        seen: Sequence[Facts],
        claims: Mapping[str, str],
        is_tracked: Callable[[Facts], bool],
    ) -> list[Device]:
        # A cleaner may have the kernel remove and rescan its device, so the
        # recorded inode counts meanwhile. An upgraded record has none yet.
        busy = {
            device.address: device.inode
            for device in known
            if device.state is State.CLEANING
            and device.inode
            and self._ledger.is_worked_on(device.address)
        }
        seen = [
            dataclasses.replace(
                facts, inode=busy.get(facts.address, facts.inode)
            )
            for facts in seen
        ]
        holders = sharing.with_indirect_holders(
            claims, self._scanner.parents(), known
        )
        evidence = trust.Evidence(holders, self._revisions, is_tracked)
        return trust.review(known, seen, evidence, self._quarantine_new)

    def _tracking(self) -> Callable[[Facts], bool]:
        """Return :attr:`trust.Evidence.is_tracked`, which asks only once."""
        client = self._store.placement

        @functools.cache
        def providers() -> dict[str, placement.Provider]:
            return client.providers(self._node.uuid, one_time_use=True)

        @functools.cache
        def is_tracked(facts: Facts) -> bool:
            name = provider_name(self._node, facts.address)
            if not (provider := providers().get(name)):
                return False
            try:
                client.inventory(provider.uuid, facts.resource_class)
            except placement.NoInventory:
                return False
            return True

        return is_tracked


def _never(facts: Facts) -> bool:
    return False


def _vendor(facts: Facts) -> str:
    return facts.model.partition(':')[0]


def _changed(known: Sequence[Device], found: Sequence[Device]) -> list[Device]:
    before = {device.id: device for device in known}
    return [device for device in found if device != before.get(device.id)]
