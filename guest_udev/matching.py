"""Which of the guest's devices each tag is on. In doubt, none."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
import dataclasses
import re

from guest_udev import document as documents
from guest_udev import sysfs

# virtio, IDE and SATA show no more of a serial than this.
_TRUNCATED = 20
# The serials that Nova gives. QEMU makes one up for some other disks.
_VOLUME = re.compile(r'[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-')
_LOCAL_DISK = re.compile(r'[0-9a-f]{20}\Z')

Entry = documents.Entry


@dataclasses.dataclass(frozen=True)
class Match:
    tag: str
    type: str
    device: sysfs.Device | None
    #: Why there is no device.
    problem: str = ''


class _Doubt(Exception):
    pass


def resolve(
    document: documents.Document, machine: sysfs.Machine
) -> list[Match]:
    """Return one match for each tag of a NIC, and each tag of a disk."""
    finder = _Finder(document, machine)
    matches = []
    claims: collections.Counter[sysfs.Device | None] = collections.Counter()
    for twins in _grouped(document.entries):
        device, problem = finder.find_any(twins)
        claims[device] += 1
        for tag in dict.fromkeys(tag for x in twins for tag in x.tags):
            matches.append(Match(tag, twins[0].type, device, problem))
    uses = collections.Counter((x.type, x.tag) for x in matches)

    def checked(match: Match) -> Match:
        if (count := uses[match.type, match.tag]) > 1:
            problem = f'{count} devices have this tag'
        elif match.device and claims[match.device] > 1:
            problem = f'another entry fits {match.device.name} as well'
        else:
            return match
        return Match(match.tag, match.type, None, problem)

    return list(dict.fromkeys(map(checked, matches)))


def _grouped(entries: Sequence[Entry]) -> Iterable[list[Entry]]:
    """Join each of Xen's paravirtual disks to its emulated twin, after it."""
    on_xen = [x for x in entries if x.bus == 'xen']
    groups = [[x] for x in on_xen]
    by_serial = {
        group[0].identity: group
        for group in groups
        if group[0].type == documents.DISK and group[0].identity
    }
    for entry in entries:
        if entry.bus == 'xen':
            continue
        if entry.type == documents.DISK and entry.identity in by_serial:
            by_serial[entry.identity].append(entry)
        else:
            groups.append([entry])
    return groups


class _Finder:
    def __init__(
        self, document: documents.Document, machine: sysfs.Machine
    ) -> None:
        self._entries = document.entries
        self._origin = document.origin
        self._machine = machine

    def find_any(
        self, twins: Sequence[Entry]
    ) -> tuple[sysfs.Device | None, str]:
        """Return the first one's device that is here, or else why none is."""
        for entry in twins:
            try:
                return self._find(entry), ''
            except _Doubt as doubt:
                problem = str(doubt)
        return None, problem

    def _find(self, entry: Entry) -> sysfs.Device:
        if device := self._by_identity(entry):
            return device
        word = 'MAC address' if entry.type == documents.NIC else 'serial'
        candidates = self._alike(entry) or [
            x for x in self._devices(entry) if not _differs(x, entry)
        ]
        if entry.identity and not candidates:
            raise _Doubt(f'no device here has its {word}')
        found = [x for x in candidates if _is_named(x, entry)]
        if not found:
            if doubt := self._doubt_of_address(entry):
                raise _Doubt(f'no {word} tells it apart, and {doubt}')
            found = [x for x in candidates if _is_at(x, entry)]
        if len(found) != 1:
            raise _Doubt('no such device is at its address')
        return found[0]

    def _by_identity(self, entry: Entry) -> sysfs.Device | None:
        alike = self._alike(entry)
        if len(alike) != 1:
            return None
        # Another that shares it may be the one that is here.
        shared = any(
            other is not entry
            and other.type == entry.type
            and (other.bus == 'xen') == (entry.bus == 'xen')
            and _has_identity(alike[0], other)
            for other in self._entries
        )
        return None if shared else alike[0]

    def _devices(self, entry: Entry) -> list[sysfs.Device]:
        return [
            x
            for x in self._machine.devices
            if x.type == entry.type and (entry.bus != 'xen' or x.bus == 'xen')
        ]

    def _alike(self, entry: Entry) -> list[sysfs.Device]:
        return [x for x in self._devices(entry) if _has_identity(x, entry)]

    def _doubt_of_address(self, entry: Entry) -> str | None:
        if not (entry.address or entry.controller):
            return 'it has no address'
        is_live = self._origin in (documents.SERVICE, documents.EARLY_ANSWER)
        if _VOLUME.match(entry.identity or '') and not is_live:
            return 'another volume may have taken its place'
        if entry.trusted and entry.disks_without_serial:
            # These disks are never plugged or unplugged. They move only if
            # the guest is defined anew, and then so does the last of them.
            if set(entry.disks_without_serial) == self._without_serial(entry):
                return None
            return 'the disks have moved since the document was written'
        if not entry.trusted and self._origin != documents.SERVICE:
            return 'its address may be out of date'
        if not entry.trusted and not self._machine.has_one_pci_bus:
            return 'Nova may have misnumbered the PCI bus in its address'
        if self._has_a_wrong_address():
            return "another device's address in the document is wrong"
        return None

    def _without_serial(self, entry: Entry) -> set[str | None]:
        """Return the places of such disks on an entry's controller or bus."""
        return {
            x.unit or x.address
            for x in self._devices(entry)
            if (x.bus, x.controller) == (entry.bus, entry.controller)
            and _lacks_a_serial(x)
        }

    def _has_a_wrong_address(self) -> bool:
        return any(
            (entry.controller or (entry.bus == 'pci' and entry.address))
            and (device := self._by_identity(entry))
            and not _is_at(device, entry)
            for entry in self._entries
        )


def _lacks_a_serial(disk: sysfs.Device) -> bool:
    if disk.bus == 'pci':
        return disk.identity == ''
    serial, is_cdrom = disk.identity or '', disk.name.startswith('sr')
    return not (is_cdrom or _VOLUME.match(serial) or _LOCAL_DISK.match(serial))


def _has_identity(device: sysfs.Device, entry: Entry) -> bool:
    own, wanted = device.identity, entry.identity
    return bool(own and wanted and own in (wanted, wanted[:_TRUNCATED]))


def _differs(device: sysfs.Device, entry: Entry) -> bool:
    """Tell whether a device without an entry's identity is another one."""
    if device.bus is None and entry.bus not in (None, 'none'):
        return True  # Such as a loop device.
    if entry.identity:
        return device.identity is not None
    return bool(_VOLUME.match(device.identity or ''))


def _is_named(device: sysfs.Device, entry: Entry) -> bool:
    """Tell whether the hypervisor itself has given the device this name."""
    if entry.bus == 'xen' and entry.type == documents.NIC and entry.address:
        return device.address == entry.address
    return entry.bus in ('xen', 'none') and device.name == entry.name


def _is_at(device: sysfs.Device, entry: Entry) -> bool:
    if device.bus != entry.bus:
        return False
    if entry.controller:
        return (device.controller, device.unit) == (
            entry.controller,
            entry.unit,
        )
    return device.address == entry.address
