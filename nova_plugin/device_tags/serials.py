"""Serials for the local disks that are tagged when their server is created.

If it is created with udev rules, which know a disk by nothing else, all of its
local disks get one. They are kept in the instance's system metadata, by the
name of the disk's image, so that no later change alters the guest's hardware.
"""

from collections.abc import Iterable
from typing import Any

from nova import block_device
from nova import objects
from nova.virt.libvirt import config

from nova_plugin.device_tags import domain
from nova_plugin.device_tags import rule_request

_KEY = 'outfitter_serial_{}'
# A guest sees only this many characters on virtio, IDE and SATA.
_LENGTH = 20


def apply(context: Any, instance: Any, configs: Iterable[Any]) -> None:
    """Set the serial of each local disk in a guest's device configs."""
    # This skips RBD disks, which have no path. They must have no serial: live
    # migration would treat one as a volume, and keep its old Ceph monitors.
    disks = {
        _KEY.format(image): disk
        for disk in configs
        if isinstance(disk, config.LibvirtConfigGuestDisk)
        and (image := domain.image_name(disk.source_path, instance.uuid))
    }
    if not instance.launched_at:
        wants_rules = rule_request.is_made_by(instance)
        rows = {
            block_device.strip_dev(row.device_name): row
            for row in objects.BlockDeviceMappingList.get_by_instance_uuid(
                context, instance.uuid
            )
            if row.tag or wants_rules
        }
        for key, disk in disks.items():
            if row := rows.get(disk.target_dev):
                serial = row.uuid.replace('-', '')[:_LENGTH]
                instance.system_metadata[key] = serial
    for key, disk in disks.items():
        disk.serial = instance.system_metadata.get(key)
