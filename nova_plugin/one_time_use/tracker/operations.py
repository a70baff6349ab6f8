"""What an operator can do with a device, under the resource tracker's lock."""

from collections.abc import Callable
import dataclasses

from oslo_log import log as logging

from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Doubt
from nova_plugin.one_time_use.store import placement
from nova_plugin.one_time_use.store.device_store import DeviceStore
from nova_plugin.one_time_use.store.device_store import Refused
from nova_plugin.one_time_use.tracker.reconcile import HostDevices
from nova_plugin.one_time_use.transitions import State
from outfitter import errors

LOG = logging.getLogger(__name__)

Operation = Callable[[HostDevices, Device], Device]


@dataclasses.dataclass(frozen=True)
class Clean:
    """Queue a device for the cleaner, whether or not it was used."""

    user_id: str | None

    def __call__(self, host: HostDevices, device: Device) -> Device:
        _check_no_virtual_function_is_claimed(host, device)
        store = host.store
        with store.locked(device) as device:
            _check_idle(store, device)
            if not device.present:
                raise Refused(
                    f'Device {device.address} is not on its host.',
                    errors.Code.OTU_DEVICE_ABSENT,
                )
            if store.is_allocated(device):
                raise Refused(
                    f'Device {device.address} has an allocation in Placement.',
                    errors.Code.OTU_DEVICE_ALLOCATED,
                )
            return _sync(
                store, store.save(device.clean_requested(), self.user_id)
            )


@dataclasses.dataclass(frozen=True)
class Release:
    """Return a device without cleaning it, because an operator says so."""

    user_id: str | None
    reason: str

    def __call__(self, host: HostDevices, device: Device) -> Device:
        holder = host.holder_of(device)
        store = host.store
        with store.locked(device) as device:
            _check_idle(store, device)
            if device.is_available:
                raise Refused(
                    f'Device {device.address} is available already.',
                    errors.Code.OTU_DEVICE_AVAILABLE,
                )
            reason = Reason.of(Code.RELEASED, text=self.reason)
            device = device.released(reason)
            if holder:
                # The server that has the device's address gets the device.
                device = device.held_by(holder).having(reason=reason)
            return _sync(store, store.save(device, self.user_id))


@dataclasses.dataclass(frozen=True)
class Retire:
    """Keep a device and its other ports out of use until a release."""

    user_id: str | None
    reason: str

    def __call__(self, host: HostDevices, device: Device) -> Device:
        store = host.store
        with store.locked(device) as device:
            # The ledger has every port before Placement is waited for.
            ports = [
                store.save(port.retired(self.reason), self.user_id)
                for port in (device, *store.other_ports(device))
            ]
            device, *_ = [_sync(store, port) for port in ports]
            return device


def on_one(host: HostDevices, device: Device, operation: Operation) -> Device:
    # The operator means the device that is there now, so look again first.
    host.identify()
    try:
        host.reconcile([host.store.ledger.device(device.id)])
    except placement.PlacementError:
        # Keeping a device out of use is safe whatever Placement has.
        if not isinstance(operation, Retire):
            raise
    return operation(host, device)


def on_new(host: HostDevices, operation: Operation) -> list[Device]:
    """Act on each new device. One that is refused is returned unchanged."""
    return [
        _on_new_device(host, device, operation)
        for device in host.store.ledger.devices()
        if device.is_new and device.present
    ]


def _on_new_device(
    host: HostDevices, device: Device, operation: Operation
) -> Device:
    if isinstance(operation, Release) and (
        device.doubt is Doubt.NEW_OR_USED or device.retirement is not None
    ):
        LOG.debug(
            'Device %s stays in quarantine: it is retired, or a server may '
            'have used it, so it is released only by name.',
            device.address,
        )
        return device
    try:
        return operation(host, device)
    except Refused as exc:
        LOG.warning('A new device stays in quarantine: %s', exc)
        return device


def _check_no_virtual_function_is_claimed(
    host: HostDevices, device: Device
) -> None:
    parents = host.scanner.parents()
    for address, server in host.scanner.claims().items():
        if parents.get(address) == device.address:
            raise Refused(
                f'Server {server} has a virtual function of device '
                f'{device.address}.',
                errors.Code.OTU_DEVICE_IN_USE,
            )


def _check_idle(store: DeviceStore, device: Device) -> None:
    if device.state is State.IN_USE:
        raise Refused(
            f'Device {device.address} is in use. Try again when no '
            f'allocation, claim or guest holds it.',
            errors.Code.OTU_DEVICE_IN_USE,
        )
    if store.ledger.is_worked_on(device.address):
        raise Refused(
            f'Device {device.address} is being cleaned.',
            errors.Code.OTU_DEVICE_CLEANING,
        )


def _sync(store: DeviceStore, device: Device) -> Device:
    try:
        return store.sync(device)
    except placement.PlacementError as exc:
        LOG.warning('Placement will be updated later: %s', exc)
        return device
