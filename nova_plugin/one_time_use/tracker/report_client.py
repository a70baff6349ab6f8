"""What Nova reports to Placement, with no reservation left out.

Nova writes a free device's inventory without ``reserved``, and so clears it,
whenever the provider or its resource class is new.
"""

import copy
from typing import Any

import os_traits

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.tracker.reconcile import HostDevices
from nova_plugin.one_time_use.transitions import State


class ReportClient:
    """Wraps Nova's report client, and changes how it writes a tree."""

    def __init__(self, client: Any, host: HostDevices) -> None:
        self._client = client
        self._host = host

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def update_from_provider_tree(
        self, context: Any, new_tree: Any, allocations: Any = None
    ) -> None:
        if not self._host.has_audited:
            # Placement may know of reservations that this write would lose.
            self._host.audit()
        unavailable = {
            name: device
            for address, device in self._host.unavailable().items()
            if device.present
            and device.in_placement
            and new_tree.exists(name := self._host.provider_name(address))
            and device.resource_class in new_tree.data(name).inventory
        }
        for name, device in unavailable.items():
            # An inventory with this key was read from Placement, and Nova does
            # not write it back.
            inventory = new_tree.data(name).inventory
            if 'reserved' not in inventory[device.resource_class]:
                _reserve(new_tree, name, device, True)
            new_tree.add_traits(name, os_traits.HW_PCI_ONE_TIME_USE)
        if allocations is not None:
            self._client.update_from_provider_tree(
                context,
                _allocatable(new_tree, unavailable, allocations),
                allocations,
            )
        self._client.update_from_provider_tree(context, new_tree)


def _allocatable(
    tree: Any, unavailable: dict[str, records.Device], allocations: Any
) -> Any:
    """Return a tree in which Nova can heal the allocations of used devices.

    Placement refuses a new allocation of a reserved device. ``reserved=0``
    and the allocation are written in one transaction, so the scheduler never
    sees the device free.
    """
    tree = copy.deepcopy(tree)
    allocated = {
        provider
        for consumer in allocations.values()
        for provider in consumer['allocations']
    }
    for name, device in unavailable.items():
        if device.state is State.IN_USE and tree.data(name).uuid in allocated:
            _reserve(tree, name, device, False)
    return tree


def _reserve(
    tree: Any, name: str, device: records.Device, reserved: bool
) -> None:
    inventory = tree.data(name).inventory
    values = inventory[device.resource_class]
    values['reserved'] = values['total'] if reserved else 0
    tree.update_inventory(name, inventory)
