"""The guard on PCI claims.

Every way of giving a device to an instance ends in one call of the PCI
tracker, ``claim_instance``, made under the resource tracker's lock.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
import contextlib
from typing import Any

from nova import exception
from nova.objects import fields
from oslo_log import log as logging

from nova_plugin.one_time_use import host as hosts
from nova_plugin.one_time_use import keeper as keepers
from nova_plugin.one_time_use import placement
from nova_plugin.one_time_use import pools
from nova_plugin.one_time_use import records

LOG = logging.getLogger(__name__)

_SUBSTITUTES = 3


class ClaimRefused(
    exception.ComputeResourcesUnavailable, exception.PciDeviceRequestFailed
):
    """A claim that the guard ended.

    Nova reschedules a build on the first base class, and rolls an interface
    attachment back on the second.
    """


class GuardedPciTracker:
    """Stands in for a PciDevTracker, and differs only in how it claims."""

    def __init__(self, host: hosts.Host) -> None:
        self._host = host
        self._keeper = host.keeper
        self._tracker = tracker = host.tracker
        stock = tracker.stats
        tracker.stats = pools.Stats(
            stock.numa_topology, None, stock.dev_filter
        )
        tracker.stats.pools = stock.pools

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tracker, name)

    @contextlib.contextmanager
    def steering(
        self,
        instance: str,
        requests: Sequence[Any],
        providers: Collection[str] | None = None,
    ) -> Iterator[None]:
        """Let a claim see only the clean devices that are allocated to it.

        :param providers: Those of the instance's allocation, if known.
        """
        with _refusing(instance):
            self._host.identify()
            if providers is None:
                providers = self._providers(instance, requests)
            self._learn(providers)
            choice = self._choose(instance, requests, set(providers))
        self._tracker.stats.choice = choice
        try:
            yield
        finally:
            self._tracker.stats.choice = None

    def claim_instance(
        self, context: Any, pci_requests: Any, instance_numa_topology: Any
    ) -> Any:
        """Claim as stock does, and burn what is one-time-use."""
        instance = pci_requests.instance_uuid
        with _refusing(instance), self._undone_on_failure(instance):
            guarded = self._host.guarded()
            earlier = self._claimed(instance)
            devices = self._tracker.claim_instance(
                context, pci_requests, instance_numa_topology
            )
            self._burn(instance, _records(devices, guarded))
        # A live migration claims twice, for its flavor and for its ports.
        # Stock forgets the first claim, and so would never free it.
        if devices and _records(earlier, guarded):
            self._tracker.claims[instance] = earlier + devices
        return devices

    def free_leftovers(self, instance: str) -> bool:
        """Free what an instance that has left still has. Say if it had any."""
        self._tracker.allocations.pop(instance, None)
        self._tracker.claims.pop(instance, None)
        left = [
            x for x in self._host.pci_devices() if hosts.user_of(x) == instance
        ]
        for device in left:
            self._tracker._free_device(device)
        return bool(left)

    def _providers(self, instance: str, requests: Sequence[Any]) -> set[str]:
        """Find the allocation, asking Placement only if it can matter."""
        stats = self._tracker.stats
        guarded = self._host.guarded()
        providers = set()
        for request in requests:
            if pools.is_for_port(request):
                continue
            if named := request.spec[0].get('rp_uuids'):
                providers.update(named.split(','))
            elif any(
                pools.suits(request, guarded[x['address']].resource_class)
                for x in stats._filter_pools_for_spec(stats.pools, request)
                if x['address'] in guarded
            ):
                found = self._keeper.placement.allocation(instance)
                return set(found.providers)
        return providers

    def _learn(self, providers: Collection[str]) -> None:
        """Record allocated providers that an audit missed in an outage."""
        guarded = self._host.guarded()
        for pci in self._host.pci_devices():
            provider = pci.extra_info.get('rp_uuid')
            device = guarded.get(pci.address)
            if (
                provider in providers
                and device
                and device.provider != provider
            ):
                with self._keeper.locked(device) as device:
                    self._keeper.save(
                        device.having(provider=provider, confirmed=None)
                    )

    def _choose(
        self, instance: str, requests: Sequence[Any], providers: set[str]
    ) -> pools.Choice:
        guarded = self._host.guarded()
        for device in guarded.values():
            if device.provider not in providers:
                continue
            with self._keeper.locked(device) as device:
                device = self._keeper.align(device)
            if not device.is_available:
                old, new = self._substitute(instance, device, providers)
                _rename(requests, old, new)
                providers = providers - {old} | {new}
        classes = {x: y.resource_class for x, y in guarded.items()}
        allocated = set()
        for pci in self._host.pci_devices():
            if pci.extra_info.get('rp_uuid') in providers:
                address = pci.parent_addr or pci.address
                allocated.add(address)
                classes[address] = self._host.facts(pci).resource_class
        return pools.Choice(
            frozenset(self._host.unclean()), frozenset(allocated), classes
        )

    def _substitute(
        self, instance: str, burned: records.Device, taken: Collection[str]
    ) -> tuple[str, str]:
        """Move an allocation from a burned device to a clean twin.

        The scheduler's alternatives are other hosts, so it would not try one.
        """
        assert burned.provider
        for twin in self._twins(burned, taken)[:_SUBSTITUTES]:
            assert twin.provider
            # Placement refuses one that is reserved, or is another's by now.
            with contextlib.suppress(placement.Conflict):
                self._keeper.placement.reallocate(
                    instance, burned.provider, twin.provider
                )
                LOG.warning(
                    'One-time-use device %s is %s. Allocated %s instead.',
                    *(burned.address, burned.state, twin.address),
                    instance_uuid=instance,
                )
                return burned.provider, twin.provider
        raise keepers.Refused(
            f'Device {burned.address} is {burned.state}, and the host has no '
            f'clean one like it.'
        )

    def _twins(
        self, device: records.Device, taken: Collection[str]
    ) -> list[records.Device]:
        """Return the clean devices of one model and tags, nearest first."""
        pci = {x.address: x for x in self._host.pci_devices()}

        def kind(record: records.Device) -> object:
            spec = self._tracker.dev_filter.get_devspec(pci[record.address])
            return record.model, spec and spec.get_tags()

        node = pci[device.address].numa_node
        return sorted(
            (
                x
                for x in self._host.guarded().values()
                if x.is_available
                and x.provider
                and x.provider not in taken
                and kind(x) == kind(device)
            ),
            key=lambda x: pci[x.address].numa_node != node,
        )

    def _burn(self, instance: str, devices: Sequence[records.Device]) -> None:
        if not devices:
            return
        allocation = self._keeper.placement.allocation(instance)
        ours = {x.extra_info.get('rp_uuid') for x in self._host.pci_devices()}
        # With no device allocated, Nova allocates the one that it claimed.
        if allocation.providers & ours:
            for device in devices:
                if (
                    device.in_placement
                    and device.provider not in allocation.providers
                ):
                    raise keepers.Refused(
                        f'Device {device.address} is not the one that '
                        f'Placement allocated.'
                    )
        self._keeper.burn(devices, instance, allocation.project_id)

    def _claimed(self, instance: str) -> list[Any]:
        return [
            x
            for x in self._tracker.claims.get(instance, ())
            if x.status == fields.PciDeviceStatus.CLAIMED
        ]

    @contextlib.contextmanager
    def _undone_on_failure(self, instance: str) -> Iterator[None]:
        """Free what this claim took, and keep the instance's earlier one."""
        claims = self._tracker.claims
        earlier = claims.get(instance)
        try:
            yield
        except Exception:
            if claims.get(instance) is not earlier:
                for device in claims.pop(instance):
                    self._tracker._free_device(device)
                if earlier:
                    claims[instance] = earlier
            raise


@contextlib.contextmanager
def _refusing(instance: str) -> Iterator[None]:
    try:
        yield
    except (
        exception.PciDeviceRequestFailed,
        keepers.Refused,
        *keepers.FAULTS,
    ) as exc:
        LOG.warning('Refused a claim: %s', exc, instance_uuid=instance)
        # The tenant may read this, and the cause is the operator's business.
        raise ClaimRefused(
            reason='no clean PCI device could be claimed'
        ) from exc


def _records(
    devices: Iterable[Any], guarded: dict[str, records.Device]
) -> list[records.Device]:
    return [guarded[x.address] for x in devices if x.address in guarded]


def _rename(requests: Iterable[Any], old: str, new: str) -> None:
    for request in requests:
        for spec in request.spec:
            if 'rp_uuids' in spec:
                spec['rp_uuids'] = spec['rp_uuids'].replace(old, new)
