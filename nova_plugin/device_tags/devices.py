"""A server's NICs and disks, and where its guest finds them."""

import dataclasses

NIC, DISK = 'nic', 'disk'


@dataclasses.dataclass(frozen=True)
class Location:
    """A device's place as the guest sees it. None stands for unknown."""

    bus: str = 'none'
    #: In the specification's format for the bus.
    address: str | None = None
    #: The PCI address of a disk's controller, and the disk's place on it.
    controller: str | None = None
    unit: str | None = None

    @property
    def place(self) -> str | None:
        """The unit on its controller, or without one the address."""
        return self.unit or self.address


@dataclasses.dataclass(frozen=True)
class Device:
    #: That of the port, the volume or the local disk's mapping.
    id: str
    #: ``port``, ``volume``, ``root``, ``ephemeral`` or ``swap``.
    source: str
    tag: str | None = None
    #: Nova's name for a disk, such as ``/dev/vdb``. A guest picks its own.
    name: str | None = None
    mac: str | None = None
    serial: str | None = None
    vlan: int | None = None
    vf_trusted: bool = False
    location: Location | None = None

    @property
    def type(self) -> str:
        return NIC if self.source == 'port' else DISK

    @property
    def is_listed_by_stock(self) -> bool:
        return bool(self.tag or self.vlan)


@dataclasses.dataclass(frozen=True)
class Inventory:
    """The devices that a host found in a guest's definition."""

    host: str
    devices: tuple[Device, ...]
    #: Whether the flavor asks for the guest to be told of untagged ones.
    list_untagged: bool = False
    #: The disks that only their place can tell apart.
    disks_without_serial: tuple[Location, ...] = ()

    def without_addresses(self) -> 'Inventory':
        devices = (
            dataclasses.replace(x, location=Location(x.location.bus))
            for x in self.devices
            if x.location
        )
        return Inventory(self.host, tuple(devices), self.list_untagged)
