"""A hypervisor that runs no guests, and has simulated NVMe controllers."""

import json
from typing import Any

from nova.virt import fake

from cloud_sandbox import catalog
from cloud_sandbox.hardware import pci_devices


class PciDriver(fake.FakeDriverWithoutFakeNodes):
    capabilities = {
        **fake.FakeDriver.capabilities,
        'supports_migrate_to_same_host': True,
    }
    vcpus = 16
    memory_mb = 16384
    local_gb = 100

    def spawn(
        self, context: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> None:
        super().spawn(context, instance, *args, **kwargs)
        # The guest writes its UUID to each device, for the cleaner to erase.
        for device in instance.pci_devices:
            with pci_devices.data(device.address).open('a') as data:
                print(instance.uuid, file=data)

    def get_available_resource(self, nodename: str) -> dict[str, Any]:
        devices = [
            {
                'address': address,
                'dev_type': 'type-PCI',
                'label': f'label_{catalog.PCI_VENDOR}_{catalog.PCI_PRODUCT}',
                'numa_node': None,
                'product_id': catalog.PCI_PRODUCT,
                'vendor_id': catalog.PCI_VENDOR,
            }
            for address in catalog.PCI_ADDRESSES
        ]
        return {
            **super().get_available_resource(nodename),
            'pci_passthrough_devices': json.dumps(devices),
        }
