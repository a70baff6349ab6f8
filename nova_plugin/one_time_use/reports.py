"""What Nova reports to Placement, with no reservation left out.

Nova writes a free device's inventory without ``reserved``, and so clears it,
whenever the provider or its resource class is new.
"""

import copy
from typing import Any

import os_traits

from nova_plugin.one_time_use import host as hosts
from nova_plugin.one_time_use import records


class ReportClient:
    """Stands in for Nova's client, and differs in how it writes a tree."""

    def __init__(self, client: Any, host: hosts.Host) -> None:
        self._client = client
        self._host = host

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def update_from_provider_tree(
        self, context: Any, new_tree: Any, allocations: Any = None
    ) -> None:
        if not self._host.has_swept:
            # Placement may know of reservations that this write would lose.
            self._host.sweep()
        unclean = {
            name: device
            for address, device in self._host.unclean().items()
            if new_tree.exists(name := self._host.provider_name(address))
        }
        for name, device in unclean.items():
            # What came from Placement has every key, and is not written back.
            inventory = new_tree.data(name).inventory
            if any('reserved' not in x for x in inventory.values()):
                _reserve(new_tree, name, True)
            if device.present:
                new_tree.add_traits(name, os_traits.HW_PCI_ONE_TIME_USE)
        if allocations is not None:
            self._client.update_from_provider_tree(
                context,
                _allocatable(new_tree, unclean, allocations),
                allocations,
            )
        self._client.update_from_provider_tree(context, new_tree)


def _allocatable(
    tree: Any, unclean: dict[str, records.Device], allocations: Any
) -> Any:
    """Return a tree in which Nova can heal the allocations of used devices.

    Placement refuses a new allocation of a reserved device. The zero and the
    allocation are one transaction, so the device is never on offer.
    """
    tree = copy.deepcopy(tree)
    allocated = {x for y in allocations.values() for x in y['allocations']}
    for name, device in unclean.items():
        if (
            device.state is records.State.IN_USE
            and tree.data(name).uuid in allocated
        ):
            _reserve(tree, name, False)
    return tree


def _reserve(tree: Any, name: str, reserved: bool) -> None:
    inventory = tree.data(name).inventory
    for values in inventory.values():
        values['reserved'] = values['total'] if reserved else 0
    tree.update_inventory(name, inventory)
