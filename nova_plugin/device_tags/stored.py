"""The inventory, kept in the ``device_metadata`` of Nova's instance.

A stock conductor stores it and a stock metadata service may read it, so it is
made of stock's classes: an entry for each device that stock would list, and
one more of the base class, which stock skips, with the whole inventory. A
stock compute host that makes the list anew thereby drops ours.
"""

import base64
import dataclasses
import json
from typing import Any
import zlib

from nova import exception
from nova import objects

from nova_plugin.device_tags import devices

_FORMAT = 'outfitter-inventory-1'
_BUSES = {
    'ide': 'IDEDeviceBus',
    'pci': 'PCIDeviceBus',
    'scsi': 'SCSIDeviceBus',
    'usb': 'USBDeviceBus',
}


def encode(inventory: devices.Inventory, stock: Any) -> Any:
    """Return a ``device_metadata`` with an inventory and another's shares."""
    entries = [
        _stock_entry(x) for x in inventory.devices if x.is_listed_by_stock
    ]
    entries += [
        x
        for x in (stock.devices if stock else ())
        if isinstance(x, objects.ShareMetadata)
    ]
    content = {**dataclasses.asdict(inventory), 'entries': len(entries)}
    # The column takes 64 KiB, and a server can have 256 disks.
    packed = base64.b64encode(zlib.compress(json.dumps(content).encode()))
    ours = objects.DeviceMetadata(tags=[_FORMAT, packed.decode()])
    return objects.InstanceDeviceMetadata(devices=[*entries, ours])


def decode(metadata: Any) -> devices.Inventory | None:
    """Return the inventory, unless there is none or stock has outdated it."""
    for entry in metadata.devices if metadata else ():
        if type(entry) is objects.DeviceMetadata and entry.tags[0] == _FORMAT:
            break
    else:
        return None
    content = json.loads(zlib.decompress(base64.b64decode(entry.tags[1])))
    # On a detach, stock removes its own entry and leaves the rest.
    if content['entries'] != len(metadata.devices) - 1:
        return None
    return devices.Inventory(
        content['host'],
        tuple(
            devices.Device(
                **x | {'location': devices.Location(**x['location'])}
            )
            for x in content['devices']
        ),
        content['list_untagged'],
        tuple(devices.Location(**x) for x in content['disks_without_serial']),
    )


def load(context: Any, instance_id: str) -> Any:
    """Return the ``device_metadata``, with no address of a former host's."""
    try:
        instance = objects.Instance.get_by_uuid(
            context, instance_id, expected_attrs=['device_metadata']
        )
    except exception.InstanceNotFound:
        return None
    inventory = decode(instance.device_metadata)
    if inventory and inventory.host != instance.host:
        # As after a resize is reverted to a stock host, which keeps the list.
        return encode(inventory.without_addresses(), instance.device_metadata)
    return instance.device_metadata


def save(context: Any, instance_id: str, metadata: Any) -> None:
    """Store the ``device_metadata``, and nothing else of the instance."""
    instance = objects.Instance(context, uuid=instance_id)
    instance.obj_reset_changes()
    instance.device_metadata = metadata
    instance.save()


def _stock_entry(device: devices.Device) -> Any:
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
    if device.location and device.location.bus in _BUSES:
        entry.bus = getattr(objects, _BUSES[device.location.bus])()
        if device.location.address:
            entry.bus.address = device.location.address
    return entry
