"""Finding the devices for which work is due, without the tracker's lock.

What is found is only a hint. ``HostDevices.reconcile`` looks again, under the
lock.
"""

from collections.abc import Callable, Collection, Mapping
import dataclasses
import time

from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.store import placement
from nova_plugin.one_time_use.tracker import reconcile
from nova_plugin.one_time_use.transitions import State

# The seconds between two checks for an operator's reserved=0.
_PLACEMENT_POLL_INTERVAL = 10


@dataclasses.dataclass(frozen=True)
class _Stalled:
    """A device that was reconciled, and still waits for something."""

    record: Device
    #: The guest that has it without a claim, if one has.
    guest: str | None


class Poller:
    def __init__(
        self,
        host: reconcile.HostDevices,
        reconcile_locked: Callable[[Collection[Device]], Mapping[str, str]],
    ) -> None:
        """:param reconcile_locked: Calls the host's, under the lock."""
        self._host = host
        self._reconcile = reconcile_locked
        # Several threads poll, so these are replaced and never changed.
        self._stalled: Mapping[str, _Stalled] = {}
        self._providers: frozenset[placement.Provider] = frozenset()
        self._next_listing = 0.0

    def poll(self, retry_stalled: bool) -> None:
        """Make the changes of state that are due.

        :param retry_stalled: Also ask Placement and the hypervisor about the
            devices that were left waiting, and have not changed since.
        """
        self._poll_ledger(retry_stalled)
        if time.monotonic() >= self._next_listing:
            self._next_listing = time.monotonic() + _PLACEMENT_POLL_INTERVAL
            self._poll_placement()

    def _poll_ledger(self, retry_stalled: bool) -> None:
        pending = self._host.pending()
        self._stalled = stalled = {
            device.id: found
            for device in pending
            if (found := self._stalled.get(device.id))
            and found.record == device
        }
        due = [device for device in pending if device.id not in stalled]
        if retry_stalled:
            due += self._no_longer_held(stalled.values())
        if not due:
            return
        holders = self._reconcile(due)
        tried = {device.id for device in due}
        self._stalled = stalled | {
            device.id: _Stalled(device, reconcile.holder_in(holders, device))
            for device in self._host.pending()
            if device.id in tried
        }

    def _no_longer_held(self, stalled: Collection[_Stalled]) -> list[Device]:
        """Leave out the devices whose guest or allocation is still there."""
        has_guest = any(device.guest for device in stalled)
        guests = self._host.guests.uuids() if has_guest else ()
        return [
            device.record
            for device in stalled
            if not (
                device.guest in guests
                if device.guest
                else self._is_allocated(device.record)
            )
        ]

    def _is_allocated(self, device: Device) -> bool:
        try:
            return device.state is State.IN_USE and (
                self._host.store.is_allocated(device)
            )
        except placement.PlacementError:
            # Reconciling reports the fault, after it has done what it can.
            return False

    def _poll_placement(self) -> None:
        """Reconcile the idle, reserved devices whose provider has changed."""
        # While a device is allocated, reserved=0 does not get it scheduled.
        waiting = {
            device.provider: device
            for device in self._host.store.ledger.devices()
            if device.provider
            and device.state not in (State.AVAILABLE, State.IN_USE)
        }
        if not waiting:
            return
        providers = frozenset(self._host.providers().values())
        if due := [
            waiting[provider.uuid]
            for provider in providers - self._providers
            if provider.uuid in waiting
        ]:
            self._reconcile(due)
        self._providers = providers
