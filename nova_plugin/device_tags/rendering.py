"""From an instance's stored ``device_metadata`` to the guest's list."""

from typing import Any

from nova import objects
from nova.api.metadata import base

from nova_plugin.device_tags import devices
from nova_plugin.device_tags import document
from nova_plugin.device_tags import stored


class _StockDevices(base.InstanceMetadata):
    """As much of stock's metadata as it needs to list the devices."""

    def __init__(self, metadata: Any) -> None:
        self.instance = objects.Instance(device_metadata=metadata)


def render(metadata: Any, version: str, trusted: bool) -> list[dict[str, Any]]:
    """Return ``devices`` for a version of meta_data.json."""
    if version == 'latest':
        version = base.OPENSTACK_VERSIONS[-1]
    stock = document.without_placeholders(
        _StockDevices(metadata)._get_device_metadata(version)
    )
    inventory = stored.decode(metadata)
    if inventory is None:
        return stock
    return document.entries(inventory, version, trusted) + [
        x for x in stock if x['type'] not in (devices.NIC, devices.DISK)
    ]
