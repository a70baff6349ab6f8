"""The ``devices`` list that a guest reads in meta_data.json."""

from collections.abc import Iterable, Mapping
import dataclasses
from typing import Any

from nova_plugin.device_tags import devices as model

# The dates of the metadata versions that added a key.
_SINCE = {'vlan': '2017-02-22', 'vf_trusted': '2018-08-27'}
# What stock writes for a value that it does not know. The specification's
# schema allows neither, and has the key left out.
_PLACEHOLDERS = (('address', 'none'), ('address', None), ('serial', None))


def entries(
    inventory: model.Inventory, version: str, trusted: bool
) -> list[dict[str, Any]]:
    """Return the NICs and disks that the guest is told of.

    :param trusted: whether this copy is renewed when the addresses change.
    """
    # A NIC's MAC address would mislead a guest that knew of no other with it.
    macs = {x.mac for x in inventory.devices if x.tag and x.mac}
    return [
        {
            key: value
            for key, value in _entry(device, inventory, trusted).items()
            if value is not None and version >= _SINCE.get(key, '')
        }
        for device in inventory.devices
        if inventory.list_untagged
        or device.is_listed_by_stock
        or device.mac in macs
    ]


def _entry(
    device: model.Device, inventory: model.Inventory, trusted: bool
) -> dict[str, Any]:
    location = device.location or model.Location()
    entry = {
        'type': device.type,
        **dataclasses.asdict(location),
        'tags': [device.tag] if device.tag else None,
    }
    if device.type == model.NIC:
        entry.update(
            mac=device.mac, vlan=device.vlan, vf_trusted=device.vf_trusted
        )
    else:
        entry.update(serial=device.serial)
    if trusted and (location.address or location.controller):
        entry['address_trusted'] = True
        if location in inventory.disks_without_serial:
            # With these a guest can tell that its copy has been outlived.
            entry['disks_without_serial'] = [
                x.place
                for x in inventory.disks_without_serial
                if x.controller == location.controller
            ]
    return entry


def without_placeholders(
    devices: Iterable[Mapping[str, Any]],
) -> list[dict[str, Any]]:
    return [
        dict(item for item in device.items() if item not in _PLACEHOLDERS)
        for device in devices
    ]
