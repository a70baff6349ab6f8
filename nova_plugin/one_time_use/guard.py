"""The guard on PCI claims.

Every way of giving a device to an instance ends in one call of the PCI
tracker, ``claim_instance``, made under the resource tracker's lock.
"""

from collections.abc import Iterator
import contextlib
from typing import Any

from nova import exception
from oslo_log import log as logging
from oslo_utils import strutils

from nova_plugin.one_time_use import placement

LOG = logging.getLogger(__name__)

# Nova keeps free devices in pools. No pool spans two providers.
Pool = dict[str, Any]


class ClaimRefused(
    exception.ComputeResourcesUnavailable, exception.PciDeviceRequestFailed
):
    """A claim that the guard ended.

    Nova reschedules a build on the first base class, and rolls an interface
    attachment back on the second.
    """


class GuardedPciTracker:
    """Stands in for a PciDevTracker, and differs only in how it claims."""

    def __init__(self, tracker: Any, client: placement.Placement) -> None:
        self._tracker = tracker
        self._placement = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tracker, name)

    def claim_instance(
        self, context: Any, pci_requests: Any, instance_numa_topology: Any
    ) -> Any:
        """Claim only what Placement allocated and is clean, and burn it."""
        if not self._could_take_one_time_use(pci_requests.requests):
            return self._tracker.claim_instance(
                context, pci_requests, instance_numa_topology
            )
        instance = pci_requests.instance_uuid
        try:
            with (
                self._undone_on_failure(instance),
                self._hiding(self._forbidden_pools(context, instance)),
            ):
                devices = self._tracker.claim_instance(
                    context, pci_requests, instance_numa_topology
                )
                self._burn(context, instance, devices)
        except exception.PciDeviceRequestFailed as exc:
            raise ClaimRefused(
                reason='Placement has allocated no clean one-time-use '
                'device on this host to the instance'
            ) from exc
        except placement.PlacementError as exc:
            raise ClaimRefused(
                reason=f'a one-time-use device could not be reserved: {exc}'
            ) from exc
        return devices

    def _is_one_time_use(self, device: Any) -> bool:
        spec = self._tracker.dev_filter.get_devspec(device)
        flag = spec.get_tags().get('one_time_use') if spec else None
        # Without a provider there is nowhere to record a burn.
        return 'rp_uuid' in device.extra_info and bool(
            strutils.bool_from_string(flag)
        )

    def _holds_one_time_use(self, pool: Pool) -> bool:
        return any(map(self._is_one_time_use, pool['devices']))

    def _could_take_one_time_use(self, requests: list[Any]) -> bool:
        stats = self._tracker.stats
        return any(
            self._holds_one_time_use(pool)
            for request in requests
            for pool in stats._filter_pools_for_spec(stats.pools, request)
        )

    def _forbidden_pools(self, context: Any, instance: str) -> list[Pool]:
        allocated = self._placement.allocated_providers(context, instance)
        forbidden = []
        for pool in self._tracker.stats.pools:
            provider = _provider(pool)
            if provider is None:
                continue
            if provider not in allocated or (
                self._holds_one_time_use(pool)
                and self._placement.is_burned(context, provider)
            ):
                forbidden.append(pool)
        return forbidden

    @contextlib.contextmanager
    def _hiding(self, pools: list[Pool]) -> Iterator[None]:
        stats = self._tracker.stats
        hidden = set(map(id, pools))
        stats.pools = [x for x in stats.pools if id(x) not in hidden]
        try:
            yield
        finally:
            # Nova relies on this order, to use the plainest pools first.
            stats.pools = sorted(stats.pools + pools, key=len)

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

    def _burn(self, context: Any, instance: str, devices: list[Any]) -> None:
        for device in filter(self._is_one_time_use, devices):
            self._placement.burn(context, device.extra_info['rp_uuid'])
            LOG.info(
                'Burned one-time-use device %s',
                device.address,
                instance_uuid=instance,
            )


def _provider(pool: Pool) -> str | None:
    # A pool that was made for a freed device learns its own rp_uuid late.
    providers = (x.extra_info.get('rp_uuid') for x in pool['devices'])
    return next(filter(None, providers), None)
