"""Keeping the ledger true to a compute host's devices and their users.

Everything here runs under the resource tracker's lock, so no claim is ever
seen half made.
"""

from collections.abc import Collection, Iterable, Mapping
import time
from typing import Any

from nova.compute import pci_placement_translator as translator
from nova.objects import fields

from nova_plugin.one_time_use import flag
from nova_plugin.one_time_use import guests
from nova_plugin.one_time_use import identity
from nova_plugin.one_time_use import keeper as keepers
from nova_plugin.one_time_use import placement
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import State

FAULTS = (*keepers.FAULTS, guests.GuestsUnknown)

# The seconds between two looks for a zero, while a device waits.
_ZERO_INTERVAL = 10
_GONE = (fields.PciDeviceStatus.REMOVED, fields.PciDeviceStatus.DELETED)


class Host:
    def __init__(
        self,
        keeper: keepers.Keeper,
        tracker: Any,
        driver: Any,
        node: Any,
        tracked: Collection[str],
        quarantine_new: bool,
    ) -> None:
        """:param tracked: The live set of the host's instances."""
        self.keeper = keeper
        self.tracker = tracker
        self._ledger = keeper.ledger
        self._driver = driver
        self._node = node
        self._tracked = tracked
        self._quarantine_new = quarantine_new
        # Each record as it was when it last agreed with a provider.
        self._agreed: dict[str, tuple[Device, placement.Provider | None]] = {}
        self._next_look = 0.0
        self._looked_at: set[placement.Provider] = set()
        self.has_swept = False

    def pci_devices(self) -> list[Any]:
        return [x for x in self.tracker.pci_devs if x.status not in _GONE]

    def provider_name(self, address: str) -> str:
        return f'{self._node.hypervisor_hostname}_{address.upper()}'

    def guarded(self) -> dict[str, Device]:
        """Return the devices that are here and in our care, by address."""
        devices = self._ledger.devices()
        return {x.address: x for x in devices if x.present and x.is_guarded}

    def unclean(self) -> dict[str, Device]:
        """Return the devices that must not be given out, by address.

        A physical function stays among them when ``device_spec`` turns to
        its virtual functions, which would show what is in it.
        """
        devices = self._ledger.devices()
        parents = {x.parent_addr for x in self.pci_devices()} - {
            x.address for x in devices if x.present
        }
        return {
            x.address: x
            for x in devices
            if not x.is_available and (x.present or x.address in parents)
        }

    def identify(self) -> None:
        """Record new, moved and missing devices, and those in use."""
        seen = list(map(self.facts, self.pci_devices()))

        def changes() -> list[Device]:
            known = self._ledger.devices()
            found = identity.reconcile(
                known, seen, self._claims(), self._quarantine_new
            )
            return [x for x in found if x not in known]

        if changes():
            everything = (*seen, *self._ledger.devices())
            with self._ledger.lock(*(x.address for x in everything)):
                self._ledger.save(*changes())

    def facts(self, device: Any) -> records.Facts:
        function = sysfs.Function(device.address)
        spec = self.tracker.dev_filter.get_devspec(device)
        tags = spec.get_tags() if spec else {}
        return records.Facts(
            address=device.address,
            model=f'{device.vendor_id}:{device.product_id}',
            # One source for each device, lest it seem to change its serial.
            serial=(
                function.nvme_serial
                if function.is_nvme
                else device.card_serial_number or None
            ),
            resource_class=spec
            and translator.get_resource_class(
                tags.get('resource_class'), device.vendor_id, device.product_id
            ),
            flagged=bool(spec and flag.is_set(spec)),
            in_placement=not tags.get('physical_network'),
            managed=tags.get('managed') != 'false',
        )

    def sweep(self) -> None:
        """Check every device against its guests and against Placement."""
        self.identify()
        devices = [x for x in self._ledger.devices() if x.is_guarded]
        if not devices:
            self.has_swept = True
            return
        holders = self._holders(devices)
        for device in devices:
            self._hold(device, holders)
        providers = self.keeper.placement.providers(self._node.uuid)
        failure = None
        for device in devices:
            provider = None
            if device.present and device.in_placement:
                provider = providers.get(self.provider_name(device.address))
            if self._agreed.get(device.id) == (device, provider) and not (
                _is_pending(device, holders)
            ):
                continue
            try:
                settled = self._settle(
                    device, holders, provider.uuid if provider else None
                )
                self._agreed[device.id] = (settled, provider)
            except placement.PlacementError as exc:
                failure = exc
        if failure:
            raise failure
        self.has_swept = True

    def pending(self) -> list[Device]:
        """Return the devices that are between two states."""
        claims = self._claims()
        return [x for x in self._ledger.devices() if _is_pending(x, claims)]

    def touched(self) -> list[Device]:
        """Return the waiting devices whose providers somebody has changed."""
        if time.monotonic() < self._next_look:
            return []
        self._next_look = time.monotonic() + _ZERO_INTERVAL
        # A zero does not put a device on offer while it is allocated.
        waiting = {
            x.provider: x
            for x in self._ledger.devices()
            if x.provider and not x.is_clean and x.state is not State.IN_USE
        }
        if not waiting:
            return []
        before = self._looked_at
        found = self.keeper.placement.providers(self._node.uuid)
        self._looked_at = set(found.values())
        changed = {x.uuid for x in self._looked_at - before}
        return [y for x, y in waiting.items() if x in changed]

    def settle(self, devices: Collection[Device]) -> None:
        """Check these devices alone, on the providers that they had."""
        holders = self._holders(devices) if devices else {}
        failure = None
        for device in devices:
            self._hold(device, holders)
            try:
                self._settle(device, holders, device.provider)
            except placement.PlacementError as exc:
                failure = exc
        if failure:
            raise failure

    def _claims(self) -> dict[str, str]:
        users = {x.address: user_of(x) for x in self.pci_devices()}
        return {x: y for x, y in users.items() if y}

    def _holders(self, devices: Iterable[Device]) -> dict[str, str]:
        claims = self._claims()
        known = {*self._tracked, *claims.values()}
        return guests.holders(self._driver, devices, known) | claims

    def _hold(self, device: Device, holders: Mapping[str, str]) -> None:
        holder = _holder(device, holders)
        if holder and device.held_by(holder) != device:
            with self.keeper.locked(device) as current:
                self.keeper.save(current.held_by(holder))

    def _settle(
        self, device: Device, holders: Mapping[str, str], provider: str | None
    ) -> Device:
        keeper = self.keeper
        with keeper.locked(device) as device:
            if device.provider != provider:
                device = device.having(provider=provider, confirmed=None)
                if device.is_available and keeper.is_allocated(device):
                    device = device.becomes(State.IN_USE, 'It is allocated.')
                keeper.save(device)
            if device.state is State.IN_USE:
                if device.instance_id and not device.project_id:
                    found = keeper.placement.allocation(device.instance_id)
                    device = keeper.save(
                        device.having(project_id=found.project_id)
                    )
                if not (
                    _holder(device, holders) or keeper.is_allocated(device)
                ):
                    device = keeper.save(device.queued('It was used.'))
            return keeper.align(device)


def user_of(pci_device: Any) -> str | None:
    """Return the instance to which Nova has given one of its devices."""
    return pci_device.instance_uuid if 'instance_uuid' in pci_device else None


def _holder(device: Device, holders: Mapping[str, str]) -> str | None:
    """Return the instance that has a device. It cannot pick up a lost one."""
    holder = holders.get(device.address)
    if device.present or (
        device.state is State.IN_USE and holder == device.instance_id
    ):
        return holder
    return None


def _is_pending(device: Device, holders: Mapping[str, str]) -> bool:
    match device.state:
        case State.IN_USE:
            return not _holder(device, holders)
        case State.DIRTY:
            return bool(device.provider and not device.confirmed)
        case state:
            return state is State.RETURNING
