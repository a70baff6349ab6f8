"""Reading the guest's NICs and disks from sysfs."""

from __future__ import annotations

from collections.abc import Iterator
import dataclasses
import pathlib
import re
from typing import Any
import uuid

from guest_udev import document

_PCI = r'[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]'
_USB = r'[0-9]+-[0-9.]+'
_IDE_CLASS = '0x0101'
_INFINIBAND_ADDRESS_BYTES = 20
_PRODUCTS = ('OpenStack Nova', 'OpenStack Compute')


@dataclasses.dataclass(frozen=True)
class Device:
    type: str
    name: str
    #: The device's directory in sysfs. For a multipath disk, it and the name
    #: are those of the mapped device.
    path: pathlib.Path
    #: The MAC address or serial. It is empty if the device has none, and None
    #: if the device's bus does not show it.
    identity: str | None
    bus: str | None = None
    address: str | None = None
    controller: str | None = None
    unit: str | None = None
    #: Whether it is a storage system's own LUN, whose serial is not Nova's.
    is_lun: bool = False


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
            (*self._nics(), *self._disks()),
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

    def _paths(self, subsystem: str) -> Iterator[pathlib.Path]:
        for link in sorted(self._sys.glob(f'class/{subsystem}/*')):
            if (path := link.resolve()).is_dir():
                yield path

    def _nics(self) -> Iterator[Device]:
        """Yield the NICs, and not what has only taken a NIC's MAC address."""
        nics = []
        best: dict[str | None, int] = {}
        for path in self._paths('net'):
            mac, place = _mac(path), _location(path)
            if rank := _nic_rank(path, place):
                nic = Device(document.NIC, path.name, path, mac, **place)
                nics.append((nic, rank))
                best[mac] = max(rank, best.get(mac, 0))
        return (nic for nic, rank in nics if rank == best[nic.identity])

    def _disks(self) -> Iterator[Device]:
        disks: dict[pathlib.Path, Device] = {}
        for path in self._paths('block'):
            if (path / 'partition').exists() or _multipath_role(path):
                continue
            mapped = next(
                (
                    holder
                    for holder in _holders(path)
                    if _multipath_role(holder) == 'mpath'
                ),
                path,
            )
            place = _location(path)
            is_lun = place.get('bus') == 'scsi' and (
                _read(path / 'device/vendor') not in (None, 'QEMU')
            )
            disk = Device(
                document.DISK,
                mapped.name,
                mapped,
                _serial(path),
                **place,
                is_lun=is_lun,
            )
            disks.setdefault(mapped, disk)
        return iter(disks.values())


def partitions(disk: Device) -> dict[pathlib.Path, str]:
    """Return the number of each of a disk's partitions, by its directory."""
    found = {
        attribute.parent: number
        for attribute in disk.path.glob('*/partition')
        if (number := _read(attribute))
    }
    for holder in _holders(disk.path):
        if (role := _multipath_role(holder) or '').startswith('part'):
            found[holder] = role.removeprefix('part')
    return found


def _holders(path: pathlib.Path) -> Iterator[pathlib.Path]:
    return (link.resolve() for link in path.glob('holders/*'))


def _multipath_role(path: pathlib.Path) -> str | None:
    """Return ``mpath`` for a multipath disk, or ``partN`` for a part of it."""
    found = re.match(
        r'(?:(part[0-9]+)-)?mpath-', _read(path / 'dm/uuid') or ''
    )
    return found and (found[1] or 'mpath')


def _nic_rank(path: pathlib.Path, place: dict[str, Any]) -> int:
    """Return how likely an interface is to be a port's NIC, or 0 for not."""
    if (path / 'parent').exists():
        return 0  # A partition of an InfiniBand NIC.
    if place or (path / 'device').exists():
        return 3
    if any(path.glob('lower_*')):
        return 0  # A bond, a VLAN or a Linux bridge.
    # A container's veth has a peer, and an Open vSwitch bridge has none.
    return 2 if _read(path / 'iflink') != _read(path / 'ifindex') else 1


def _mac(path: pathlib.Path) -> str | None:
    # A bond gives its own address to each of its members.
    own = _read(path / 'bonding_slave/perm_hwaddr')
    parts = (own or _read(path / 'address') or '').lower().split(':')
    if len(parts) == _INFINIBAND_ADDRESS_BYTES:
        parts = parts[12:15] + parts[17:]
    return ':'.join(parts)


def _serial(path: pathlib.Path) -> str | None:
    if usb := _ancestor(path, _USB):
        return _read(usb / 'serial')
    if (page := _read(path / 'device/vpd_pg80', skip=4)) is not None:
        return page
    virtio = _read(path / 'serial')
    return _read(path / 'device/serial') if virtio is None else virtio


def _location(path: pathlib.Path) -> dict[str, Any]:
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
    location: dict[str, Any] = {'controller': function.name}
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
