"""The NICs and disks in a libvirt domain's XML."""

import dataclasses
import re
from xml.etree import ElementTree

from oslo_log import log as logging

from nova_plugin.device_tags import addresses
from nova_plugin.device_tags import devices

LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Disk:
    #: libvirt's name, such as ``vdb``.
    target: str
    #: Nova's name for a local disk's image, such as ``disk.eph0``.
    image: str | None
    serial: str | None
    file: str | None
    is_cdrom: bool
    #: Whether the guest is given the storage's own LUN, with its own serial.
    is_lun: bool
    location: devices.Location


def image_name(source: str | None, instance_id: str) -> str | None:
    """Return Nova's name for the local disk in a file, LVM or RBD source."""
    found = re.search(
        rf'{re.escape(instance_id)}[/_](disk(?:\.\w+)*)(?:-dmcrypt)?$',
        source or '',
    )
    return found and found[1]


class Domain:
    def __init__(self, xml: str, instance_id: str) -> None:
        self._instance_id = instance_id
        self._root = ElementTree.fromstring(xml)
        self._layout = addresses.Layout(self._root)
        self._interfaces = self._root.findall('devices/interface')
        self.disks = list(map(self._disk, self._root.findall('devices/disk')))
        self.macs = [
            _attribute(interface, 'mac', 'address')
            for interface in self._interfaces
        ]

    def locate_port(self, port: devices.Port) -> devices.Location | None:
        """Return where a port's NIC is, or None if the domain lacks it."""
        name = f'NIC {port.mac}'
        if port.pci_address:
            for device in self._root.findall('devices/*/source/address/../..'):
                if _host_pci_address(device) == port.pci_address:
                    return self._locate(device, name)
        interfaces = [
            interface
            for interface in self._interfaces
            if _attribute(interface, 'mac', 'address') == port.mac.lower()
        ]
        if len(interfaces) > 1:
            # Ports on different networks can have the same MAC address.
            interfaces = [
                interface
                for interface in interfaces
                if _attribute(interface, 'target', 'dev') == port.devname
            ]
            if not interfaces:
                self._log_untrusted(name, 'another NIC has its MAC address')
                return devices.Location()
        if not interfaces:
            self._log_untrusted(name, 'it is not in the libvirt domain')
            return None
        return self._locate(interfaces[0], name)

    def _disk(self, disk: ElementTree.Element) -> Disk:
        file, block, remote = (
            _attribute(disk, 'source', key) for key in ('file', 'dev', 'name')
        )
        target = _attribute(disk, 'target', 'dev') or ''
        return Disk(
            target=target,
            image=image_name(file or block or remote, self._instance_id),
            serial=disk.findtext('serial'),
            file=file,
            is_cdrom=disk.get('device') == 'cdrom',
            is_lun=disk.get('device') == 'lun',
            location=self._locate(disk, f'disk {target}'),
        )

    def _locate(
        self, device: ElementTree.Element, name: str
    ) -> devices.Location:
        try:
            location = self._layout.locate(device)
        except addresses.UnknownAddress as reason:
            self._log_untrusted(name, str(reason))
            return devices.Location(addresses.bus_of(device))
        LOG.debug(
            'The address of %s is trusted: the libvirt domain puts it at %s.',
            name,
            location,
            instance_uuid=self._instance_id,
        )
        return location

    def _log_untrusted(self, name: str, reason: str) -> None:
        LOG.debug(
            'No address of %s is trusted: %s.',
            name,
            reason,
            instance_uuid=self._instance_id,
        )


def _host_pci_address(device: ElementTree.Element) -> tuple[int, ...]:
    """Return the address on the host of a device that is passed through."""
    fields = (
        _attribute(device, 'source/address', key)
        for key in ('domain', 'bus', 'slot', 'function')
    )
    return tuple(int(field, 16) for field in fields if field)


def _attribute(parent: ElementTree.Element, path: str, key: str) -> str | None:
    element = parent.find(path)
    return None if element is None else element.get(key)
