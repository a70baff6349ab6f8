"""The one renderer of a server's ``devices`` list.

``describe`` gives all that is published about a device. The API's list, the
guest's list and the SMBIOS digests each select keys from that description.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from nova_plugin.device_tags import devices

Entry = dict[str, Any]

LOCATION_KEYS = ('bus', 'address', 'controller', 'unit')
_API_KEYS = (
    *('id', 'type', 'source', 'tag', 'name', 'mac', 'serial'),
    *LOCATION_KEYS,
)
_GUEST_KEYS = {
    devices.NIC: ('type', *LOCATION_KEYS, 'tags', 'mac', 'vlan', 'vf_trusted'),
    devices.DISK: ('type', *LOCATION_KEYS, 'tags', 'serial'),
}
# The metadata version in which upstream Nova added each of these keys.
_SINCE = {'vlan': '2017-02-22', 'vf_trusted': '2018-08-27'}
# What upstream Nova writes for an unknown value. The specification's schema
# allows none of these, and leaves the key out instead.
_PLACEHOLDERS = (('address', 'none'), ('address', None), ('serial', None))


def describe(device: devices.Device) -> Entry:
    """Return every published key of a device, with None for an unknown."""
    return {
        'id': device.id,
        'type': device.type,
        'source': device.source,
        'tag': device.tag,
        'tags': [device.tag] if device.tag else None,
        'name': device.name,
        'mac': device.mac,
        'serial': device.serial,
        'vlan': device.vlan,
        'vf_trusted': device.vf_trusted,
        **{key: getattr(device.location, key, None) for key in LOCATION_KEYS},
    }


def for_api(device: devices.Device) -> Entry:
    description = describe(device)
    return {key: description[key] for key in _API_KEYS}


def for_guest(
    inventory: devices.Inventory, version: str, trusted: bool
) -> list[Entry]:
    """Return the NICs and disks for one version of meta_data.json.

    :param trusted: whether this copy of the list is rewritten whenever the
        addresses change, so that the guest may rely on them.
    """
    # The guest has to know if an untagged NIC has a tagged NIC's MAC address.
    tagged_macs = {
        device.mac for device in inventory.devices if device.tag and device.mac
    }
    entries = []
    for device in inventory.devices:
        if (
            inventory.list_untagged
            or device.is_listed_by_nova
            or device.mac in tagged_macs
        ):
            description = describe(device)
            entry = {
                key: description[key]
                for key in _GUEST_KEYS[device.type]
                if description[key] is not None
                and version >= _SINCE.get(key, '')
            }
            if trusted and device.location:
                entry.update(_trust_keys(device.location, inventory))
            entries.append(entry)
    return entries


def _trust_keys(
    location: devices.Location, inventory: devices.Inventory
) -> Entry:
    if not (location.address or location.controller):
        return {}
    keys: Entry = {'address_trusted': True}
    if location in inventory.disks_without_serial:
        # A guest that finds these disks elsewhere knows that its list is old.
        keys['disks_without_serial'] = [
            other.position
            for other in inventory.disks_without_serial
            if other.controller == location.controller
        ]
    return keys


def without_placeholders(entries: Iterable[Mapping[str, Any]]) -> list[Entry]:
    """Return upstream Nova's entries in the form that the schema allows."""
    return [
        dict(item for item in entry.items() if item not in _PLACEHOLDERS)
        for entry in entries
    ]
