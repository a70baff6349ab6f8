"""Reading what the host puts in SMBIOS at power-on: digests, and a list."""

from __future__ import annotations

import base64
import collections
from collections.abc import Iterator
import dataclasses
import hashlib
import json
import pathlib

from guest_udev import document
from guest_udev import errors

# Unlike sys/firmware/dmi/entries, this needs no kernel module.
_TABLE = 'sys/firmware/dmi/tables/DMI'
_OEM_STRINGS = 11
_POWER_ON = 'outfitter:power-on'
_DIGESTS = 'outfitter:tag-digests'
_LIST = 'io.systemd.credential.binary:outfitter.devices'


@dataclasses.dataclass(frozen=True)
class PowerOn:
    #: Stays the same through a reboot from inside the guest.
    id: str
    #: One digest for each tag, of the tag and the device that had it.
    digests: frozenset[str]
    #: The list of devices in base64, if the server has asked for udev rules.
    encoded_list: str | None = None

    def read_list(self) -> document.Document | None:
        if self.encoded_list is None:
            return None
        try:
            content = base64.b64decode(self.encoded_list)
        except ValueError as exc:
            raise errors.Error(
                f'The list in the SMBIOS table is unusable: {exc}.'
            ) from None
        return document.parse(content, document.Origin.SMBIOS)

    def check(self, parsed: document.Document) -> document.Document:
        """Mark the devices that did not have their tags at this power-on."""
        counts = collections.Counter(
            (entry.type, entry.identity) for entry in parsed.entries
        )
        devices = []
        for device, entry in zip(parsed.devices, parsed.entries):
            is_unique = counts[entry.type, entry.identity] == 1
            digests = {_digest(entry, tag, is_unique) for tag in entry.tags}
            mark = {} if digests <= self.digests else {document.OUTDATED: True}
            devices.append({**device, **mark})
        return document.with_devices(parsed, devices)


def power_on(root: pathlib.Path) -> PowerOn | None:
    """Return None on a host without Outfitter, or without an SMBIOS table."""
    try:
        table = (root / _TABLE).read_bytes()
    except (FileNotFoundError, PermissionError):
        # A container is not allowed to read the table of its host.
        return None
    values = dict(text.partition('=')[::2] for text in _oem_strings(table))
    if _POWER_ON not in values:
        return None
    digests = frozenset(values.get(_DIGESTS, '').split())
    return PowerOn(values[_POWER_ON], digests, values.get(_LIST))


def _oem_strings(table: bytes) -> Iterator[str]:
    # Each structure starts with its type and the length of its fixed part.
    # That part is followed by strings, which end in two zero bytes.
    while len(table) > 1:
        kind, length = table[:2]
        strings, _, table = table[length:].partition(b'\0\0')
        if kind == _OEM_STRINGS:
            yield from strings.decode(errors='replace').split('\0')


def _digest(entry: document.Entry, tag: str, is_unique: bool) -> str:
    fields = [entry.type, tag, entry.identity]
    if not (entry.identity and is_unique):
        fields += [entry.bus, entry.address, entry.controller, entry.unit]
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:16]
