"""Parsing the ``devices`` list of meta_data.json."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import json
from typing import Any

from guest_udev import errors

NIC, DISK = 'nic', 'disk'

#: The key that marks a device whose tags the host did not confirm at power-on.
OUTDATED = 'outdated'

MAX_BYTES = 1024 * 1024
_MAX_DEPTH = 32
_MAX_DEVICES = 1024
_MAX_TAGS = 16
_MAX_LENGTH = 255
_TRUSTED = 'address_trusted'
_CONTAINERS = frozenset([dict, list])
_TOO_DEEP = 'it is nested too deeply'


class Origin(enum.Enum):
    """Where a document came from. The values are stored in document.json."""

    METADATA_SERVICE = 'metadata_service'
    #: An answer so soon after a reboot that Nova may have cached it before.
    EARLY_ANSWER = 'early_answer'
    SMBIOS = 'smbios'
    CONFIG_DRIVE = 'config_drive'
    EARLIER_BOOT = 'earlier_boot'

    @property
    def description(self) -> str:
        return {
            Origin.METADATA_SERVICE: 'the metadata service',
            Origin.EARLY_ANSWER: 'the metadata service, just after a reboot',
            Origin.SMBIOS: 'the SMBIOS table',
            Origin.CONFIG_DRIVE: 'the config drive',
            Origin.EARLIER_BOOT: 'the copy from an earlier boot',
        }[self]


@dataclasses.dataclass(frozen=True)
class Entry:
    """One NIC or disk, as the document describes it."""

    type: str
    tags: tuple[str, ...] = ()
    bus: str | None = None
    address: str | None = None
    controller: str | None = None
    unit: str | None = None
    #: The MAC address of a NIC, or the serial of a disk.
    identity: str | None = None
    #: The kernel's name for the device, if the hypervisor chooses that name.
    name: str | None = None
    trusted: bool = False
    disks_without_serial: tuple[str, ...] = ()
    outdated: bool = False


@dataclasses.dataclass(frozen=True)
class Document:
    origin: Origin
    #: The UUID of the server that the document describes.
    uuid: str | None
    entries: tuple[Entry, ...]
    #: The same entries as they were received. Only these are stored, because
    #: the rest of meta_data.json can hold secrets.
    devices: list[Any]


def parse(content: bytes, origin: Origin) -> Document:
    if len(content) > MAX_BYTES:
        raise _malformed(origin, f'it has more than {MAX_BYTES} bytes')
    try:
        body = json.loads(content)
    except RecursionError:
        raise _malformed(origin, _TOO_DEEP) from None
    except ValueError as exc:
        raise _malformed(origin, f'it is not JSON ({exc})') from None
    return from_body(body, origin)


def from_body(body: Any, origin: Origin) -> Document:
    devices = body.get('devices') if isinstance(body, dict) else None
    if not isinstance(devices, list):
        raise _malformed(origin, 'it has no list of devices')
    if len(devices) > _MAX_DEVICES:
        raise _malformed(origin, f'it has more than {_MAX_DEVICES} devices')
    try:
        # As deep as they will be in document.json.
        check_depth({'devices': devices})
        if not all(isinstance(device, dict) for device in devices):
            raise ValueError('a device is not an object')
        # Shares, and any types that Nova adds later, have no udev device.
        known = [
            device for device in devices if device.get('type') in (NIC, DISK)
        ]
        entries = tuple(map(_entry, known))
        return Document(origin, _string(body, 'uuid'), entries, known)
    except ValueError as exc:
        raise _malformed(origin, str(exc)) from None


def check_depth(parsed: Any) -> None:
    """Raise ValueError for JSON that may be too deep to be written again."""
    level = [parsed]
    for _ in range(_MAX_DEPTH):
        children = [
            value.values() if isinstance(value, dict) else value
            for value in level
            if isinstance(value, (dict, list))
        ]
        level = [
            child
            for values in children
            if not _CONTAINERS.isdisjoint(map(type, values))
            for child in values
        ]
    if any(children):
        raise ValueError(_TOO_DEEP)


def without_trust(document: Document) -> Document:
    """Return the document with none of its addresses marked as trusted."""
    devices = [
        {key: value for key, value in device.items() if key != _TRUSTED}
        for device in document.devices
    ]
    return with_devices(document, devices)


def with_devices(document: Document, devices: list[Any]) -> Document:
    return from_body(
        {'uuid': document.uuid, 'devices': devices}, document.origin
    )


def _entry(device: dict[str, Any]) -> Entry:
    address = _string(device, 'address')
    if device['type'] == NIC:
        identity = (_string(device, 'mac') or '').lower()
        name = _string(device, 'devname')
    else:
        identity = _string(device, 'serial') or ''
        name = (_string(device, 'path') or '').removeprefix('/dev/')
    return Entry(
        type=device['type'],
        tags=_strings(device, 'tags', _MAX_TAGS),
        bus=_string(device, 'bus'),
        # Upstream Nova writes "none" for an address that it does not know.
        address=None if address == 'none' else address,
        controller=_string(device, 'controller'),
        unit=_string(device, 'unit'),
        identity=identity or None,
        name=name or None,
        trusted=device.get(_TRUSTED) is True,
        disks_without_serial=_strings(
            device, 'disks_without_serial', _MAX_DEVICES
        ),
        outdated=device.get(OUTDATED) is True,
    )


def _string(parent: dict[str, Any], key: str) -> str | None:
    value: str | None = parent.get(key)
    if value not in (None, '') and not _is_short_string(value):
        raise ValueError(
            f'"{key}" is not a string of up to {_MAX_LENGTH} characters'
        )
    return value or None


def _strings(parent: dict[str, Any], key: str, limit: int) -> tuple[str, ...]:
    values = parent.get(key)
    if values is None:
        return ()
    if isinstance(values, list) and len(values) <= limit:
        with contextlib.suppress(TypeError):
            return _distinct_short_strings(*values)
    raise ValueError(
        f'"{key}" is not a list of up to {limit} strings of 1 to '
        f'{_MAX_LENGTH} characters'
    )


# Each disk without a serial repeats the list of all such disks.
@functools.lru_cache(maxsize=16)
def _distinct_short_strings(*values: str) -> tuple[str, ...]:
    if not all(map(_is_short_string, values)):
        raise TypeError
    return tuple(dict.fromkeys(values))


def _is_short_string(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= _MAX_LENGTH


def _malformed(origin: Origin, problem: str) -> errors.Error:
    return errors.Error(
        f'The document from {origin.description} is unusable: {problem}.'
    )
