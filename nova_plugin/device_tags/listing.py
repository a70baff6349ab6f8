"""Joining the tags in Nova's database with a host's stored inventory."""

import dataclasses
from typing import Any

from nova import exception
from nova import objects
from nova.api.metadata import base
from nova.compute import vm_states
from oslo_log import log as logging

from nova_plugin.device_tags import database
from nova_plugin.device_tags import devices
from nova_plugin.device_tags import inventory
from nova_plugin.device_tags import rendering
from nova_plugin.device_tags import stored

LOG = logging.getLogger(__name__)


class _NovaMetadata(base.InstanceMetadata):
    """As much of Nova's InstanceMetadata as it needs to list the devices."""

    def __init__(self, device_metadata: Any) -> None:
        self.instance = objects.Instance(device_metadata=device_metadata)


@dataclasses.dataclass(frozen=True)
class GuestList:
    """What the metadata service and the config drive make ``devices`` from."""

    #: With its tags. None if the server's host does not run Outfitter.
    inventory: devices.Inventory | None = None
    #: Nova's own entries: the shares and, without an inventory, all devices.
    device_metadata: Any = None

    def render(self, version: str, trusted: bool) -> list[rendering.Entry]:
        """Return ``devices`` for a version of meta_data.json."""
        if version == 'latest':
            version = base.OPENSTACK_VERSIONS[-1]
        nova_entries = rendering.without_placeholders(
            _NovaMetadata(self.device_metadata)._get_device_metadata(version)
        )
        if self.inventory is None:
            return nova_entries
        return rendering.for_guest(self.inventory, version, trusted) + [
            entry
            for entry in nova_entries
            if entry['type'] not in (devices.NIC, devices.DISK)
        ]


def load_guest_list(context: Any, instance_id: str) -> GuestList:
    try:
        instance = objects.Instance.get_by_uuid(
            context, instance_id, expected_attrs=['device_metadata']
        )
    except exception.InstanceNotFound:
        return GuestList()
    if current := _current_inventory(context, instance):
        current = current.with_tags(database.read_tags(context, instance_id))
    return GuestList(current, instance.device_metadata)


def all_devices(context: Any, instance: Any) -> list[devices.Device]:
    """Return every NIC and disk, with its location if its host reported it."""
    if 'id' not in instance:
        return []  # The server has not been scheduled to a cell yet.
    rows = database.DeviceRows(context, instance)
    reported = {}
    if _has_guest(instance) and (
        current := _current_inventory(context, instance)
    ):
        tagged = current.with_tags(rows.tags)
        reported = {device.id: device for device in tagged.devices}
    return [reported.get(device.id, device) for device in rows.devices()] + [
        device
        for device in reported.values()
        if inventory.has_no_row(device.id)
    ]


def _has_guest(instance: Any) -> bool:
    # Nova says that a server is offloaded a moment before it clears its host.
    return bool(instance.host) and (
        (instance.vm_state, instance.task_state)
        != (vm_states.SHELVED_OFFLOADED, None)
    )


def _current_inventory(
    context: Any, instance: Any
) -> devices.Inventory | None:
    """Return as much of the stored inventory as still holds, without tags."""
    log = {'context': context, 'instance_uuid': instance.uuid}
    current = stored.decode(instance.device_metadata)
    if current is None:
        LOG.debug(
            'No device address is trusted: the server has no inventory, or a '
            'host without Outfitter has changed its devices since.',
            **log,
        )
        return None
    if current.host != instance.host:
        # As after a resize is reverted to a host without Outfitter.
        LOG.debug(
            'No device address is trusted: the inventory is from host %s, but '
            'the server is on %s.',
            current.host,
            instance.host,
            **log,
        )
        return current.without_addresses()
    return current
