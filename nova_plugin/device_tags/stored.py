"""The inventory's stored format, in the ``device_metadata`` of an instance.

An upstream conductor saves that field, and an upstream metadata service may
read it, so it holds only Nova's own classes. It has the entries that upstream
Nova would write, and one more with the inventory. That one is of the base
class, which upstream Nova skips. A host without Outfitter drops it when it
rebuilds the field.

Version 1 of the inventory had a copy of each device's tag. Version 2 has none.
"""

import base64
import dataclasses
import json
from typing import Any
import zlib

from nova import objects

from nova_plugin.device_tags import devices

_VERSION_1 = 'outfitter-inventory-1'
_VERSION_2 = 'outfitter-inventory-2'
_BUS_CLASSES = {
    'ide': 'IDEDeviceBus',
    'pci': 'PCIDeviceBus',
    'scsi': 'SCSIDeviceBus',
    'usb': 'USBDeviceBus',
}

_Record = dict[str, Any]


def encode(
    inventory: devices.Inventory, nova_metadata: Any, earlier: Any = None
) -> Any:
    """Return a ``device_metadata`` that holds an inventory.

    :param nova_metadata: the one that Nova built. Its shares are kept.
    :param earlier: the one to be replaced. Its unknown keys are kept.
    """
    entries = [
        _nova_entry(device)
        for device in inventory.devices
        if device.is_listed_by_nova
    ]
    entries += [
        entry
        for entry in (nova_metadata.devices if nova_metadata else ())
        if isinstance(entry, objects.ShareMetadata)
    ]
    content = _without_tags(dataclasses.asdict(inventory))
    content['entries'] = len(entries)
    if old := _content(earlier):
        content = _with_unknown_keys(content, old)
    # The column holds 64 KiB, and a server can have 256 disks.
    packed = base64.b64encode(zlib.compress(json.dumps(content).encode()))
    entries.append(objects.DeviceMetadata(tags=[_VERSION_2, packed.decode()]))
    return objects.InstanceDeviceMetadata(devices=entries)


def decode(metadata: Any) -> devices.Inventory | None:
    """Return the inventory, without tags, or None if there is no valid one."""
    content = _content(metadata)
    # On a detach, upstream Nova removes its own entry and leaves the inventory
    # as it was. The count of its entries shows that.
    if content is None or content['entries'] != len(metadata.devices) - 1:
        return None
    return devices.Inventory(
        content['host'],
        tuple(map(_device, content['devices'])),
        content['list_untagged'],
        tuple(map(_location, content['disks_without_serial'])),
    )


def devices_as_published(metadata: Any) -> list[devices.Device]:
    """Return the inventory's devices, with the tags in Nova's own entries.

    This is for a host that cannot read the database. An entry is matched by
    its MAC address or serial, so only a device with a unique one is sure to
    get its own tag.
    """
    inventory = decode(metadata)
    if inventory is None:
        return []
    tags = {}
    for entry in metadata.devices:
        if 'tags' not in entry:
            continue
        if isinstance(entry, objects.NetworkInterfaceMetadata):
            tags[devices.NIC, entry.mac] = entry.tags[0]
        elif isinstance(entry, objects.DiskMetadata) and entry.serial:
            tags[devices.DISK, entry.serial] = entry.tags[0]
    return [
        dataclasses.replace(
            device, tag=tags.get((device.type, device.identity))
        )
        for device in inventory.devices
    ]


def save(context: Any, instance_id: str, metadata: Any) -> None:
    """Save the ``device_metadata``, and no other field of the instance."""
    instance = objects.Instance(context, uuid=instance_id)
    instance.obj_reset_changes()
    instance.device_metadata = metadata
    instance.save()


def _content(metadata: Any) -> _Record | None:
    """Return the stored inventory, migrated to the current version."""
    for entry in metadata.devices if metadata else ():
        if type(entry) is not objects.DeviceMetadata:
            continue
        if entry.tags[0] in (_VERSION_1, _VERSION_2):
            packed = base64.b64decode(entry.tags[1])
            return _without_tags(json.loads(zlib.decompress(packed)))
    return None


def _without_tags(content: _Record) -> _Record:
    for device in content['devices']:
        device.pop('tag', None)
    return content


def _known_keys(model: Any, record: _Record) -> _Record:
    names = {field.name for field in dataclasses.fields(model)}
    return {key: value for key, value in record.items() if key in names}


def _device(record: _Record) -> devices.Device:
    fields = _known_keys(devices.Device, record)
    fields['location'] = _location(record['location'])
    return devices.Device(**fields)


def _location(record: _Record) -> devices.Location:
    return devices.Location(**_known_keys(devices.Location, record))


def _with_unknown_keys(new: _Record, old: _Record) -> _Record:
    """Keep a later release's keys, for each remaining device and location."""
    old_devices = {device['id']: device for device in old['devices']}
    old_locations = {
        _location(record): record for record in old['disks_without_serial']
    }
    merged = []
    for device in new['devices']:
        before = old_devices.get(device['id'], device)
        location = before['location']
        if _location(location) != _location(device['location']):
            location = device['location']
        merged.append({**before, **device, 'location': location})
    locations = [
        old_locations.get(_location(record), record)
        for record in new['disks_without_serial']
    ]
    return {**old, **new, 'devices': merged, 'disks_without_serial': locations}


def _nova_entry(device: devices.Device) -> Any:
    """Return the entry that upstream Nova would store for a device."""
    if device.type == devices.NIC:
        entry = objects.NetworkInterfaceMetadata(
            mac=device.mac, vf_trusted=device.vf_trusted
        )
        if device.vlan:
            entry.vlan = device.vlan
    else:
        entry = objects.DiskMetadata(serial=device.serial)
    if device.tag:
        entry.tags = [device.tag]
    if device.location and device.location.bus in _BUS_CLASSES:
        entry.bus = getattr(objects, _BUS_CLASSES[device.location.bus])()
        if device.location.address:
            entry.bus.address = device.location.address
    return entry
