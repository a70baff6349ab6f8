"""What Nova's database says of a server's NICs and disks."""

from collections.abc import Iterator
from typing import Any

from nova import block_device
from nova import objects
from nova.virt import netutils

from nova_plugin.device_tags import devices


class Records:
    def __init__(self, context: Any, instance: Any) -> None:
        self._network_info = instance.get_network_info()
        #: The cached state of each attached port, by its id.
        self.ports = {port['id']: port for port in self._network_info}
        #: The rows that hold the tags, by device id.
        self.nics = {
            row.uuid: row
            for row in objects.VirtualInterfaceList.get_by_instance_uuid(
                context, instance.uuid
            )
            # Nova keeps the row of a port that was deleted in Neutron.
            if row.uuid in self.ports
        }
        self.disks = {
            row.volume_id or row.uuid: row
            for row in objects.BlockDeviceMappingList.get_by_instance_uuid(
                context, instance.uuid
            )
            if not row.no_device
        }

    def devices(self) -> Iterator[devices.Device]:
        vlans = netutils.get_cached_vifs_with_vlan(self._network_info)
        trusted = netutils.get_cached_vifs_with_trusted(self._network_info)
        for port_id, port in self.ports.items():
            row, mac = self.nics.get(port_id), port['address']
            yield devices.Device(
                port_id,
                'port',
                row.tag if row and 'tag' in row else None,
                mac=mac,
                vlan=int(vlans.get(mac) or 0) or None,
                vf_trusted=trusted.get(mac, False),
            )
        for disk_id, row in self.disks.items():
            yield devices.Device(
                disk_id, _source(row), row.tag, name=row.device_name
            )


def _source(row: Any) -> str:
    if row.is_volume:
        return 'volume'
    if row.is_image:
        return 'root'
    return 'swap' if block_device.new_format_is_swap(row) else 'ephemeral'
