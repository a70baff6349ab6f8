"""The guest's own NICs and disks, as its kernel shows them."""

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
    #: Its folder in sysfs.
    path: pathlib.Path
    #: The MAC address or serial. Empty if it has none, None if it cannot say.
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
            # Nova tells a container so.
            or f'product_name={name}' in environment
            for name in _PRODUCTS
        )

    def is_another_server(self, server_id: str | None) -> bool:
        """Tell whether this machine is known not to be that server."""
        if self._dmi('product_name') not in _PRODUCTS or not server_id:
            return False
        try:
            own = uuid.UUID(self._dmi('product_uuid') or '')
        except ValueError:
            return False
        # Old firmware tables have the first three fields the other way round.
        swapped = uuid.UUID(bytes=own.bytes_le)
        return server_id.lower() not in (str(own), str(swapped))

    def _dmi(self, name: str) -> str | None:
        return _read(self._sys / 'class/dmi/id' / name)

    def _devices(self, subsystem: str) -> Iterator[Device]:
        for link in sorted(self._sys.glob(f'class/{subsystem}/*')):
            path = link.resolve()
            if subsystem == 'net':
                kind, identity = document.NIC, _mac(path)
                # A bond, a VLAN and a bridge borrow a MAC address.
                is_own = (path / 'device').exists() or not any(
                    path.glob('lower_*')
                )
            else:
                kind, identity = document.DISK, _serial(path)
                is_own = not (path / 'partition').exists()
            if is_own and path.is_dir():
                yield Device(kind, link.name, path, identity, **_place(path))


def partitions(disk: Device) -> dict[pathlib.Path, str]:
    """Return the number of each of a disk's partitions, by its folder."""
    return {
        x.parent: number
        for x in disk.path.glob('*/partition')
        if (number := _read(x))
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


def _place(path: pathlib.Path) -> dict[str, str | None]:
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
    place: dict[str, str | None] = {'controller': function.name}
    ata = _ancestor(path, r'ata[0-9]+')
    if ata is None:
        return {**place, 'bus': 'scsi', 'unit': f'{channel}:{target}:{lun}'}
    number = _read(ata / 'ata_port' / ata.name / 'port_no')
    if number is None:
        return {}
    # libata counts its ports from 1.
    port = str(int(number) - 1)
    if (_read(function / 'class') or '').startswith(_IDE_CLASS):
        unit = f'{port}:{target}'
        return {**place, 'bus': 'ide', 'unit': unit, 'address': unit}
    return {**place, 'bus': 'sata', 'unit': port}


def _ancestor(path: pathlib.Path, pattern: str) -> pathlib.Path | None:
    """Return the nearest folder above a device that has such a name."""
    return next(
        (x for x in path.parents if re.fullmatch(pattern, x.name)), None
    )


def _read(path: pathlib.Path, skip: int = 0) -> str | None:
    """Return an attribute. Any can be missing, as a device can go."""
    try:
        return path.read_bytes()[skip:].decode(errors='replace').strip('\0 \n')
    except OSError:
        return None
