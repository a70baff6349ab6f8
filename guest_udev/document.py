"""The ``devices`` of meta_data.json."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from guest_udev import errors

NIC, DISK = 'nic', 'disk'
SERVICE = 'the metadata service'
EARLY_ANSWER = 'the metadata service, just after a reboot'
DRIVE = 'the config drive'
EARLIER_BOOT = 'the copy from an earlier boot'

MAX_BYTES = 1024 * 1024
_MAX_DEVICES = 1024
_MAX_TAGS = 16
_MAX_TEXT = 255
_TRUSTED = 'address_trusted'


@dataclasses.dataclass(frozen=True)
class Entry:
    type: str
    tags: tuple[str, ...] = ()
    bus: str | None = None
    address: str | None = None
    controller: str | None = None
    unit: str | None = None
    #: The MAC address of a NIC, or the serial of a disk.
    identity: str | None = None
    #: The kernel's name for it, where the hypervisor chooses that.
    name: str | None = None
    trusted: bool = False
    disks_without_serial: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Document:
    origin: str
    #: The server that it describes.
    uuid: str | None
    entries: tuple[Entry, ...]
    #: The list as it came, to be stored. The rest of the file holds secrets.
    devices: list[Any]


def parse(content: bytes, origin: str) -> Document:
    if len(content) > MAX_BYTES:
        raise _malformed(origin, f'it has more than {MAX_BYTES} bytes')
    try:
        body = json.loads(content)
    except RecursionError:
        raise _malformed(origin, 'it is nested too deeply') from None
    except ValueError as exc:
        raise _malformed(origin, f'it is not JSON ({exc})') from None
    return from_body(body, origin)


def from_body(body: Any, origin: str) -> Document:
    devices = body.get('devices') if isinstance(body, dict) else None
    if not isinstance(devices, list):
        raise _malformed(origin, 'it has no list of devices')
    if len(devices) > _MAX_DEVICES:
        raise _malformed(origin, f'it has more than {_MAX_DEVICES} devices')
    try:
        if not all(isinstance(x, dict) for x in devices):
            raise ValueError('a device is not an object')
        # Shares, and whatever types are to come, are not for udev.
        known = [x for x in devices if x.get('type') in (NIC, DISK)]
        entries = tuple(map(_entry, known))
        return Document(origin, _text(body, 'uuid'), entries, known)
    except ValueError as exc:
        raise _malformed(origin, str(exc)) from None


def without_trust(document: Document) -> Document:
    devices = [
        {key: value for key, value in x.items() if key != _TRUSTED}
        for x in document.devices
    ]
    return from_body(
        {'uuid': document.uuid, 'devices': devices}, document.origin
    )


def _entry(device: dict[str, Any]) -> Entry:
    address = _text(device, 'address')
    if device['type'] == NIC:
        identity = (_text(device, 'mac') or '').lower()
        name = _text(device, 'devname')
    else:
        identity = _text(device, 'serial') or ''
        name = (_text(device, 'path') or '').removeprefix('/dev/')
    return Entry(
        type=device['type'],
        tags=_texts(device, 'tags', _MAX_TAGS),
        bus=_text(device, 'bus'),
        # Stock Nova writes this for an address that it does not know.
        address=None if address == 'none' else address,
        controller=_text(device, 'controller'),
        unit=_text(device, 'unit'),
        identity=identity or None,
        name=name or None,
        trusted=device.get(_TRUSTED) is True,
        disks_without_serial=_texts(
            device, 'disks_without_serial', _MAX_DEVICES
        ),
    )


def _text(parent: dict[str, Any], key: str) -> str | None:
    value: str | None = parent.get(key)
    if value not in (None, '') and not _is_text(value):
        raise ValueError(f'"{key}" is not text of up to {_MAX_TEXT} letters')
    return value or None


def _texts(parent: dict[str, Any], key: str, most: int) -> tuple[str, ...]:
    values = parent.get(key)
    if values is None:
        return ()
    if not (
        isinstance(values, list)
        and len(values) <= most
        and all(map(_is_text, values))
    ):
        raise ValueError(f'"{key}" is not a list of up to {most} short texts')
    return tuple(dict.fromkeys(values))


def _is_text(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= _MAX_TEXT


def _malformed(origin: str, problem: str) -> errors.Error:
    return errors.Error(f'The document of {origin} is unusable: {problem}.')
