"""Finding each of a server's devices in its guest's definition."""

from collections.abc import Iterable, Iterator, Mapping
import dataclasses
import re
from typing import Any

from nova_plugin.device_tags import devices
from nova_plugin.device_tags import domain as libvirt_domain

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
    ports: Mapping[str, Any],
    domain: libvirt_domain.Domain,
    list_untagged: bool,
) -> devices.Inventory:
    """Return the devices that the guest has, each with its location."""
    recorded = list(recorded)
    return devices.Inventory(
        host,
        (*_nics(recorded, ports, domain), *_disks(recorded, domain)),
        list_untagged,
        tuple(
            disk.location
            for disk in domain.disks
            if disk.location.place and not (disk.serial or disk.is_cdrom)
        ),
    )


def is_unrecorded(device_id: str) -> bool:
    """Tell the id of a disk that has no row, such as one a resize added."""
    return _source_of_image(device_id) is not None


def _nics(
    recorded: list[devices.Device],
    ports: Mapping[str, Any],
    domain: libvirt_domain.Domain,
) -> Iterator[devices.Device]:
    for nic in recorded:
        if nic.type != devices.NIC:
            continue
        port = ports[nic.id]
        function = (port.get('profile') or {}).get('pci_slot')
        location = function and domain.function(function)
        location = location or domain.interface(
            port['address'], port.get('devname')
        )
        if location:
            yield dataclasses.replace(nic, location=location)


def _disks(
    recorded: list[devices.Device], domain: libvirt_domain.Domain
) -> Iterator[devices.Device]:
    for disk in domain.disks:
        source = _source_of_image(disk.image) if disk.image else 'volume'
        # A rescue renames the root disk, and a resize the swap disk.
        device = next(
            (
                x
                for x in recorded
                if x.source == source
                and (source in ('root', 'swap') or _is_named(x, disk.target))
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
