"""The records of a ledger's devices at one moment, parsed once."""

import collections
from collections.abc import Container, Iterable, Mapping
import functools

from nova_plugin.one_time_use import sharing
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Facts
from nova_plugin.one_time_use.store import serialization


class Snapshot:
    """It never changes, so threads share it."""

    def __init__(
        self,
        stamp: bytes,
        texts: Mapping[str, str],
        earlier: 'Snapshot | None' = None,
    ) -> None:
        """Parse the records that an earlier snapshot does not have.

        :param texts: The stored records, by id.
        """
        self.stamp = stamp
        self.texts = texts
        self.by_id: Mapping[str, Device] = {
            device_id: earlier.by_id[device_id]
            if earlier and earlier.texts.get(device_id) == text
            else serialization.load_device(text)
            for device_id, text in texts.items()
        }
        #: By address, with present devices first.
        self.devices = tuple(sorted(self.by_id.values(), key=_order))

    @functools.cached_property
    def guarded(self) -> Mapping[str, Device]:
        """The devices that are present and guarded, by address."""
        return {
            device.address: device
            for device in self.devices
            if device.present and device.is_guarded
        }

    def at(self, addresses: Container[str]) -> list[Device]:
        """Return the records that have these addresses, even missing ones."""
        return [
            device for device in self.devices if device.address in addresses
        ]

    def ports(self, facts: Facts) -> Iterable[Device]:
        """Return the records of every port of a drive."""
        return self._by_drive.get(sharing.drive_of(facts), ())

    @functools.cached_property
    def _by_drive(self) -> Mapping[object, list[Device]]:
        found: dict[object, list[Device]] = collections.defaultdict(list)
        for device in self.devices:
            if drive := sharing.drive_of(device):
                found[drive].append(device)
        return found


def _order(device: Device) -> tuple[str, bool, str]:
    return device.address, not device.present, device.id
