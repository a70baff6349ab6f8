"""Reading a server's NICs and disks, and their tags, from Nova's database.

A NIC's tag is in its VirtualInterface row, and a disk's in its
BlockDeviceMapping row. Outfitter stores no tag of its own.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from nova import block_device
from nova import exception
from nova import objects
from nova.pci import utils as pci_utils
from nova.virt import netutils

from nova_plugin.device_tags import devices


class DeviceRows:
    """The rows of the NICs and disks that are attached to a server."""

    def __init__(self, context: Any, instance: Any) -> None:
        self._network_info = instance.get_network_info()
        port_ids = {vif['id'] for vif in self._network_info}
        #: The rows, by device ID.
        self.nics = {
            port_id: row
            for port_id, row in _nic_rows(context, instance.uuid).items()
            # Nova keeps the row of a port that was deleted in Neutron.
            if port_id in port_ids
        }
        self.disks = _disk_rows(context, instance.uuid)
        #: The tags, by device ID.
        self.tags = _tags(self.nics | self.disks)

    def ports(self) -> dict[str, devices.Port]:
        return {
            vif['id']: devices.Port(
                vif['address'], vif.get('devname'), _pci_address(vif)
            )
            for vif in self._network_info
        }

    def devices(self) -> Iterator[devices.Device]:
        vlans = netutils.get_cached_vifs_with_vlan(self._network_info)
        trusted = netutils.get_cached_vifs_with_trusted(self._network_info)
        for vif in self._network_info:
            mac = vif['address']
            yield devices.Device(
                vif['id'],
                'port',
                self.tags.get(vif['id']),
                mac=mac,
                vlan=int(vlans.get(mac) or 0) or None,
                vf_trusted=trusted.get(mac, False),
            )
        for disk_id, row in self.disks.items():
            yield devices.Device(
                disk_id,
                _source(row),
                self.tags.get(disk_id),
                name=row.device_name,
            )


def read_tags(context: Any, instance_id: str) -> dict[str, str]:
    """Return the tags of a server's NICs and disks, by device ID."""
    return _tags(
        _nic_rows(context, instance_id) | _disk_rows(context, instance_id)
    )


def load_instance(context: Any, instance_id: str) -> Any:
    """Read an instance, with every field that its inventory is made from."""
    return objects.Instance.get_by_uuid(
        context,
        instance_id,
        expected_attrs=[
            'device_metadata',
            'flavor',
            'info_cache',
            'metadata',
            'system_metadata',
        ],
    )


def _nic_rows(context: Any, instance_id: str) -> dict[str, Any]:
    rows = objects.VirtualInterfaceList.get_by_instance_uuid(
        context, instance_id
    )
    return {row.uuid: row for row in rows}


def _disk_rows(context: Any, instance_id: str) -> dict[str, Any]:
    rows = objects.BlockDeviceMappingList.get_by_instance_uuid(
        context, instance_id
    )
    return {
        row.volume_id or row.uuid: row for row in rows if not row.no_device
    }


def _tags(rows: Mapping[str, Any]) -> dict[str, str]:
    return {
        device_id: row.tag
        for device_id, row in rows.items()
        if 'tag' in row and row.tag
    }


def _source(row: Any) -> str:
    if row.is_volume:
        return 'volume'
    if row.is_image:
        return 'root'
    return 'swap' if block_device.new_format_is_swap(row) else 'ephemeral'


def _pci_address(vif: Any) -> tuple[int, ...] | None:
    address = (vif.get('profile') or {}).get('pci_slot')
    try:
        return tuple(
            int(field, 16) for field in pci_utils.parse_address(str(address))
        )
    except exception.PciDeviceWrongAddressFormat:
        return None  # The port is not passed through.
