"""What Nova reports to Placement, with no reservation left out.

Nova writes a free device's inventory without ``reserved``, and so clears it,
whenever the provider or its resource class is new.
"""

from collections.abc import Iterable
import copy
from typing import Any

from oslo_log import log as logging

from nova_plugin import compat
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.tracker import reconcile
from nova_plugin.one_time_use.tracker.reconcile import HostDevices
from nova_plugin.one_time_use.transitions import State

LOG = logging.getLogger(__name__)


class ReportClient:
    """Wraps Nova's report client, and changes how it writes a tree."""

    def __init__(self, client: Any, host: HostDevices) -> None:
        self._client = client
        self._host = host
        #: Whether the last report left the devices' providers as they were.
        self.is_behind = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def update_from_provider_tree(
        self, context: Any, new_tree: Any, allocations: Any = None
    ) -> None:
        try:
            if not self._host.has_audited:
                # Placement may know of reservations that this would lose.
                self._host.audit()
            devices = self._host.unavailable().values()
        except reconcile.FAULTS as exc:
            if not self.is_behind:
                LOG.warning(
                    'The providers of one-time-use devices are left as they '
                    'are: %s',
                    exc,
                )
            self.is_behind = True
            self._report_the_rest(context, new_tree)
        else:
            self._report(context, new_tree, allocations, devices)
            self.is_behind = False

    def _report_the_rest(self, context: Any, new_tree: Any) -> None:
        """Report everything but the devices whose state is not known.

        To reserve one would be wrong too, as that marks a clean device dirty.
        Allocations are not healed, since that clears a reservation.
        """
        node = self._host.node
        old_tree = self._client.get_provider_tree_and_ensure_root(
            context, node.uuid, name=node.hypervisor_hostname
        )
        for address in self._host.identifier.protected():
            if new_tree.exists(name := self._host.provider_name(address)):
                _keep(old_tree, new_tree, name)
        self._client.update_from_provider_tree(context, new_tree)

    def _report(
        self,
        context: Any,
        new_tree: Any,
        allocations: Any,
        devices: Iterable[records.Device],
    ) -> None:
        unavailable = {}
        for device in devices:
            name = self._host.provider_name(device.address)
            if not (
                device.present
                and device.in_placement
                and new_tree.exists(name)
            ):
                continue
            provider = new_tree.data(name)
            if not (values := provider.inventory.get(device.resource_class)):
                continue
            unavailable[name] = device
            # An inventory with this key was read from Placement, and Nova does
            # not write it back.
            if 'reserved' not in values:
                _reserve(new_tree, name, device, True)
            if compat.ONE_TIME_USE_TRAIT not in provider.traits:
                new_tree.add_traits(name, compat.ONE_TIME_USE_TRAIT)
        if allocations is not None:
            self._client.update_from_provider_tree(
                context,
                _allocatable(new_tree, unavailable, allocations),
                allocations,
            )
        self._client.update_from_provider_tree(context, new_tree)


def _keep(old_tree: Any, new_tree: Any, name: str) -> None:
    """Take back Nova's changes of a provider, unless they only reserve it."""
    inventory, traits = {}, set()
    if old_tree.exists(name):
        old = old_tree.data(name)
        inventory, traits = old.inventory, old.traits
    new = new_tree.data(name).inventory
    if new.keys() != inventory.keys() or not all(
        values.get('reserved') == values['total'] for values in new.values()
    ):
        new_tree.update_inventory(name, inventory)
    # With this trait, reserved=0 would later vouch for an unknown device.
    if compat.ONE_TIME_USE_TRAIT in traits:
        new_tree.add_traits(name, compat.ONE_TIME_USE_TRAIT)
    else:
        new_tree.remove_traits(name, compat.ONE_TIME_USE_TRAIT)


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
