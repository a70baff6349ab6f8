"""Keeping the ledger up to date with a host's devices and their users.

Whatever writes here runs under the resource tracker's lock, so it never sees a
claim that is half made.
"""

from collections.abc import Collection, Mapping
from typing import Any

from nova_plugin.one_time_use import sharing
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import placement
from nova_plugin.one_time_use.store.ledger import LedgerError
from nova_plugin.one_time_use.store.snapshot import Snapshot
from nova_plugin.one_time_use.tracker import hypervisor
from nova_plugin.one_time_use.tracker import identification
from nova_plugin.one_time_use.tracker.revisions import Revisions
from nova_plugin.one_time_use.tracker.scanning import Scanner
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State

#: The failures that may pass, and that leave every device safe meanwhile.
FAULTS = (
    *device_store.FAULTS,
    hypervisor.GuestsUnknown,
    identification.ScanFailed,
)


class HostDevices:
    """The one-time-use devices of one compute node."""

    def __init__(
        self,
        store: device_store.DeviceStore,
        scanner: Scanner,
        revisions: Revisions,
        guests: hypervisor.Guests,
        node: Any,
        quarantine_new: bool,
    ) -> None:
        self.store = store
        self.scanner = scanner
        self.guests = guests
        self.node = node
        self.identifier = identification.Identifier(
            store, scanner, revisions, node, quarantine_new
        )
        self._revisions = revisions
        self._ledger = store.ledger
        # Each record as it was when it last agreed with a provider.
        self._agreed: dict[str, tuple[Device, placement.Provider | None]] = {}
        self.has_audited = False

    def provider_name(self, address: str) -> str:
        return identification.provider_name(self.node, address)

    def providers(self) -> dict[str, placement.Provider]:
        return self.store.placement.providers(self.node.uuid)

    def guarded(self) -> Mapping[str, Device]:
        """Return the devices that are present and guarded, by address."""
        return self._ledger.snapshot().guarded

    def unavailable(self) -> dict[str, Device]:
        """Return the devices that must not be given out, by address.

        A physical function stays among them when ``device_spec`` is changed to
        list only its virtual functions, which would expose its data.
        """
        devices = self._ledger.devices()
        parents = set(self.scanner.parents().values()) - {
            device.address for device in devices if device.present
        }
        return {
            device.address: device
            for device in devices
            if not device.is_available
            and (device.present or device.address in parents)
        }

    def identify(self) -> None:
        """Record new, moved and missing devices, and those in use."""
        self.identifier.identify()

    def label_pci_devices(self) -> list[Any]:
        """Copy the revisions to Nova's objects, and return those changed."""
        pci_devices = self.scanner.pci_devices()
        try:
            devices = self.store.latest_known().devices
        except LedgerError:
            # Nova's next save would replace the copy with labels of its own.
            self._revisions.keep_labels(pci_devices)
            return []
        return self._revisions.label(devices, pci_devices)

    def audit(self) -> None:
        """Check every device against its guests and against Placement."""
        self.identify()
        snapshot = self._ledger.snapshot()
        devices = [device for device in snapshot.devices if device.is_guarded]
        if not devices:
            self.has_audited = True
            return
        holders = self._holders(devices)
        for device in devices:
            self._record_holder(device, holders)
        providers = self.providers()
        failure = None
        for device in devices:
            provider = None
            if device.present and device.in_placement:
                provider = providers.get(self.provider_name(device.address))
            if self._agreed.get(device.id) == (device, provider) and not (
                _is_pending(device, holders, snapshot)
            ):
                continue
            try:
                reconciled = self._reconcile_one(
                    device, holders, provider.uuid if provider else None
                )
                self._agreed[device.id] = (reconciled, provider)
            except placement.PlacementError as exc:
                failure = exc
        if failure:
            raise failure
        self.has_audited = True

    def pending(self) -> list[Device]:
        """Return the devices for which a change of state may be due."""
        snapshot = self._ledger.snapshot()
        claims = sharing.with_indirect_holders(
            self.scanner.claims(), self.scanner.parents(), snapshot.devices
        )
        return [
            device
            for device in snapshot.devices
            if _is_pending(device, claims, snapshot)
        ]

    def reconcile(self, devices: Collection[Device]) -> dict[str, str]:
        """Audit only these devices, on their recorded providers.

        :returns: The instances that have them, by address.
        """
        # The caller may have read them before it had the lock.
        devices = [self._ledger.device(device.id) for device in devices]
        holders = self._holders(devices)
        failure = None
        for device in devices:
            self._record_holder(device, holders)
            try:
                self._reconcile_one(device, holders, device.provider)
            except placement.PlacementError as exc:
                failure = exc
        if failure:
            raise failure
        return holders

    def holder_of(self, device: Device) -> str | None:
        """Return the instance that has a device, by a claim or in a guest."""
        return holder_in(self._holders([device]), device)

    def _holders(self, devices: Collection[Device]) -> dict[str, str]:
        """Find who has these devices, through any function that they have."""
        snapshot = self._ledger.snapshot()
        ports = {
            port.id: port
            for device in devices
            for port in (*snapshot.ports(device), device)
        }.values()
        parents = self.scanner.parents()
        addresses = {port.address for port in ports}
        addresses |= {
            child for child, parent in parents.items() if parent in addresses
        }
        claims = self.scanner.claims()
        in_guests = self.guests.holders(ports, addresses, claims.values())
        return sharing.with_indirect_holders(
            in_guests | claims, parents, list(ports)
        )

    def _record_holder(
        self, device: Device, holders: Mapping[str, str]
    ) -> None:
        holder = holder_in(holders, device)
        if holder and device.held_by(holder) != device:
            with self.store.locked(device) as current:
                self.store.save(current.held_by(holder))

    def _reconcile_one(
        self, device: Device, holders: Mapping[str, str], provider: str | None
    ) -> Device:
        store = self.store
        with store.locked(device) as device:
            if device.provider != provider:
                device = device.having(provider=provider, confirmed=None)
                if device.is_available and store.is_allocated(device):
                    device = device.after(
                        Event.FOUND_IN_USE, Reason.of(Code.ALLOCATED)
                    )
                device = store.save(device)
            if device.state is State.IN_USE:
                if device.instance_id and not device.project_id:
                    found = store.allocation_of(device.instance_id)
                    device = store.save(
                        device.having(project_id=found.project_id)
                    )
                if not (
                    holder_in(holders, device) or store.is_allocated(device)
                ):
                    device = store.save(
                        device.queued(Event.VACATED, Reason.of(Code.USED))
                    )
            return store.sync(device)


def holder_in(holders: Mapping[str, str], device: Device) -> str | None:
    """Return the instance that has a device.

    A missing device is held only by the instance that had it before.
    """
    holder = holders.get(device.address)
    if device.present or (
        device.state is State.IN_USE and holder == device.instance_id
    ):
        return holder
    return None


def _is_pending(
    device: Device, holders: Mapping[str, str], snapshot: Snapshot
) -> bool:
    is_unconfirmed = bool(device.provider and not device.confirmed)
    waits = device.present and sharing.unclean_port(
        device, snapshot.ports(device)
    )
    match device.state:
        case State.IN_USE:
            return not holder_in(holders, device)
        case State.DIRTY:
            return is_unconfirmed
        case State.RETURNING:
            return is_unconfirmed if waits else True
        case State.AVAILABLE:
            return bool(waits)
        case _:
            return False
