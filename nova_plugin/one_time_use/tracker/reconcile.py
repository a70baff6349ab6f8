"""Keeping the ledger up to date with a host's devices and their users.

Everything here runs under the resource tracker's lock, so it never sees a
claim that is half made.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
import dataclasses
import functools
import time
from typing import Any

from nova_plugin.one_time_use import sharing
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Facts
from nova_plugin.one_time_use.store import device_store
from nova_plugin.one_time_use.store import placement
from nova_plugin.one_time_use.tracker import hypervisor
from nova_plugin.one_time_use.tracker import trust
from nova_plugin.one_time_use.tracker.revisions import Revisions
from nova_plugin.one_time_use.tracker.scanning import Scanner
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State

#: The failures that may pass, and that leave every device safe meanwhile.
FAULTS = (*device_store.FAULTS, hypervisor.GuestsUnknown)

# The seconds between two checks for an operator's reserved=0.
_PLACEMENT_POLL_INTERVAL = 10


class HostDevices:
    """The one-time-use devices of one compute node."""

    def __init__(
        self,
        store: device_store.DeviceStore,
        scanner: Scanner,
        revisions: Revisions,
        driver: Any,
        node: Any,
        tracked: Collection[str],
        quarantine_new: bool,
    ) -> None:
        """:param tracked: The resource tracker's own set of instances."""
        self.store = store
        self.scanner = scanner
        self._revisions = revisions
        self._ledger = store.ledger
        self._driver = driver
        self._node = node
        self._tracked = tracked
        self._quarantine_new = quarantine_new
        # Each record as it was when it last agreed with a provider.
        self._agreed: dict[str, tuple[Device, placement.Provider | None]] = {}
        self._next_poll = 0.0
        self._polled: set[placement.Provider] = set()
        self.has_audited = False

    def provider_name(self, address: str) -> str:
        return f'{self._node.hypervisor_hostname}_{address.upper()}'

    def guarded(self) -> dict[str, Device]:
        """Return the devices that are present and guarded, by address."""
        devices = self._ledger.devices()
        return {
            device.address: device
            for device in devices
            if device.present and device.is_guarded
        }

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
        seen = self.scanner.scan()
        known = self._ledger.devices()
        is_tracked = functools.cache(self._is_tracked)
        found = self._reviewed(known, seen, is_tracked)
        if any(device not in known for device in found):
            addresses = [facts.address for facts in (*seen, *known)]
            with self._ledger.lock(*addresses):
                seen, known = self.scanner.scan(), self._ledger.devices()
                found = self._reviewed(known, seen, is_tracked)
                self.store.save_all(
                    [device for device in found if device not in known]
                )
        self._revisions.accept(found)

    def preview(self) -> list[Device]:
        """Return what :meth:`identify` would record, without Placement."""
        return self._reviewed(
            self._ledger.devices(), self.scanner.scan(), lambda facts: False
        )

    def _reviewed(
        self,
        known: Sequence[Device],
        seen: Sequence[Facts],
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
        evidence = trust.Evidence(
            self._claims(known), self._revisions, is_tracked
        )
        return trust.review(known, seen, evidence, self._quarantine_new)

    def _is_tracked(self, facts: Facts) -> bool:
        client = self.store.placement
        tracked = client.providers(self._node.uuid, one_time_use=True)
        if not (provider := tracked.get(self.provider_name(facts.address))):
            return False
        try:
            client.inventory(provider.uuid, facts.resource_class)
        except placement.NoInventory:
            return False
        return True

    def label_pci_devices(self) -> list[Any]:
        """Copy the revisions to Nova's objects, and return those changed."""
        return self._revisions.label(
            self._ledger.devices(), self.scanner.pci_devices()
        )

    def audit(self) -> None:
        """Check every device against its guests and against Placement."""
        self.identify()
        known = self._ledger.devices()
        devices = [device for device in known if device.is_guarded]
        if not devices:
            self.has_audited = True
            return
        holders = self._holders()
        for device in devices:
            self._record_holder(device, holders)
        providers = self.store.placement.providers(self._node.uuid)
        failure = None
        for device in devices:
            provider = None
            if device.present and device.in_placement:
                provider = providers.get(self.provider_name(device.address))
            if self._agreed.get(device.id) == (device, provider) and not (
                _is_pending(device, holders, known)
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
        """Return the devices for which a change of state is due."""
        known = self._ledger.devices()
        claims = self._claims(known)
        return [
            device for device in known if _is_pending(device, claims, known)
        ]

    def changed_in_placement(self) -> list[Device]:
        """Return the idle, reserved devices whose provider has changed."""
        if time.monotonic() < self._next_poll:
            return []
        self._next_poll = time.monotonic() + _PLACEMENT_POLL_INTERVAL
        # While a device is allocated, reserved=0 does not get it scheduled.
        waiting = {
            device.provider: device
            for device in self._ledger.devices()
            if device.provider
            and device.state not in (State.AVAILABLE, State.IN_USE)
        }
        if not waiting:
            return []
        before = self._polled
        found = self.store.placement.providers(self._node.uuid)
        self._polled = set(found.values())
        changed = {provider.uuid for provider in self._polled - before}
        return [device for uuid, device in waiting.items() if uuid in changed]

    def reconcile(self, devices: Collection[Device]) -> None:
        """Audit only these devices, on their recorded providers."""
        holders = self._holders() if devices else {}
        failure = None
        for device in devices:
            self._record_holder(device, holders)
            try:
                self._reconcile_one(device, holders, device.provider)
            except placement.PlacementError as exc:
                failure = exc
        if failure:
            raise failure

    def holder_of(self, device: Device) -> str | None:
        """Return the instance that has a device, by a claim or in a guest."""
        return _holder(device, self._holders())

    def _claims(self, known: Sequence[Device]) -> dict[str, str]:
        return sharing.with_indirect_holders(
            self.scanner.claims(), self.scanner.parents(), known
        )

    def _holders(self) -> dict[str, str]:
        known = self._ledger.devices()
        claims = self.scanner.claims()
        instances = {*self._tracked, *claims.values()}
        return sharing.with_indirect_holders(
            hypervisor.holders(self._driver, known, instances) | claims,
            self.scanner.parents(),
            known,
        )

    def _record_holder(
        self, device: Device, holders: Mapping[str, str]
    ) -> None:
        holder = _holder(device, holders)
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
                    _holder(device, holders) or store.is_allocated(device)
                ):
                    device = store.save(
                        device.queued(Event.VACATED, Reason.of(Code.USED))
                    )
            return store.sync(device)


def _holder(device: Device, holders: Mapping[str, str]) -> str | None:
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
    device: Device, holders: Mapping[str, str], known: Sequence[Device]
) -> bool:
    is_unconfirmed = bool(device.provider and not device.confirmed)
    waits = device.present and sharing.unclean_port(device, known)
    match device.state:
        case State.IN_USE:
            return not _holder(device, holders)
        case State.DIRTY:
            return is_unconfirmed
        case State.RETURNING:
            return is_unconfirmed if waits else True
        case State.AVAILABLE:
            return bool(waits)
        case _:
            return False
