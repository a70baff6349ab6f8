"""The NICs and disks in a libvirt domain's XML."""

import dataclasses
import re
from xml.etree import ElementTree

from nova_plugin.device_tags import addresses
from nova_plugin.device_tags import devices


@dataclasses.dataclass(frozen=True)
class Disk:
    #: libvirt's name, such as ``vdb``.
    target: str
    #: Nova's name for a local disk's image, such as ``disk.eph0``.
    image: str | None
    serial: str | None
    file: str | None
    is_cdrom: bool
    location: devices.Location


def image_name(source: str | None, instance_id: str) -> str | None:
    """Return which of an instance's images a file, LVM or RBD name is."""
    found = re.search(
        rf'{re.escape(instance_id)}[/_](disk(?:\.\w+)*)(?:-dmcrypt)?$',
        source or '',
    )
    return found and found[1]


class Domain:
    def __init__(self, xml: str, instance_id: str) -> None:
        self._root = ElementTree.fromstring(xml)
        self._layout = addresses.Layout(self._root)
        self.disks = [
            self._disk(x, instance_id)
            for x in self._root.findall('devices/disk')
        ]

    def interface(
        self, mac: str, devname: str | None
    ) -> devices.Location | None:
        """Return where a NIC is, or None if the guest does not have it."""
        found = [
            x
            for x in self._root.findall('devices/interface')
            if _attribute(x, 'mac', 'address') == mac.lower()
        ]
        if len(found) > 1:
            # Ports on different networks may have one MAC address.
            found = [
                x for x in found if _attribute(x, 'target', 'dev') == devname
            ]
            if not found:
                return devices.Location()
        return self._layout.locate(found[0]) if found else None

    def function(self, host_address: str) -> devices.Location | None:
        """Return where a passed-through PCI function is, likewise."""
        wanted = [int(x, 16) for x in re.split('[:.]', host_address)]
        for device in self._root.findall('devices/*/source/address/../..'):
            parts = [
                _attribute(device, 'source/address', x)
                for x in ('domain', 'bus', 'slot', 'function')
            ]
            if [x and int(x, 16) for x in parts] == wanted:
                return self._layout.locate(device)
        return None

    def _disk(self, disk: ElementTree.Element, instance_id: str) -> Disk:
        file, block, remote = (
            _attribute(disk, 'source', x) for x in ('file', 'dev', 'name')
        )
        return Disk(
            target=_attribute(disk, 'target', 'dev') or '',
            image=image_name(file or block or remote, instance_id),
            serial=disk.findtext('serial'),
            file=file,
            is_cdrom=disk.get('device') == 'cdrom',
            location=self._layout.locate(disk),
        )


def _attribute(parent: ElementTree.Element, path: str, key: str) -> str | None:
    element = parent.find(path)
    return None if element is None else element.get(key)
