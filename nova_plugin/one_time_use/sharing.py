"""PCI functions that lead to the same data.

The ports of a dual-port drive are two functions of one drive, and a
virtual function is a part of its physical function.
"""

from collections.abc import Iterable, Mapping, Sequence
import dataclasses

from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Facts
from nova_plugin.one_time_use.transitions import State


def drive_of(facts: Facts) -> tuple[str, str] | None:
    """Return the vendor and serial that identify an NVMe drive."""
    if not (facts.is_nvme and facts.serial):
        return None
    return facts.model.partition(':')[0], facts.serial


def other_ports(device: Device, devices: Iterable[Device]) -> list[Device]:
    """Return the records of a drive's other ports, even missing ones."""
    if not (drive := drive_of(device)):
        return []
    return [
        port
        for port in devices
        if port.id != device.id and drive_of(port) == drive
    ]


def unclean_port(device: Device, devices: Iterable[Device]) -> Device | None:
    """Return another port of a drive that keeps it from being given out."""
    if device.state is State.CHECKING:
        # It waits for its own check first.
        return None
    for port in other_ports(device, devices):
        if not port.is_clean or port.state is State.CHECKING:
            return port
    return None


def with_all_ports_flagged(
    seen: Sequence[Facts], records: Mapping[str, Device]
) -> list[Facts]:
    """Extend ``one_time_use`` from one port of a drive to the others.

    :param records: The ledger's records, by address. A port that a guest has
        shows no serial, so its serial is taken from its record.
    """

    def drive(facts: Facts) -> tuple[str, str] | None:
        return drive_of(facts) or drive_of(records.get(facts.address, facts))

    flagged = {drive(facts) for facts in seen if facts.flagged} - {None}
    return [
        dataclasses.replace(facts, flagged=True)
        if drive(facts) in flagged
        else facts
        for facts in seen
    ]


def with_indirect_holders(
    holders: Mapping[str, str],
    parents: Mapping[str, str],
    devices: Sequence[Device],
) -> dict[str, str]:
    """Add the functions that each instance reaches through those it has.

    :param holders: The instance that has each address.
    :param parents: The physical function of each virtual one, by address.
    """
    found = {
        parents[address]: instance
        for address, instance in holders.items()
        if address in parents
    } | dict(holders)
    drives = [
        (device.address, drive)
        for device in devices
        if device.present and (drive := drive_of(device))
    ]
    held = {
        drive: found[address] for address, drive in drives if address in found
    }
    return {
        address: held[drive] for address, drive in drives if drive in held
    } | found
