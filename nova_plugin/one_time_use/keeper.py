"""Changing a device's state in the ledger and in Placement, in a safe order.

The ledger is written first, both ways: it says "in use" before the burn, and
"returning" before the zero. So after a crash between any two writes,
:meth:`Keeper.align` can tell which way Placement has to go.
"""

from collections.abc import Iterator, Sequence
import contextlib
import dataclasses

from oslo_log import log as logging

from nova_plugin.one_time_use import ledger as ledgers
from nova_plugin.one_time_use import placement as placements
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import State

LOG = logging.getLogger(__name__)

#: What can go wrong for a while, and leaves the device safe.
FAULTS = (ledgers.LedgerError, placements.PlacementError)

_ATTEMPTS = 4


class Refused(Exception):
    """The device's state does not allow this."""


@dataclasses.dataclass(frozen=True)
class Keeper:
    ledger: ledgers.Ledger
    placement: placements.Placement

    @contextlib.contextmanager
    def locked(self, device: Device) -> Iterator[Device]:
        """Hold a device's lock, and yield its record as it is now."""
        while True:
            with self.ledger.lock(device.address):
                current = self.ledger.device(device.id)
                if current.address == device.address:
                    yield current
                    return
            device = current

    def save(self, device: Device, user_id: str | None = None) -> Device:
        self.ledger.save(device, user_id=user_id)
        return device

    def is_allocated(self, device: Device) -> bool:
        return bool(
            device.provider and self.placement.is_allocated(device.provider)
        )

    def align(self, device: Device) -> Device:
        """Make the ledger and Placement agree on a device that is locked."""
        if not (device.in_placement and device.present):
            return self._returned(device)
        if (provider := device.provider) is None:
            return device
        for _ in range(_ATTEMPTS):
            try:
                inventory = self.placement.inventory(provider)
                return self._align(device, inventory)
            except placements.Conflict:
                device = self.ledger.device(device.id)
            except placements.NoInventory:
                # Nova's next report writes one, with any reservation in it.
                if device.confirmed:
                    device = self.save(device.having(confirmed=None))
                return device
        raise _contended(device)

    def _align(
        self, device: Device, inventory: placements.Inventory
    ) -> Device:
        if device.state is State.RETURNING:
            # Even a zero is written, to outdate a burn that is on its way.
            self.placement.reserve(inventory, False)
            return self._returned(device)
        if device.is_available:
            if not inventory.is_reserved:
                return device
            device = device.becomes(
                State.DIRTY,
                'It was found reserved, and waits for an operator.',
                to_clean=False,
            )
        elif not inventory.is_reserved:
            if device.confirmed and device.confirmed.precedes(
                inventory.version
            ):
                return self.save(
                    device.becomes(
                        State.AVAILABLE, 'An operator set reserved=0.'
                    )
                )
            if device.confirmed:
                # That reservation is lost, and vouches for no later zero.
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

    def _returned(self, device: Device) -> Device:
        if device.state is not State.RETURNING:
            return device
        return self.save(device.becomes(State.AVAILABLE, device.reason))

    def burn(
        self, devices: Sequence[Device], instance: str, project: str | None
    ) -> None:
        """Give devices to an instance: all of them or, raising, none."""
        with (
            self.ledger.lock(*(x.address for x in devices)),
            contextlib.ExitStack() as undo,
        ):
            for device in devices:
                before = self.ledger.device(device.id)
                undo.callback(self._unburn, before)
                self._burn(before, instance, project)
            undo.pop_all()
        for device in devices:
            LOG.info(
                'Burned one-time-use device %s',
                device.address,
                instance_uuid=instance,
            )

    def _burn(
        self, device: Device, instance: str, project: str | None
    ) -> None:
        if not device.in_placement:
            self.save(_available(device).held_by(instance, project))
            return
        if device.provider is None:
            raise Refused(f'Device {device.address} has no provider yet.')
        for _ in range(_ATTEMPTS):
            inventory = self.placement.inventory(device.provider)
            _available(self._align(_available(device), inventory))
            self.save(device.held_by(instance, project))
            try:
                self.placement.reserve(inventory, True)
                return
            except placements.Conflict:
                self.save(device)
        raise _contended(device)

    def _unburn(self, before: Device) -> None:
        """Give back a device that the guest never saw."""
        try:
            now = self.ledger.device(before.id)
            if before.is_available and now.state is State.IN_USE:
                reason = 'The claim failed before the guest had it.'
                self.align(self.save(before.becomes(State.RETURNING, reason)))
        except FAULTS as exc:
            LOG.warning('Device %s is not back yet: %s', before.address, exc)

    def request_clean(self, device: Device, user_id: str | None) -> Device:
        """Have the cleaner take a device, whether or not it was used."""
        with self.locked(device) as device:
            self._check_idle(device)
            if not device.present:
                raise Refused(f'Device {device.address} is not on its host.')
            if self.is_allocated(device):
                raise Refused(f'Device {device.address} is allocated.')
            device = device.queued('An operator asked for a clean.')
            return self._align_or_leave(self.save(device, user_id))

    def release(
        self, device: Device, user_id: str | None, reason: str
    ) -> Device:
        """Return a device on an operator's word that it is clean."""
        with self.locked(device) as device:
            self._check_idle(device)
            if device.is_available:
                raise Refused(f'Device {device.address} is available already.')
            device = device.becomes(State.RETURNING, f'Released: {reason}')
            return self._align_or_leave(self.save(device, user_id))

    def _check_idle(self, device: Device) -> None:
        if device.state is State.IN_USE:
            raise Refused(
                f'Device {device.address} is in use, and is not released '
                f'until no allocation, claim or guest holds it.'
            )
        if self.ledger.is_worked_on(device.address):
            raise Refused(f'Device {device.address} is being cleaned.')

    def _align_or_leave(self, device: Device) -> Device:
        try:
            return self.align(device)
        except placements.PlacementError as exc:
            LOG.warning('Placement will be told later: %s', exc)
            return device


def _available(device: Device) -> Device:
    if not device.is_available:
        raise Refused(f'Device {device.address} is {device.state}.')
    return device


def _contended(device: Device) -> placements.PlacementError:
    return placements.PlacementError(
        f'The provider of device {device.address} keeps changing.'
    )
