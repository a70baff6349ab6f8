"""Turning libvirt's addresses into the ones that a guest sees.

libvirt names a PCI bus by its controller's index, but the firmware numbers the
buses itself. The guest's kernel numbers SCSI hosts and USB buses in the order
in which its drivers load, so those two addresses can never be known.
"""

import collections
import itertools
from xml.etree import ElementTree

from nova_plugin.device_tags import devices

Element = ElementTree.Element

# SeaBIOS and OVMF both number depth first. Other firmware has not been tried.
_ARCHITECTURES = ('i686', 'x86_64')
# The buses behind an expander are numbered in a range of their own.
_BRIDGES = (
    'dmi-to-pci-bridge',
    'pci-bridge',
    'pcie-root-port',
    'pcie-switch-downstream-port',
    'pcie-switch-upstream-port',
    'pcie-to-pci-bridge',
)
_CONTROLLED_BUSES = ('ide', 'sata', 'scsi', 'usb')


class Layout:
    """The buses of one libvirt domain."""

    def __init__(self, domain: Element) -> None:
        self._controllers = domain.findall('devices/controller')
        system = domain.find('os/type')
        known = system is not None and system.get('arch') in _ARCHITECTURES
        self._bus_numbers = self._number_buses() if known else {}

    def locate(self, device: Element) -> devices.Location:
        if _address(device, 'pci') is not None:
            return devices.Location('pci', self._pci_address(device))
        target = device.find('target')
        bus = None if target is None else target.get('bus')
        if bus in _CONTROLLED_BUSES:
            return self._behind_controller(bus, device)
        return devices.Location()

    def _number_buses(self) -> dict[int, int]:
        """Return the guest's number for each of libvirt's."""
        children = collections.defaultdict(list)
        for controller in self._controllers:
            address = _address(controller, 'pci')
            if address is not None and controller.get('model') in _BRIDGES:
                bus, *place = _numbers(address, 'bus', 'slot', 'function')
                (index,) = _numbers(controller, 'index')
                children[bus].append((place, index))
        numbers: dict[int, int] = {}
        counter, waiting = itertools.count(), [0]
        while waiting:
            index = waiting.pop()
            numbers[index] = next(counter)
            waiting += [x for _, x in sorted(children[index], reverse=True)]
        return numbers

    def _pci_address(self, device: Element) -> str | None:
        address = _address(device, 'pci')
        if address is None:
            return None
        index, slot, function = _numbers(address, 'bus', 'slot', 'function')
        bus = self._bus_numbers.get(index)
        if bus is None:
            return None
        return f'0000:{bus:02x}:{slot:02x}.{function:x}'

    def _behind_controller(self, bus: str, disk: Element) -> devices.Location:
        address = _address(disk, 'usb' if bus == 'usb' else 'drive')
        if address is None:
            return devices.Location(bus)
        index = _numbers(address, 'bus' if bus == 'usb' else 'controller')
        controllers = [
            x
            for x in self._controllers
            if x.get('type') == bus and _numbers(x, 'index') == index
        ]
        # USB companions share an index, and the device chooses among them.
        if len(controllers) != 1:
            return devices.Location(bus)
        controller = self._pci_address(controllers[0])
        unit = _unit(bus, controllers[0].get('model'), address)
        if not (controller and unit):
            return devices.Location(bus)
        return devices.Location(
            bus, unit if bus == 'ide' else None, controller, unit
        )


def _unit(bus: str, model: str | None, address: Element) -> str | None:
    if bus == 'usb':
        return address.get('port')
    channel, target, unit = _numbers(address, 'bus', 'target', 'unit')
    if bus == 'ide':
        return f'{channel}:{unit}'
    if bus == 'sata':
        return str(unit)
    if model == 'virtio-scsi':
        return f'{channel}:{target}:{unit}'
    if model == 'lsilogic':
        return f'{channel}:{unit}:0'
    # The drivers of other SCSI controllers make up channels of their own.
    return None


def _address(device: Element, kind: str) -> Element | None:
    return device.find(f'address[@type="{kind}"]')


def _numbers(element: Element, *names: str) -> list[int]:
    return [int(element.get(name, '0'), 0) for name in names]
