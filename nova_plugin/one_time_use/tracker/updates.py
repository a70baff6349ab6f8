"""Bringing one record of the ledger up to date with where its device is."""

from collections.abc import Sequence
import dataclasses
import uuid

from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.firmware import Firmware
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Doubt
from nova_plugin.one_time_use.records import Drive
from nova_plugin.one_time_use.records import Facts
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State

_RESET_ONLY = Reason.of(Code.CLEANED, method='pci-reset')
# The quarantines of new devices, in records from before there was a doubt.
_DOUBTS: dict[str, Doubt] = {
    Code.NEVER_SEEN: Doubt.NEW,
    Code.MAY_BE_ANOTHER: Doubt.NEW_OR_USED,
}


def upgraded(device: Device, host_devices: Sequence[Facts]) -> Device:
    """Correct a record from before records had revisions."""
    if device.revision:
        return device
    # The serial may be the placeholder that the kernel shows during a reset.
    device = device.having(serial=sysfs.valid_serial(device.serial))
    if device.state is State.QUARANTINED and device.reason:
        return device.having(
            doubt=_DOUBTS.get(device.reason.code, device.doubt)
        )
    drives = {facts.model for facts in host_devices if facts.is_nvme}
    if (
        device.is_clean
        and device.reason == _RESET_ONLY
        and device.model in drives
    ):
        return device.queued(Event.MAY_BE_USED, Reason.of(Code.ONLY_RESET))
    return device


def missing(device: Device) -> Device:
    """Return the record of a device that the host does not have."""
    if not device.present:
        return device
    return _without_address(device).having(present=False)


def seen(
    old: Device | None,
    facts: Facts,
    occupants: Sequence[Device],
    is_held: bool,
) -> Device:
    """Return the record of a device that the host has.

    :param occupants: The records that had its address until now.
    :param is_held: Whether a server has that address.
    """
    values = dataclasses.asdict(facts)
    # with_drive() records these, once it is known who has had the drive.
    del values['kernel_model'], values['kernel_firmware']
    if old is None:
        return Device(id=str(uuid.uuid4()), revision=1, **values)
    if old.address != facts.address:
        old = _moved(_without_address(old), occupants, is_held)
    return old.having(
        **values
        | {
            'serial': facts.serial or old.serial,
            'resource_class': facts.resource_class or old.resource_class,
            'is_nvme': facts.is_nvme or old.is_nvme,
        },
        present=True,
        revision=old.revision or 1,
    )


def with_drive(device: Device, facts: Facts) -> Device:
    """Add what the kernel shows of a drive, unless that is nothing new.

    The cleaner asks the drive itself, so its readings are more recent than a
    value that the kernel has shown all along.
    """
    model, firmware = facts.kernel_model, facts.kernel_firmware
    if model and model != device.kernel_model:
        drive = dataclasses.replace(device.drive or Drive(), model=model)
        device = device.having(drive=drive, kernel_model=model)
    if not firmware:
        return device
    drive = device.drive or Drive()
    if firmware not in (device.kernel_firmware, drive.firmware):
        device = device.with_reading(
            dataclasses.replace(
                drive, firmware=firmware, firmware_slots=None, next_slot=None
            )
        )
    device = device.having(kernel_firmware=firmware)
    return device.compared(Firmware(firmware)) if device.is_clean else device


def _without_address(device: Device) -> Device:
    """Drop what was true only of the address that a device has left."""
    if device.state is State.CLEANING:
        device = device.after(Event.MOVED, Reason.of(Code.MOVED_DURING_CLEAN))
    return device.having(provider=None, confirmed=None)


def _moved(
    device: Device, occupants: Sequence[Device], is_held: bool
) -> Device:
    origin = device.address
    if device.is_available and not all(
        occupant.is_available for occupant in occupants
    ):
        # The reservation at its new address was made for another device.
        return device.after(Event.MOVED, Reason.of(Code.MOVED, address=origin))
    # Nova gives a server an address, and does not follow its device.
    if device.state is State.IN_USE:
        reason = Reason.of(
            Code.MOVED_FROM_SERVER, address=origin, server=device.instance_id
        )
    elif is_held and not device.is_clean:
        reason = Reason.of(
            Code.MOVED_TO_SERVER, address=origin, state=device.state
        )
    else:
        return device
    return device.after(Event.DISPLACED, reason, displaced=True)
