"""Finding the device that has each tag. A doubtful match is no match."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
import dataclasses
import re

from guest_udev import document
from guest_udev import sysfs

# virtio, IDE and SATA show the guest only this much of a serial.
_SHORT_SERIAL_LENGTH = 20
# The serials that Nova assigns. QEMU invents serials for some other disks.
_VOLUME_SERIAL = re.compile(r'[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-')
_LOCAL_DISK_SERIAL = re.compile(r'[0-9a-f]{20}\Z')
_OUTDATED = 'it may have moved since the document was written'
_LIVE_ORIGINS = (
    document.Origin.METADATA_SERVICE,
    document.Origin.EARLY_ANSWER,
)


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
        candidates = self._with_identity(entry) or [
            device
            for device in self._of_type(entry)
            if not _is_ruled_out(device, entry)
        ]
        if entry.identity and not candidates:
            raise _NoMatch(f'no device here has its {identity}')
        found = [device for device in candidates if _is_named(device, entry)]
        if not found:
            if reason := self._reason_to_distrust_address(entry):
                raise _NoMatch(f'no {identity} tells it apart, and {reason}')
            found = [device for device in candidates if _is_at(device, entry)]
        if len(found) != 1:
            raise _NoMatch('no such device is at its address')
        return found[0]

    def _by_unique_identity(
        self, entry: document.Entry
    ) -> sysfs.Device | None:
        devices = self._with_identity(entry)
        if len(devices) != 1:
            return None
        # If another entry has the same identity, the device may be that one's.
        is_shared = any(
            other is not entry
            and other.type == entry.type
            and (other.bus == 'xen') == (entry.bus == 'xen')
            and _has_identity(devices[0], other)
            for other in self._entries
        )
        return None if is_shared else devices[0]

    def _of_type(self, entry: document.Entry) -> list[sysfs.Device]:
        return [
            device
            for device in self._machine.devices
            if device.type == entry.type
            and (entry.bus != 'xen' or device.bus == 'xen')
        ]

    def _with_identity(self, entry: document.Entry) -> list[sysfs.Device]:
        return [
            device
            for device in self._of_type(entry)
            if _has_identity(device, entry)
        ]

    def _reason_to_distrust_address(self, entry: document.Entry) -> str | None:
        if not (entry.address or entry.controller):
            return 'it has no address'
        is_volume = _VOLUME_SERIAL.match(entry.identity or '')
        if is_volume and self._origin not in _LIVE_ORIGINS:
            return 'another volume may have taken its place'
        if entry.trusted and entry.disks_without_serial:
            # Disks without a serial are never hot-plugged. They move only when
            # the guest is redefined, and then their set of positions changes.
            present = self._positions_without_serial(entry)
            if set(entry.disks_without_serial) == present:
                return None
            return 'the disks have moved since the document was written'
        if not entry.trusted:
            if self._origin is not document.Origin.METADATA_SERVICE:
                return 'its address may be out of date'
            if not self._machine.has_one_pci_bus:
                return 'Nova may have misnumbered the PCI bus in its address'
        if self._has_a_wrong_address():
            return "another device's address in the document is wrong"
        return None

    def _positions_without_serial(
        self, entry: document.Entry
    ) -> set[str | None]:
        """Return where the entry's controller or bus has such disks."""
        return {
            disk.unit or disk.address
            for disk in self._of_type(entry)
            if (disk.bus, disk.controller) == (entry.bus, entry.controller)
            and _lacks_a_serial(disk)
        }

    def _has_a_wrong_address(self) -> bool:
        return any(
            (entry.controller or (entry.bus == 'pci' and entry.address))
            and (device := self._by_unique_identity(entry))
            and not _is_at(device, entry)
            for entry in self._entries
        )


def _lacks_a_serial(disk: sysfs.Device) -> bool:
    """Return whether Nova has assigned no serial to a disk."""
    if disk.bus == 'pci':
        return disk.identity == ''
    serial, is_cdrom = disk.identity or '', disk.name.startswith('sr')
    return not (
        is_cdrom
        or _VOLUME_SERIAL.match(serial)
        or _LOCAL_DISK_SERIAL.match(serial)
    )


def _has_identity(device: sysfs.Device, entry: document.Entry) -> bool:
    if not (device.identity and entry.identity):
        return False
    shortened = entry.identity[:_SHORT_SERIAL_LENGTH]
    return device.identity in (entry.identity, shortened)


def _is_ruled_out(device: sysfs.Device, entry: document.Entry) -> bool:
    """Return whether a device without the entry's identity cannot be it."""
    if device.bus is None and entry.bus not in (None, 'none'):
        return True  # A virtual device, such as a loop device.
    if entry.identity:
        return device.identity is not None
    return bool(_VOLUME_SERIAL.match(device.identity or ''))


def _is_named(device: sysfs.Device, entry: document.Entry) -> bool:
    """Return whether the hypervisor gave the device the entry's name."""
    if entry.bus == 'xen' and entry.type == document.NIC and entry.address:
        return device.address == entry.address
    return entry.bus in ('xen', 'none') and device.name == entry.name


def _is_at(device: sysfs.Device, entry: document.Entry) -> bool:
    if device.bus != entry.bus:
        return False
    if entry.controller:
        return (
            device.controller == entry.controller and device.unit == entry.unit
        )
    return device.address == entry.address
