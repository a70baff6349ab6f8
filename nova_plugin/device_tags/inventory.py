"""Finding each of a server's NICs and disks in its libvirt domain."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import dataclasses
import re

from nova_plugin.device_tags import devices
from nova_plugin.device_tags import domain

# A local disk's source, by the name of its image. The config drive and a
# rescue disk are not among the server's own devices.
_SOURCES = {
    r'disk': 'root',
    r'disk\.swap': 'swap',
    r'disk\.(local|eph\d+)': 'ephemeral',
}


def take(
    host: str,
    recorded: Iterable[devices.Device],
    ports: Mapping[str, devices.Port],
    guest: domain.Domain,
    list_untagged: bool,
) -> devices.Inventory:
    """Return the devices that the guest has, each with its location.

    :param recorded: the devices in Nova's database.
    """
    recorded = list(recorded)
    return devices.Inventory(
        host,
        (*_nics(recorded, ports, guest), *_disks(recorded, guest)),
        list_untagged,
        tuple(
            disk.location
            for disk in guest.disks
            if disk.location.position
            and not (disk.serial or disk.is_cdrom or disk.is_lun)
        ),
    )


def recognize(
    earlier: Sequence[devices.Device], guest: domain.Domain
) -> list[devices.Device]:
    """Return the devices whose unique serial or MAC the guest still has."""
    before = [(device.type, device.identity) for device in earlier]
    now = [(devices.NIC, mac) for mac in guest.macs]
    now += [(devices.DISK, disk.serial) for disk in guest.disks]
    return [
        device
        for device, key in zip(earlier, before, strict=True)
        if device.identity and before.count(key) == now.count(key) == 1
    ]


def has_no_row(device_id: str) -> bool:
    """Return whether a device is a disk without a block device mapping.

    A resize can add such a disk. Its ID is then the name of its image.
    """
    return _source_of_image(device_id) is not None


def _nics(
    recorded: list[devices.Device],
    ports: Mapping[str, devices.Port],
    guest: domain.Domain,
) -> Iterator[devices.Device]:
    for nic in recorded:
        if nic.type != devices.NIC:
            continue
        if location := guest.locate_port(ports[nic.id]):
            yield dataclasses.replace(nic, location=location)


def _disks(
    recorded: list[devices.Device], guest: domain.Domain
) -> Iterator[devices.Device]:
    for disk in guest.disks:
        source = _source_of_image(disk.image) if disk.image else 'volume'
        # A rescue renames the root disk, and a resize the swap disk.
        may_be_renamed = source in ('root', 'swap')
        device = next(
            (
                candidate
                for candidate in recorded
                if candidate.source == source
                and (may_be_renamed or _is_named(candidate, disk.target))
            ),
            None,
        )
        if device is None and source and disk.image:
            device = devices.Device(
                disk.image, source, name=f'/dev/{disk.target}'
            )
        if device:
            yield dataclasses.replace(
                device, serial=disk.serial, location=disk.location
            )


def _is_named(device: devices.Device, target: str) -> bool:
    return (device.name or '').removeprefix('/dev/') == target


def _source_of_image(image: str) -> str | None:
    for pattern, source in _SOURCES.items():
        if re.fullmatch(pattern, image):
            return source
    return None
