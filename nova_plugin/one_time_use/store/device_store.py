"""Changing a device's state in the ledger and in Placement, in a safe order.

The ledger is always written first. It says "in use" before Placement reserves
the device, and "returning" before the reservation is cleared. So after a crash
between any two writes, :meth:`DeviceStore.sync` knows what Placement lacks.
"""

from collections.abc import Iterator, Sequence
import contextlib
import dataclasses

from oslo_log import log as logging
import tenacity

from nova_plugin.one_time_use import sharing
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import CleanAttempt
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.store.ledger import Ledger
from nova_plugin.one_time_use.store.ledger import LedgerError
from nova_plugin.one_time_use.store.placement import Allocation
from nova_plugin.one_time_use.store.placement import Conflict
from nova_plugin.one_time_use.store.placement import Inventory
from nova_plugin.one_time_use.store.placement import NoInventory
from nova_plugin.one_time_use.store.placement import Placement
from nova_plugin.one_time_use.store.placement import PlacementError
from nova_plugin.one_time_use.store.snapshot import Snapshot
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State
from outfitter import errors

LOG = logging.getLogger(__name__)

#: The failures that may pass, and that leave a device safe meanwhile.
FAULTS = (LedgerError, PlacementError)

_retry_on_conflict = tenacity.retry(
    retry=tenacity.retry_if_exception_type(Conflict),
    stop=tenacity.stop_after_attempt(4),
    reraise=True,
)


class Refused(Exception):
    """The state of a device, or of its host, does not allow an action."""

    def __init__(
        self, message: str, code: errors.Code = errors.Code.REQUEST_CONFLICT
    ) -> None:
        super().__init__(message)
        #: The API's error code, for an action that an operator asked for.
        self.code = code


@dataclasses.dataclass(frozen=True)
class DeviceStore:
    ledger: Ledger
    placement: Placement

    def latest_known(self) -> Snapshot:
        """Return the records or, during a fault, what they last were."""
        try:
            return self.ledger.snapshot()
        except LedgerError:
            if self.ledger.last_snapshot is None:
                raise
            return self.ledger.last_snapshot

    @contextlib.contextmanager
    def locked(self, device: Device) -> Iterator[Device]:
        """Lock a device and its other ports, and yield its current record."""
        while True:
            ports = [device, *self.other_ports(device)]
            with self.ledger.lock(*(port.address for port in ports)):
                current = self.ledger.device(device.id)
                if current.address == device.address:
                    yield current
                    return
            # The device has moved, so the lock was that of its old address.
            device = current

    def save(
        self,
        device: Device,
        user_id: str | None = None,
        clean: CleanAttempt | None = None,
    ) -> Device:
        """Write a locked device to the ledger, and return it as stored."""
        self.ledger.save(device, user_id=user_id, clean=clean)
        _log_events(device)
        return device.having(unsaved_events=())

    def save_all(self, devices: Sequence[Device]) -> None:
        """Write locked devices to the ledger, all or none."""
        self.ledger.save(*devices)
        for device in devices:
            _log_events(device)

    def set_provider(self, device: Device, provider: str) -> None:
        with self.locked(device) as device:
            self.save(device.having(provider=provider, confirmed=None))

    def allocation_of(self, instance: str) -> Allocation:
        return self.placement.allocation(instance)

    def is_allocated(self, device: Device) -> bool:
        """Say whether a device is allocated, through any of its ports."""
        return any(
            port.provider and self.placement.is_allocated(port.provider)
            for port in (device, *self.other_ports(device))
        )

    def reallocate(self, instance: str, old: str, new: str) -> bool:
        """Move an instance's allocation from one provider to another.

        Return False if the new provider is reserved or allocated by now.
        """
        try:
            self.placement.reallocate(instance, old, new)
        except Conflict:
            return False
        return True

    def unclean_port(self, device: Device) -> Device | None:
        """Return another port of a drive, if this one has to wait for it."""
        return sharing.unclean_port(device, self.other_ports(device))

    def other_ports(self, device: Device) -> list[Device]:
        if not sharing.drive_of(device):
            return []
        return sharing.other_ports(
            device, self.ledger.snapshot().ports(device)
        )

    def sync(self, device: Device) -> Device:
        """Make the ledger and Placement agree on a locked, saved device."""
        port = self.unclean_port(device) if device.present else None
        if port and device.is_clean:
            reason = Reason.of(Code.PORT_NOT_CLEAN, address=port.address)
            if (device.state, device.reason) != (State.RETURNING, reason):
                device = self.save(device.after(Event.PORT_NOT_CLEAN, reason))
        if not (device.in_placement and device.present):
            return device if port else self._finish_return(device)
        if device.provider is None:
            return device
        return self._sync_provider(device.id, device.provider, bool(port))

    @_retry_on_conflict
    def _sync_provider(
        self, device_id: str, provider: str, waits_for_port: bool
    ) -> Device:
        # An attempt that met a conflict may have changed the record.
        device = self.ledger.device(device_id)
        try:
            inventory = self.placement.inventory(
                provider, device.resource_class
            )
        except NoInventory as exc:
            # Nova's next report writes one, with any reservation in it.
            if device.is_available and exc.has_reservation:
                return self.save(_found_reserved(device))
            if device.confirmed:
                return self.save(device.having(confirmed=None))
            return device
        if waits_for_port and device.is_clean:
            return self._withhold(device, inventory)
        return self._sync_inventory(device, inventory)

    def _withhold(self, device: Device, inventory: Inventory) -> Device:
        """Keep a clean port reserved while its drive's other is not clean."""
        if not inventory.is_reserved:
            inventory = self.placement.reserve(inventory, True)
        if device.confirmed == inventory.version:
            return device
        return self.save(device.having(confirmed=inventory.version))

    def _sync_inventory(self, device: Device, inventory: Inventory) -> Device:
        if device.state is State.RETURNING:
            # reserved=0 is written even if it is 0 already. The new generation
            # makes Placement refuse a delayed request that would reserve it.
            self.placement.reserve(inventory, False)
            return self._finish_return(device)
        if device.is_available:
            if not inventory.is_reserved:
                return device
            device = _found_reserved(device)
        elif not inventory.is_reserved:
            confirmed = device.confirmed
            if confirmed and confirmed.precedes(inventory.version):
                reason = Reason.of(Code.UNRESERVED)
                device = self.save(device.after(Event.UNRESERVED, reason))
                if device.is_available:
                    return device
            elif confirmed:
                # That reservation is lost, so a later reserved=0 must not be
                # taken for an operator's clearing of it.
                device = self.save(device.having(confirmed=None))
            inventory = self.placement.reserve(inventory, True)
            LOG.warning(
                'Reserved one-time-use device %s, which is %s.',
                device.address,
                device.state,
            )
        if (
            device.state is State.DIRTY
            and device.confirmed != inventory.version
        ):
            device = self.save(device.having(confirmed=inventory.version))
        return device

    def _finish_return(self, device: Device) -> Device:
        if device.state is not State.RETURNING:
            return device
        return self.save(device.after(Event.RETURNED, device.reason))

    def burn(
        self, devices: Sequence[Device], instance: str, project: str | None
    ) -> None:
        """Record devices as an instance's, and reserve them: all or none.

        The other ports of a drive are burned with it.

        :raises Refused: If one of them is not available.
        """
        ports = {
            port.id: port
            for device in devices
            for port in (device, *self.other_ports(device))
        }
        devices = [port for port in ports.values() if port.present]
        with (
            self.ledger.lock(*(device.address for device in devices)),
            contextlib.ExitStack() as undo,
        ):
            for port in ports.values():
                if not (port.present or port.is_available):
                    raise Refused(f'Port {port.address} is {port.state}.')
            for device in devices:
                undo.callback(self._undo_burn, self.ledger.device(device.id))
                self._burn(device.id, instance, project)
            undo.pop_all()
        for device in devices:
            LOG.info(
                'Burned one-time-use device %s',
                device.address,
                instance_uuid=instance,
            )

    @_retry_on_conflict
    def _burn(
        self, device_id: str, instance: str, project: str | None
    ) -> None:
        device = self.ledger.device(device_id)
        _check_available(device)
        inventory = None
        if device.in_placement:
            if device.provider is None:
                raise Refused(f'Device {device.address} has no provider yet.')
            inventory = self.placement.inventory(
                device.provider, device.resource_class
            )
            _check_available(self._sync_inventory(device, inventory))
        burned = self.save(
            device.after(
                Event.CLAIMED, instance_id=instance, project_id=project
            )
        )
        if inventory:
            try:
                self.placement.reserve(inventory, True)
            except Conflict:
                self.save(
                    _unclaimed(
                        burned, Event.CLAIM_RETRIED, device.reason, device
                    )
                )
                raise

    def _undo_burn(self, before: Device) -> None:
        """Return a device that was burned for a guest that never had it."""
        try:
            current = self.ledger.device(before.id)
            if before.is_available and current.state is State.IN_USE:
                reason = Reason.of(Code.CLAIM_FAILED)
                undone = _unclaimed(
                    current, Event.CLAIM_FAILED, reason, before
                )
                self.sync(self.save(undone))
        except FAULTS as exc:
            LOG.warning(
                'Device %s is not returned yet: %s', before.address, exc
            )


def _check_available(device: Device) -> None:
    if not device.is_available:
        raise Refused(f'Device {device.address} is {device.state}.')


def _found_reserved(device: Device) -> Device:
    return device.after(
        Event.FOUND_RESERVED, Reason.of(Code.FOUND_RESERVED), to_clean=False
    )


def _unclaimed(
    burned: Device, event: Event, reason: Reason | None, before: Device
) -> Device:
    """Take back a burn, so that the record names the last real user again."""
    return burned.after(
        event,
        reason,
        instance_id=before.instance_id,
        project_id=before.project_id,
        erased=before.erased,
        verified=before.verified,
    )


def _log_events(device: Device) -> None:
    if device.unsaved_events:
        LOG.debug(
            'Device %(address)s is %(state)s%(doubt)s after %(events)s. '
            'Reason: %(reason)r',
            {
                'address': device.address,
                'state': device.state,
                'doubt': f' as {device.doubt}' if device.doubt else '',
                'events': ', '.join(device.unsaved_events),
                # The quoting keeps an operator's own text on one line.
                'reason': device.reason and str(device.reason),
            },
        )
