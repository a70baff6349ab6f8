"""Matching the ledger's records to the PCI devices that the host has.

An address can change with the firmware, or when a card is moved. A serial
cannot, but many devices have none, and a device that a guest has shows none.
"""

import collections
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
import dataclasses
from typing import TypeVar

from nova_plugin.one_time_use import sharing
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Facts

_Item = TypeVar('_Item', bound=Facts)


@dataclasses.dataclass(frozen=True)
class Matches:
    #: The record of the device at each address, where there is one.
    records: Mapping[str, Device]
    #: The ids of the records that are known to be of that very device: by its
    #: serial, or because it has stayed plugged into a running host.
    certain: frozenset[str]
    #: The records of the devices that the host does not have.
    missing: Sequence[Device]
    #: The models that have lost one PCI address and gained another.
    renumbered: frozenset[str]


def match(known: Sequence[Device], seen: Sequence[Facts]) -> Matches:
    by_serial = _pair(known, seen, _serial)
    records = _pair_by_address(known, seen, by_serial)
    _pair_ports(known, seen, records)
    found = {device.id for device in records.values()}
    certain = {device.id for device in by_serial.values()}
    missing = [device for device in known if device.id not in found]
    lost = {device.model for device in missing if device.present}
    gained = set()
    for facts in seen:
        if not (device := records.get(facts.address)):
            if facts.flagged:
                gained.add(facts.model)
        elif _has_stayed(device, facts):
            certain.add(device.id)
        elif device.inode and not facts.inode:
            lost.add(device.model)
    return Matches(
        records, frozenset(certain), missing, frozenset(lost & gained)
    )


def _has_stayed(device: Device, facts: Facts) -> bool:
    """Say whether a device has been plugged in ever since it was recorded."""
    return device.present and (
        (device.address, device.boot_id, device.inode)
        == (facts.address, facts.boot_id, facts.inode)
    )


def has_been_away(device: Device, facts: Facts) -> bool:
    """Say whether a device could have been used elsewhere since its record."""
    if not device.present:
        return True
    if device.boot_id is None or device.inode == facts.inode:
        return False
    # Nova goes on listing a device that the kernel has lost. A clean one must
    # not be offered meanwhile, and the others are judged when they are back.
    if facts.inode is None:
        return device.is_clean
    if device.inode is None:
        return True
    # A server's device that has only changed slots stays that server's.
    if device.belongs_to_server and device.address != facts.address:
        return False
    return device.boot_id == facts.boot_id


def could_be_same(first: Facts, second: Facts) -> bool:
    """Say whether neither model nor serial tells two devices apart."""
    serials = {first.serial, second.serial} - {None}
    return first.model == second.model and len(serials) < 2


def _serial(facts: Facts) -> Hashable | None:
    # The functions of one card share its serial.
    function = facts.address.rpartition('.')[2]
    return (facts.model, facts.serial, function) if facts.serial else None


def _pair(
    known: Iterable[Device],
    seen: Iterable[Facts],
    key: Callable[[Facts], Hashable | None],
) -> dict[str, Device]:
    """Pair a device with a record, if no other of either has the same key."""

    def unique(items: Iterable[_Item]) -> dict[Hashable, _Item]:
        groups = collections.defaultdict(list)
        for item in items:
            groups[key(item)].append(item)
        return {
            name: group[0]
            for name, group in groups.items()
            if name and len(group) == 1
        }

    records = unique(known)
    return {
        facts.address: records[name]
        for name, facts in unique(seen).items()
        if name in records
    }


def _pair_by_address(
    known: Iterable[Device],
    seen: Iterable[Facts],
    paired: Mapping[str, Device],
) -> dict[str, Device]:
    taken = {device.id for device in paired.values()}
    unmatched = collections.defaultdict(list)
    # An address may have had several devices. The latest is the likeliest,
    # and after that a dirty one is the safest guess.
    for device in sorted(
        known, key=lambda device: (not device.present, device.is_clean)
    ):
        if device.id not in taken:
            unmatched[device.address].append(device)
    matched = dict(paired)
    for facts in seen:
        for device in unmatched[facts.address]:
            if could_be_same(facts, device):
                matched.setdefault(facts.address, device)
    return matched


def _pair_ports(
    known: Iterable[Device], seen: Iterable[Facts], records: dict[str, Device]
) -> None:
    """Pair the ports of drives that have moved, which share one serial."""
    taken = {device.id for device in records.values()}
    unmatched = collections.defaultdict(list)
    for device in known:
        if device.id not in taken and (drive := sharing.drive_of(device)):
            unmatched[drive].append(device)
    for facts in seen:
        drive = sharing.drive_of(facts)
        if drive and unmatched[drive] and facts.address not in records:
            records[facts.address] = unmatched[drive].pop(0)
