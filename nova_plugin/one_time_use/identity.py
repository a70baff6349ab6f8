"""Telling which of a host's devices each record of the ledger is about.

An address can change with the firmware, or when a card is moved. A serial
cannot, but many devices have none, and a guest's device shows none.
"""

import collections
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
import dataclasses
from typing import TypeVar
import uuid

from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Facts
from nova_plugin.one_time_use.records import State

_Item = TypeVar('_Item', bound=Facts)


def reconcile(
    known: Sequence[Device],
    seen: Sequence[Facts],
    holders: Mapping[str, str],
    quarantine_new: bool,
) -> list[Device]:
    """Return every record as it should be, given what the host has now.

    :param holders: The instance that has each address, if one has.
    """
    by_serial = _pair(known, seen, _serial)
    matched = _pair_by_address(known, seen, by_serial)
    found = {x.id for x in matched.values()}
    certain = {x.id for x in by_serial.values()}
    suspects = [x for x in known if x.id not in certain and not x.is_clean]
    # A model that lost one address and gained another has been renumbered.
    renumbered = {
        x.model for x in known if x.present and x.id not in found
    } & {x.model for x in seen if x.flagged and x.address not in matched}
    reserved = {x.address for x in known if x.present and not x.is_available}

    devices = [_missing(x) for x in known if x.id not in found]
    for facts in seen:
        old = matched.get(facts.address)
        if old is None and not facts.flagged:
            continue
        device = _updated(old, facts, facts.address in reserved)
        if old and old.address != facts.address:
            device = _displaced(device, old.address, facts.address in holders)
        is_new = old is None or (facts.flagged and not old.flagged)
        if device.id in certain:
            candidates = []
        elif old is None or facts.model in renumbered:
            candidates = suspects
        elif not old.present:
            # It is back where it was. So are the suspects that were found.
            candidates = [x for x in suspects if x.id not in found]
        else:
            candidates = []
        if device.is_guarded and facts.address in holders:
            device = device.held_by(holders[facts.address])
        elif device.is_guarded and device.is_clean:
            if twin := _twin(facts, candidates):
                device = device.becomes(
                    State.QUARANTINED,
                    f'It may be the device that was {twin.state} at '
                    f'{twin.address}.',
                )
            elif is_new and quarantine_new:
                device = device.becomes(
                    State.QUARANTINED, 'It is seen for the first time.'
                )
        devices.append(device)
    return devices


def _serial(facts: Facts) -> Hashable | None:
    # The functions of one card share its serial.
    function = facts.address.rpartition('.')[2]
    return (facts.model, facts.serial, function) if facts.serial else None


def _could_be_one(first: Facts, second: Facts) -> bool:
    serials = {first.serial, second.serial} - {None}
    return first.model == second.model and len(serials) < 2


def _twin(facts: Facts, suspects: Iterable[Device]) -> Device | None:
    return next((x for x in suspects if _could_be_one(facts, x)), None)


def _pair(
    known: Iterable[Device],
    seen: Iterable[Facts],
    key: Callable[[Facts], Hashable | None],
) -> dict[str, Device]:
    """Map addresses to records, where one of each has the key."""

    def unique(items: Iterable[_Item]) -> dict[Hashable, _Item]:
        groups = collections.defaultdict(list)
        for item in items:
            groups[key(item)].append(item)
        return {x: y[0] for x, y in groups.items() if x and len(y) == 1}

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
    taken = {x.id for x in paired.values()}
    left = collections.defaultdict(list)
    # An address may have had several devices. Its latest is the likeliest,
    # and after that a dirty one is the safest guess.
    for device in sorted(known, key=lambda x: (not x.present, x.is_clean)):
        if device.id not in taken:
            left[device.address].append(device)
    matched = dict(paired)
    for facts in seen:
        if record := _twin(facts, left[facts.address]):
            matched.setdefault(facts.address, record)
    return matched


def _missing(device: Device) -> Device:
    if not device.present:
        return device
    return _unseated(device).having(present=False)


def _unseated(device: Device) -> Device:
    """Drop what was true only of the address that a device has left."""
    if device.state is State.CLEANING:
        device = device.becomes(State.DIRTY, 'It left during its clean.')
    return device.having(provider=None, confirmed=None)


def _displaced(device: Device, origin: str, is_held: bool) -> Device:
    """Nova gives a server an address, and does not follow its device."""
    if device.state is State.IN_USE:
        reason = f'It left {origin} while server {device.instance_id} had it.'
    elif is_held and not device.is_clean:
        reason = (
            f"It came from {origin}, {device.state}, to a server's address."
        )
    else:
        return device
    return device.becomes(State.QUARANTINED, reason, displaced=True)


def _updated(old: Device | None, facts: Facts, reserved: bool) -> Device:
    values = dataclasses.asdict(facts)
    if old is None:
        return Device(id=str(uuid.uuid4()), **values)
    if old.address != facts.address:
        old = _unseated(old)
        if reserved and old.is_available:
            # The reservation at this address was made for another device.
            old = old.becomes(State.RETURNING, f'It was at {old.address}.')
    return old.having(
        **values
        | {
            'serial': facts.serial or old.serial,
            'resource_class': facts.resource_class or old.resource_class,
        },
        present=True,
    )
