"""A server's NICs and disks, and where its guest sees them."""

from collections.abc import Mapping
import dataclasses
import enum

NIC, DISK = 'nic', 'disk'


class Effect(enum.StrEnum):
    """When a change of tag reaches the names in the guest."""

    #: The server has no udev rules, and the metadata service has the change.
    NOW = 'now'
    AT_POWER_ON = 'at_power_on'
    #: The server has udev rules, but they cannot recognize this device.
    WITH_GUEST_TOOL = 'with_guest_tool'


@dataclasses.dataclass(frozen=True)
class Location:
    """Where the guest sees a device. None means that a value is unknown."""

    bus: str = 'none'
    #: In the specification's format for the bus.
    address: str | None = None
    #: The PCI address of a disk's controller, and the disk's unit on it.
    controller: str | None = None
    unit: str | None = None

    @property
    def position(self) -> str | None:
        """The unit on the controller or, without a controller, the address."""
        return self.unit or self.address


@dataclasses.dataclass(frozen=True)
class Device:
    #: The ID of the port, the volume or the local disk's block device mapping.
    id: str
    #: ``port``, ``volume``, ``root``, ``ephemeral`` or ``swap``.
    source: str
    #: Read from Nova's row for the device. It is not stored in the inventory.
    tag: str | None = None
    #: Nova's name for a disk, such as ``/dev/vdb``. A guest picks its own.
    name: str | None = None
    mac: str | None = None
    serial: str | None = None
    vlan: int | None = None
    vf_trusted: bool = False
    #: None until the server's host has reported the device.
    location: Location | None = None

    @property
    def type(self) -> str:
        return NIC if self.source == 'port' else DISK

    @property
    def identity(self) -> str | None:
        """The MAC address or the serial, which another device may share."""
        return self.mac.lower() if self.mac else self.serial

    @property
    def is_listed_by_nova(self) -> bool:
        """Whether upstream Nova lists the device for the guest."""
        return bool(self.tag or self.vlan)


@dataclasses.dataclass(frozen=True)
class Port:
    """What identifies a port's NIC in a libvirt domain."""

    mac: str
    #: The name of its tap device on the host.
    devname: str | None = None
    #: The host's domain, bus, slot and function, if it is passed through.
    pci_address: tuple[int, ...] | None = None


@dataclasses.dataclass(frozen=True)
class Inventory:
    """The devices that a compute host found in a guest's libvirt domain."""

    host: str
    devices: tuple[Device, ...]
    #: Whether the flavor asks for untagged devices in the guest's list.
    list_untagged: bool = False
    #: The disks that the guest can tell apart only by their location.
    disks_without_serial: tuple[Location, ...] = ()

    def with_tags(self, tags: Mapping[str, str]) -> 'Inventory':
        """Return the inventory with these tags, which are by device ID."""
        devices = (
            dataclasses.replace(device, tag=tags.get(device.id))
            for device in self.devices
        )
        return dataclasses.replace(self, devices=tuple(devices))

    def without_addresses(self) -> 'Inventory':
        devices = (
            dataclasses.replace(device, location=Location(device.location.bus))
            for device in self.devices
            if device.location
        )
        return Inventory(self.host, tuple(devices), self.list_untagged)
