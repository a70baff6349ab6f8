"""What Nova, the hypervisor and the kernel say of a host's PCI devices."""

from collections.abc import Container
from typing import Any

from nova.compute import pci_placement_translator
from nova.objects import fields
from oslo_serialization import jsonutils

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use import sysfs
from nova_plugin.one_time_use.tracker import device_spec

_GONE = (fields.PciDeviceStatus.REMOVED, fields.PciDeviceStatus.DELETED)


class Scanner:
    def __init__(self, tracker: Any, reported: str) -> None:
        """Read a PCI tracker's devices.

        :param reported: The hypervisor's ``pci_passthrough_devices``. Nova
            does not update a device from it while a server has the device.
        """
        self.tracker = tracker
        self._card_serials = {
            device['address']: device.get('capabilities', {})
            .get('vpd', {})
            .get('card_serial_number')
            for device in jsonutils.loads(reported)
        }

    def pci_devices(self) -> list[Any]:
        return [
            pci for pci in self.tracker.pci_devs if pci.status not in _GONE
        ]

    def parents(self) -> dict[str, str]:
        """Map virtual functions to their physical functions, by address."""
        return {
            pci.address: pci.parent_addr
            for pci in self.pci_devices()
            if pci.parent_addr
        }

    def claims(self) -> dict[str, str]:
        """Map addresses to the instances that Nova has given them to."""
        return {
            pci.address: pci.instance_uuid
            for pci in self.pci_devices()
            if 'instance_uuid' in pci and pci.instance_uuid
        }

    def resource_class(self, pci: Any) -> str | None:
        if not (spec := self.tracker.dev_filter.get_devspec(pci)):
            return None
        name: str = pci_placement_translator.get_resource_class(
            spec.get_tags().get('resource_class'),
            pci.vendor_id,
            pci.product_id,
        )
        return name

    def scan(self, only: Container[str] | None = None) -> list[records.Facts]:
        """Describe each device that is not a virtual function.

        :param only: The addresses to look at, if not all.
        """
        boot_id = sysfs.boot_id()
        return [
            self._facts(pci, boot_id)
            for pci in self.pci_devices()
            if not pci.parent_addr and (only is None or pci.address in only)
        ]

    def _facts(self, pci: Any, boot_id: str) -> records.Facts:
        function = sysfs.Function(pci.address)
        spec = self.tracker.dev_filter.get_devspec(pci)
        tags = spec.get_tags() if spec else {}
        drive = sysfs.NvmeIdentity()
        # Each device has one source of its serial, or it could seem to change.
        if is_nvme := function.is_nvme:
            drive = function.nvme_identity
            serial = drive.serial
        else:
            serial = sysfs.valid_serial(self._card_serials.get(pci.address))
        inode = function.inode
        return records.Facts(
            address=pci.address,
            model=function.model or f'{pci.vendor_id}:{pci.product_id}',
            serial=serial if inode else None,
            resource_class=self.resource_class(pci),
            flagged=bool(spec and device_spec.is_set(spec)),
            in_placement=not tags.get('physical_network'),
            managed=tags.get('managed') != 'false',
            is_nvme=is_nvme,
            kernel_model=drive.model,
            kernel_firmware=drive.firmware,
            boot_id=boot_id,
            inode=inode,
        )
