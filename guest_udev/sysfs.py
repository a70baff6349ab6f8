"""Reading the guest's NICs and disks from sysfs."""

from __future__ import annotations

from collections.abc import Iterator
import dataclasses
import pathlib
import re
import uuid

from guest_udev import document

_PCI = r'[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]'
_USB = r'[0-9]+-[0-9.]+'
_IDE_CLASS = '0x0101'
_PRODUCTS = ('OpenStack Nova', 'OpenStack Compute')


@dataclasses.dataclass(frozen=True)
class Device:
    type: str
    name: str
    #: The device's directory in sysfs.
    path: pathlib.Path
    #: The MAC address or serial. It is empty if the device has none, and None
    #: if the device's bus does not show it.
    identity: str | None
    bus: str | None = None
    address: str | None = None
    controller: str | None = None
    unit: str | None = None


@dataclasses.dataclass(frozen=True)
class Machine:
    devices: tuple[Device, ...]
    has_one_pci_bus: bool


class Sysfs:
    def __init__(self, root: pathlib.Path) -> None:
        self._sys = root / 'sys'
        self._proc = root / 'proc'

    def machine(self) -> Machine:
        return Machine(
            (*self._devices('net'), *self._devices('block')),
            len(list(self._sys.glob('class/pci_bus/*'))) == 1,
        )

    def uptime(self) -> float:
        return float((_read(self._proc / 'uptime') or 'inf').split()[0])

    def is_openstack(self) -> bool:
        environment = (_read(self._proc / '1/environ') or '').split('\0')
        return any(
            name in (self._dmi('product_name'), self._dmi('chassis_asset_tag'))
            # Nova sets this variable in a container, which has no DMI.
            or f'product_name={name}' in environment
            for name in _PRODUCTS
        )

    def is_another_server(self, server_id: str | None) -> bool:
        """Return whether DMI shows that this machine is not that server."""
        if self._dmi('product_name') not in _PRODUCTS or not server_id:
            return False
        try:
            own = uuid.UUID(self._dmi('product_uuid') or '')
        except ValueError:
            return False
        # Old SMBIOS versions have the first three fields in big-endian order.
        swapped = uuid.UUID(bytes=own.bytes_le)
        return server_id.lower() not in (str(own), str(swapped))

    def _dmi(self, name: str) -> str | None:
        return _read(self._sys / 'class/dmi/id' / name)

    def _devices(self, subsystem: str) -> Iterator[Device]:
        for link in sorted(self._sys.glob(f'class/{subsystem}/*')):
            path = link.resolve()
            if subsystem == 'net':
                kind, identity = document.NIC, _mac(path)
                # Skip bonds, VLANs and bridges, which use a NIC's MAC address.
                is_hardware = (path / 'device').exists() or not any(
                    path.glob('lower_*')
                )
            else:
                kind, identity = document.DISK, _serial(path)
                is_hardware = not (path / 'partition').exists()
            if is_hardware and path.is_dir():
                yield Device(
                    kind, link.name, path, identity, **_location(path)
                )


def partitions(disk: Device) -> dict[pathlib.Path, str]:
    """Return the number of each of a disk's partitions, by its directory."""
    return {
        attribute.parent: number
        for attribute in disk.path.glob('*/partition')
        if (number := _read(attribute))
    }


def _mac(path: pathlib.Path) -> str | None:
    # A bond gives its own address to each of its members.
    own = _read(path / 'bonding_slave/perm_hwaddr')
    return (own or _read(path / 'address') or '').lower()


def _serial(path: pathlib.Path) -> str | None:
    if usb := _ancestor(path, _USB):
        return _read(usb / 'serial')
    if (page := _read(path / 'device/vpd_pg80', skip=4)) is not None:
        return page
    virtio = _read(path / 'serial')
    return _read(path / 'device/serial') if virtio is None else virtio


def _location(path: pathlib.Path) -> dict[str, str | None]:
    if xen := _ancestor(path, r'(vbd|vif)-[0-9]+'):
        return {'bus': 'xen', 'address': xen.name.partition('-')[2]}
    function = _ancestor(path, _PCI)
    if function is None:
        return {}
    if usb := _ancestor(path, _USB):
        port = usb.name.partition('-')[2]
        return {'bus': 'usb', 'controller': function.name, 'unit': port}
    scsi = _ancestor(path, r'[0-9]+(:[0-9]+){3}')
    if scsi is None:
        return {'bus': 'pci', 'address': function.name}
    _, channel, target, lun = scsi.name.split(':')
    location: dict[str, str | None] = {'controller': function.name}
    ata = _ancestor(path, r'ata[0-9]+')
    if ata is None:
        return {**location, 'bus': 'scsi', 'unit': f'{channel}:{target}:{lun}'}
    number = _read(ata / 'ata_port' / ata.name / 'port_no')
    if number is None:
        return {}
    # libata counts its ports from 1.
    port = str(int(number) - 1)
    if (_read(function / 'class') or '').startswith(_IDE_CLASS):
        unit = f'{port}:{target}'
        return {**location, 'bus': 'ide', 'unit': unit, 'address': unit}
    return {**location, 'bus': 'sata', 'unit': port}


def _ancestor(path: pathlib.Path, pattern: str) -> pathlib.Path | None:
    """Return the nearest parent directory whose name matches a pattern."""
    for parent in path.parents:
        if re.fullmatch(pattern, parent.name):
            return parent
    return None


def _read(path: pathlib.Path, skip: int = 0) -> str | None:
    """Return a sysfs attribute, or None if it or its device is gone."""
    try:
        return path.read_bytes()[skip:].decode(errors='replace').strip('\0 \n')
    except OSError:
        return None
