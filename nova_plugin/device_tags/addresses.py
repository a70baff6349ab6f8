"""Turning libvirt's device addresses into the ones that the guest sees.

libvirt identifies a PCI bus by its controller's index, but the guest's
firmware numbers the buses itself. The guest's kernel numbers SCSI hosts and
USB buses in the order in which its drivers load, so the host cannot know those
numbers. It gives the controller's PCI address and the disk's unit instead.
"""

import collections
import itertools
from xml.etree import ElementTree

from nova_plugin.device_tags import devices

Element = ElementTree.Element

# The firmware of these, SeaBIOS or OVMF, numbers the PCI buses depth first.
_ARCHITECTURES = ('i686', 'x86_64')
# Not the expander buses, each of which starts a range of numbers of its own.
_BRIDGES = (
    'dmi-to-pci-bridge',
    'pci-bridge',
    'pcie-root-port',
    'pcie-switch-downstream-port',
    'pcie-switch-upstream-port',
    'pcie-to-pci-bridge',
)
_BUSES_WITH_CONTROLLER = ('ide', 'sata', 'scsi', 'usb')


class UnknownAddress(Exception):
    """The host cannot know where the guest sees a device. It says why."""


def bus_of(device: Element) -> str:
    """Return the name that the ``devices`` list has for a device's bus."""
    if _address(device, 'pci') is not None:
        return 'pci'
    target = device.find('target')
    bus = '' if target is None else target.get('bus', '')
    return bus if bus in _BUSES_WITH_CONTROLLER else 'none'


class Layout:
    """The buses of one libvirt domain."""

    def __init__(self, domain: Element) -> None:
        self._controllers = domain.findall('devices/controller')
        os_type = domain.find('os/type')
        self._architecture = None if os_type is None else os_type.get('arch')
        self._bus_numbers = self._number_buses()

    def locate(self, device: Element) -> devices.Location:
        """Return where the guest sees a device, or raise UnknownAddress."""
        bus = bus_of(device)
        if bus == 'none':
            raise UnknownAddress('it is not on PCI, IDE, SATA, SCSI or USB')
        if bus == 'pci':
            return devices.Location(bus, self._pci_address(device))
        return self._locate_on_controller(bus, device)

    def _number_buses(self) -> dict[int, int]:
        """Return the guest's number for each PCI bus, by libvirt's index."""
        bridges_on = collections.defaultdict(list)
        for controller in self._controllers:
            address = _address(controller, 'pci')
            if address is not None and controller.get('model') in _BRIDGES:
                bus, *position = _numbers(address, 'bus', 'slot', 'function')
                (index,) = _numbers(controller, 'index')
                bridges_on[bus].append((position, index))
        numbers: dict[int, int] = {}
        counter, stack = itertools.count(), [0]
        while stack:
            index = stack.pop()
            numbers[index] = next(counter)
            bridges = sorted(bridges_on[index], reverse=True)
            stack += [child for _, child in bridges]
        return numbers

    def _pci_address(self, device: Element) -> str:
        if self._architecture not in _ARCHITECTURES:
            raise UnknownAddress(
                f'it is not known how {self._architecture} firmware numbers '
                f'PCI buses'
            )
        address = _address(device, 'pci')
        if address is None:
            raise UnknownAddress('its controller has no PCI address')
        index, slot, function = _numbers(address, 'bus', 'slot', 'function')
        if index not in self._bus_numbers:
            raise UnknownAddress('it is behind a PCI expander bus')
        return f'0000:{self._bus_numbers[index]:02x}:{slot:02x}.{function:x}'

    def _locate_on_controller(
        self, bus: str, disk: Element
    ) -> devices.Location:
        address = _address(disk, 'usb' if bus == 'usb' else 'drive')
        if address is None:
            raise UnknownAddress('libvirt has given it no address')
        index = _numbers(address, 'bus' if bus == 'usb' else 'controller')
        controllers = [
            controller
            for controller in self._controllers
            if controller.get('type') == bus
            and _numbers(controller, 'index') == index
        ]
        # USB companion controllers share an index. The device picks one.
        if len(controllers) != 1:
            raise UnknownAddress(
                f'{len(controllers)} {bus} controllers have its index'
            )
        controller_address = self._pci_address(controllers[0])
        unit = _unit(bus, controllers[0].get('model'), address)
        return devices.Location(
            bus, unit if bus == 'ide' else None, controller_address, unit
        )


def _unit(bus: str, model: str | None, address: Element) -> str:
    if bus == 'usb':
        if port := address.get('port'):
            return port
        raise UnknownAddress('libvirt has given it no USB port')
    channel, target, unit = _numbers(address, 'bus', 'target', 'unit')
    if bus == 'ide':
        return f'{channel}:{unit}'
    if bus == 'sata':
        return str(unit)
    if model == 'virtio-scsi':
        return f'{channel}:{target}:{unit}'
    if model == 'lsilogic':
        return f'{channel}:{unit}:0'
    raise UnknownAddress(
        f"the guest's driver for {model} numbers the SCSI channels itself"
    )


def _address(device: Element, kind: str) -> Element | None:
    return device.find(f'address[@type="{kind}"]')


def _numbers(element: Element, *names: str) -> list[int]:
    return [int(element.get(name, '0'), 0) for name in names]
