"""Finding the device that has each tag. A doubtful match is no match."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
import dataclasses
import functools
import re

from guest_udev import document
from guest_udev import sysfs

# virtio, IDE and SATA show the guest only this much of a serial.
_SHORT_SERIAL_LENGTH = 20
# The serials that Nova assigns. QEMU invents serials for some other disks.
_VOLUME_SERIAL = re.compile(r'[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-')
_LOCAL_DISK_SERIAL = re.compile(r'[0-9a-f]{20}\Z')
_OUTDATED = 'it may have moved since the document was written'
_REPLACED = 'another volume may have taken its place'
_LIVE_ORIGINS = (
    document.Origin.METADATA_SERVICE,
    document.Origin.EARLY_ANSWER,
)

_Key = tuple[object, ...]


@dataclasses.dataclass(frozen=True)
class Match:
    tag: str
    type: str
    device: sysfs.Device | None
    #: Why there is no device.
    problem: str = ''


class _NoMatch(Exception):
    """No device is certain to be the entry's. The message says why."""


def resolve(parsed: document.Document, machine: sysfs.Machine) -> list[Match]:
    """Return one match for each tag of a NIC, and each tag of a disk."""
    finder = _Finder(parsed, machine)
    matches = []
    times_found: collections.Counter[sysfs.Device | None] = (
        collections.Counter()
    )
    for group in _group_by_device(parsed.entries):
        device, problem = finder.find_first(group)
        times_found[device] += 1
        if any(entry.outdated for entry in group):
            device, problem = None, _OUTDATED
        for tag in dict.fromkeys(tag for entry in group for tag in entry.tags):
            matches.append(Match(tag, group[0].type, device, problem))
    tag_counts = collections.Counter(
        (match.type, match.tag) for match in matches
    )

    def unless_ambiguous(match: Match) -> Match:
        if (count := tag_counts[match.type, match.tag]) > 1:
            problem = f'{count} devices have this tag'
        elif match.device and times_found[match.device] > 1:
            problem = f'another entry fits {match.device.name} as well'
        else:
            return match
        return Match(match.tag, match.type, None, problem)

    return list(dict.fromkeys(map(unless_ambiguous, matches)))


def _group_by_device(
    entries: Sequence[document.Entry],
) -> Iterable[list[document.Entry]]:
    """Group the entries that describe the same device.

    Xen lists a disk twice, as paravirtual and as emulated. The paravirtual
    entry comes first in its group. Any other entry is a group of one.
    """
    groups = [[entry] for entry in entries if entry.bus == 'xen']
    by_serial = {
        group[0].identity: group
        for group in groups
        if group[0].type == document.DISK and group[0].identity
    }
    for entry in entries:
        if entry.bus == 'xen':
            continue
        if entry.type == document.DISK and entry.identity in by_serial:
            by_serial[entry.identity].append(entry)
        else:
            groups.append([entry])
    return groups


class _Finder:
    def __init__(
        self, parsed: document.Document, machine: sysfs.Machine
    ) -> None:
        self._entries = parsed.entries
        self._origin = parsed.origin
        self._machine = machine
        # udev runs this for each device, so nothing here searches all of them.
        self._devices: dict[_Key, list[sysfs.Device]] = {}
        for device in machine.devices:
            for key in _keys(device):
                self._devices.setdefault(key, []).append(device)
        self._claims = collections.Counter(
            (entry.type, entry.bus == 'xen', identity)
            for entry in parsed.entries
            for identity in _identities(entry)
        )
        self._has_possible_device: dict[_Key, bool] = {}
        self._is_in_place: dict[_Key, bool] = {}

    def find_first(
        self, group: Sequence[document.Entry]
    ) -> tuple[sysfs.Device | None, str]:
        """Return the first device that an entry matches, or why none does."""
        for entry in group:
            try:
                return self._find(entry), ''
            except _NoMatch as exc:
                problem = str(exc)
        return None, problem

    def _find(self, entry: document.Entry) -> sysfs.Device:
        if device := self._by_unique_identity(entry):
            return device
        identity = 'MAC address' if entry.type == document.NIC else 'serial'
        alike = self._with_identity(entry)
        if entry.identity and not (alike or self._may_have_device(entry)):
            raise _NoMatch(f'no device here has its {identity}')

        def candidates(key: _Key | None) -> list[sysfs.Device]:
            return [
                device
                for device in self._with_key(entry, key)
                if (device in alike if alike else _may_be(device, entry))
            ]

        found = candidates(_name_key(entry))
        if not found:
            if reason := self._reason_to_distrust_address(entry):
                raise _NoMatch(f'no {identity} tells it apart, and {reason}')
            found = candidates(_address_key(entry))
        if len(found) != 1:
            raise _NoMatch('no such device is at its address')
        if found[0].is_lun and self._origin not in _LIVE_ORIGINS:
            raise _NoMatch(f'no serial tells it apart, and {_REPLACED}')
        return found[0]

    def _by_unique_identity(
        self, entry: document.Entry
    ) -> sysfs.Device | None:
        devices = self._with_identity(entry)
        if len(devices) != 1:
            return None
        # If another entry has the same identity, the device may be that one's.
        claim = entry.type, entry.bus == 'xen', devices[0].identity or ''
        return devices[0] if self._claims[claim] == 1 else None

    def _with_key(
        self, entry: document.Entry, key: _Key | None
    ) -> list[sysfs.Device]:
        found = (
            () if key is None else self._devices.get((entry.type, *key), ())
        )
        return [
            device
            for device in found
            if entry.bus != 'xen' or device.bus == 'xen'
        ]

    def _with_identity(self, entry: document.Entry) -> list[sysfs.Device]:
        return [
            device
            for identity in _identities(entry)
            for device in self._with_key(entry, ('identity', identity))
        ]

    def _may_have_device(self, entry: document.Entry) -> bool:
        """Return whether a device that hides its identity may be this one."""
        key = entry.type, entry.bus
        if key not in self._has_possible_device:
            self._has_possible_device[key] = any(
                _may_be(device, entry) for device in self._with_key(entry, ())
            )
        return self._has_possible_device[key]

    def _reason_to_distrust_address(self, entry: document.Entry) -> str | None:
        if not (entry.address or entry.controller):
            return 'it has no address'
        is_volume = _VOLUME_SERIAL.match(entry.identity or '')
        if is_volume and self._origin not in _LIVE_ORIGINS:
            return _REPLACED
        if entry.trusted and entry.disks_without_serial:
            # Local disks are never hot-plugged. They move only when the guest
            # is redefined, and then their set of positions changes.
            if self._has_disks_in_place(entry):
                return None
            return 'the disks have moved since the document was written'
        if not entry.trusted:
            if self._origin is not document.Origin.METADATA_SERVICE:
                return 'its address may be out of date'
            if not self._machine.has_one_pci_bus:
                return 'Nova may have misnumbered the PCI bus in its address'
        if self._has_a_wrong_address:
            return "another device's address in the document is wrong"
        return None

    def _has_disks_in_place(self, entry: document.Entry) -> bool:
        """Compare the disks without a serial on a controller or a bus."""
        key = entry.bus, entry.controller, entry.disks_without_serial
        if key not in self._is_in_place:
            self._is_in_place[key] = set(entry.disks_without_serial) == {
                disk.unit or disk.address
                for disk in self._with_key(entry, ())
                if (disk.bus, disk.controller) == (entry.bus, entry.controller)
                and _lacks_a_serial(disk)
            }
        return self._is_in_place[key]

    @functools.cached_property
    def _has_a_wrong_address(self) -> bool:
        return any(
            (entry.controller or (entry.bus == 'pci' and entry.address))
            and (device := self._by_unique_identity(entry))
            and device not in self._with_key(entry, _address_key(entry))
            for entry in self._entries
        )


def _lacks_a_serial(disk: sysfs.Device) -> bool:
    """Return whether Nova has assigned no serial to a local disk."""
    if disk.bus == 'pci':
        return disk.identity == ''
    serial, is_cdrom = disk.identity or '', disk.name.startswith('sr')
    return not (
        is_cdrom
        or disk.is_lun
        or _VOLUME_SERIAL.match(serial)
        or _LOCAL_DISK_SERIAL.match(serial)
    )


def _identities(entry: document.Entry) -> set[str]:
    """Return the ways in which a device may show an entry's identity."""
    whole = entry.identity
    return {whole, whole[:_SHORT_SERIAL_LENGTH]} if whole else set()


def _may_be(device: sysfs.Device, entry: document.Entry) -> bool:
    """Return whether a device without the entry's identity can be it."""
    if device.bus is None and entry.bus not in (None, 'none'):
        return False  # A virtual device, such as a loop device.
    if entry.identity:
        return device.identity is None
    return device.is_lun or not _VOLUME_SERIAL.match(device.identity or '')


def _keys(device: sysfs.Device) -> list[_Key]:
    """Return each key by which an entry may look a device up."""
    return [
        (device.type, *key)
        for key in (
            (),
            ('identity', device.identity),
            ('name', device.name),
            ('address', device.bus, device.address),
            ('unit', device.bus, device.controller, device.unit),
        )
    ]


def _name_key(entry: document.Entry) -> _Key | None:
    """Return the key of the name that the hypervisor gave, if it gave one."""
    if entry.bus == 'xen' and entry.type == document.NIC and entry.address:
        return 'address', 'xen', entry.address
    return ('name', entry.name) if entry.bus in ('xen', 'none') else None


def _address_key(entry: document.Entry) -> _Key:
    if entry.controller:
        return 'unit', entry.bus, entry.controller, entry.unit
    return 'address', entry.bus, entry.address
